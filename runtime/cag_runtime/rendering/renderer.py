"""Rendering: a plan becomes watts. First comes what shows between the uses, and then the uses over it."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys
from cag_runtime.model.manifest import Appliance
from cag_runtime.planning.spans import PlannedUses, Segments, Span
from cag_runtime.planning.standby import standby_spells
from cag_runtime.rendering.edges import EdgeMixer
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.joins import MARGIN, blend, needed_steps
from cag_runtime.rendering.tape import Recorder

IDLE_LENGTH = 2**20  # What the idle cluster's generator is told of its endless segment.
HIDING_STEPS = 256  # Standby is not generated under uses this long. Shorter ones hide no whole block of it.


class Renderer:
    """Both methods write into `out`, which is (profiles, steps) and contiguous."""

    def __init__(self, appliance: Appliance, sessions: Sequence[Session]) -> None:
        self.sessions, self._recorder = sessions, Recorder(appliance, sessions)
        self.top_w = self._recorder.top_w
        self._standby, self._clusters = appliance.standby, appliance.clusters
        resting = appliance.clusters[appliance.standby.clusters[0]].scaler_w if appliance.standby else [0]
        self._edges = appliance.edges and EdgeMixer(appliance.edges, resting[len(resting) // 2])

    def lay_standby(self, out: Floats, span: Span, uses: PlannedUses, keys: Keys) -> None:
        """`keys` has one per profile. The first of the standby's clusters lies under the others' spells."""
        if not self._standby:
            out.fill(0)
            return
        first = int(self._standby.clusters[0])
        if self._recorder.generated[first]:
            self._lay_between(out, span, uses, keys, first)
        else:
            out.fill(self._clusters[first].scaler_w[0])
        if len(self._standby.clusters) > 1:
            self.lay_segments(out, span, standby_spells(self._standby, span.wider(MARGIN, MARGIN), keys))

    def _lay_between(self, out: Floats, span: Span, uses: PlannedUses, keys: Keys, cluster: int) -> None:
        # Each gap is a piece of its profile's one endless segment, which starts at step 0.
        profile, begin, end = _gaps(span, uses.select(uses.stop - uses.start >= HIDING_STEPS))
        keys, zeros = keys.take(profile), np.zeros_like(profile)
        pieces = Segments(
            profile=profile,
            start=zeros,
            length=zeros + IDLE_LENGTH,
            stop=end,
            cluster=zeros + cluster,
            key=keys,
            use_key=keys,
            smooth=zeros.astype(bool),
        )
        self._recorder.record(pieces, begin, end).copy_to(out, span)

    def lay_segments(self, out: Floats, span: Span, segments: Segments) -> None:
        """The segments are those that overlap the span, or its `MARGIN`."""
        if not len(segments.start):
            return
        tape = self._recorder.record(segments, *needed_steps(segments, span))
        blend(tape, self._recorder.generated.take(segments.cluster), self.top_w)
        if self._edges:
            self._edges.mix(tape)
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
