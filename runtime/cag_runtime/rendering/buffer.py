"""The render buffer: segments generated in whole blocks, end to end, before they are copied into place."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, copy_runs
from cag_runtime.homes.span import Span
from cag_runtime.planning.plans import Segments


class RenderBuffer(NamedTuple):
    """Step t of segment i, from `begin[i]` to `end[i]`, is `watts[zero[i] + t]`."""

    watts: Floats
    segments: Segments
    zero: Ints
    begin: Ints
    end: Ints

    def copy_to(self, out: Floats, span: Span) -> None:
        """Write what lies within the span over `out`, which is (profiles, steps)."""
        begin, end = np.maximum(self.begin, span.lo), np.minimum(self.end, span.hi)
        places = self.segments.profile * out.shape[1] + (begin - span.lo)
        copy_runs(self.watts, self.zero + begin, out, places, end - begin)
