"""Rendering: a plan becomes watts. First comes what shows between the uses, and then the uses over it."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.manifest import Appliance
from cag_runtime.planning.spans import PlannedUses, Segments, Span
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.joins import MARGIN, blend
from cag_runtime.rendering.tape import Recorder

IDLE_LENGTH = 2**20  # What the idle cluster's generator is told of its endless segment.
HIDING_STEPS = 256  # Standby is not generated under uses this long. Shorter ones hide no whole block of it.


class Renderer:
    """Both methods write into `out`, which is (profiles, steps) and contiguous."""

    def __init__(self, appliance: Appliance, sessions: Sequence[Session]) -> None:
        self._recorder = Recorder(appliance, sessions)
        self._idle, self._clusters = appliance.idle, appliance.clusters

    def lay_idle(self, out: Floats, span: Span, uses: PlannedUses, name: str, instance: int) -> None:
        if self._idle is None or not self._recorder.generated[self._idle]:
            out.fill(0 if self._idle is None else self._clusters[self._idle].scaler_w[0])
            return
        # Each gap is a piece of its profile's one endless segment, which starts at step 0.
        profile, begin, end = _gaps(span, uses.select(uses.stop - uses.start >= HIDING_STEPS))
        keys, zeros = span.keys(name, instance, "idle").take(profile), np.zeros_like(profile)
        pieces = Segments(
            profile=profile,
            start=zeros,
            length=zeros + IDLE_LENGTH,
            stop=end,
            cluster=zeros + self._idle,
            key=keys,
            use_key=keys,
            smooth=zeros.astype(bool),
        )
        self._recorder.record(pieces, begin, end).copy_to(out, span)

    def lay_segments(self, out: Floats, span: Span, segments: Segments) -> None:
        """The segments are to include those within `MARGIN` of the span."""
        begin, end = np.maximum(segments.start, span.lo - MARGIN), np.minimum(segments.stop, span.hi + MARGIN)
        tape = self._recorder.record(segments, begin, end)
        blend(tape, self._recorder.generated.take(segments.cluster), self._recorder.scalers.top_w)
        tape.copy_to(out, span)


def _gaps(span: Span, uses: PlannedUses) -> tuple[Ints, Ints, Ints]:
    """The profile, first step and end of each stretch of the span that these uses leave free."""
    every = np.arange(span.n)
    # A gap opens with each profile and after each use. One closes before each use and with each profile.
    opening, closing = np.concatenate([every, uses.profile]), np.concatenate([uses.profile, every])
    begin = np.concatenate([np.full(span.n, span.lo), np.maximum(uses.stop, span.lo)])
    end = np.concatenate([np.minimum(uses.start, span.hi), np.full(span.n, span.hi)])
    order = opening.argsort(kind="stable")
    return opening[order], begin[order], end[closing.argsort(kind="stable")]
