"""Switching edges: an appliance switches within a step, so that step holds some of each level."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.draws import Laws, uniforms
from cag_runtime.model.generators import Cluster
from cag_runtime.rendering.tape import Tape

SHORTEST = 3  # A shorter segment is all edge, and its generator shapes it.


class Edges:
    def __init__(self, clusters: Sequence[Cluster], standby_w: float) -> None:
        sharp = np.ones(1)
        self._openings = Laws([sharp if x.opening is None else x.opening for x in clusters])
        self._closings = Laws([sharp if x.closing is None else x.closing for x in clusters])
        self._standby_w = np.float32(standby_w)
        self.any = any(x.opening is not None or x.closing is not None for x in clusters)

    def soften(self, tape: Tape) -> None:
        """Mix each segment's first step with the step before, and the last step of a use with standby."""
        segments, watts = tape.segments, tape.watts
        long = (segments.length >= SHORTEST) & (tape.begin < tape.end)
        meeting = (segments.stop[:-1] == segments.start[1:]) & (segments.profile[:-1] == segments.profile[1:])
        after_one, before_one = np.r_[False, meeting], np.r_[meeting, False]
        *_, for_opening, for_closing = uniforms(segments.key)
        lasts = tape.zero + tape.end - 1

        at = (long & (tape.begin == segments.start)).nonzero()[0]
        before = np.where(after_one[at], watts.take(lasts[at - 1], mode="clip"), self._standby_w)
        shares = self._openings.draw(segments.cluster[at], for_opening[at])
        _mix(watts, tape.zero[at] + tape.begin[at], before, shares)
        at = (long & ~before_one & (tape.end == segments.start + segments.length)).nonzero()[0]
        _mix(watts, lasts[at], self._standby_w, self._closings.draw(segments.cluster[at], for_closing[at]))


def _mix(watts: Floats, places: np.ndarray, other_w: Floats | np.float32, own_shares: Floats) -> None:
    watts[places] += (other_w - watts[places]) * (1 - own_shares)
