"""Switching edges: an appliance switches within a step, so that step holds some of each level."""

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.draws import Laws, uniforms
from cag_runtime.model.generators import Edges
from cag_runtime.rendering.tape import Tape

SHORTEST = 3  # A shorter segment is all edge, and its generator shapes it.
RISING, FALLING, CLOSING = range(3)


class EdgeMixer:
    def __init__(self, edges: Edges, standby_w: float) -> None:
        self._shares, self._standby_w = (
            Laws([edges.rising, edges.falling, edges.closing]),
            np.float32(standby_w),
        )

    def mix(self, tape: Tape) -> None:
        """Mix each segment's first step with the step before, and the last step of a use with standby."""
        segments, watts = tape.segments, tape.watts
        long, meeting = segments.length >= SHORTEST, segments.meeting()
        *_, for_opening, for_closing = uniforms(segments.key)
        lasts = tape.zero + tape.end - 1

        at = (long & (tape.begin == segments.start)).nonzero()[0]
        firsts = tape.zero[at] + tape.begin[at]
        before = np.where(np.append(False, meeting)[at], watts.take(lasts[at - 1]), self._standby_w)
        self._mix(watts, firsts, before, np.where(before > watts[firsts], FALLING, RISING), for_opening[at])
        at = (long & ~np.append(meeting, False) & (tape.end == segments.start + segments.length)).nonzero()[0]
        self._mix(watts, lasts[at], self._standby_w, np.full(len(at), CLOSING), for_closing[at])

    def _mix(
        self, watts: Floats, places: Ints, other_w: Floats | np.float32, law: Ints, uniform: Floats
    ) -> None:
        watts[places] += (other_w - watts[places]) * (1 - self._shares.draw(law, uniform))
