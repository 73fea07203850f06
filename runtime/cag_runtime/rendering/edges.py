"""Switching edges: an appliance switches within a step, so that step holds some of each level."""

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.draws import Laws, uniform
from cag_runtime.model.generators import Edges
from cag_runtime.rendering.tape import FOR_CLOSING, FOR_OPENING, Tape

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
        follows, precedes = np.append(False, meeting), np.append(meeting, False)
        lasts = tape.zero + tape.end - 1

        at = (long & (tape.begin == segments.start)).nonzero()[0]
        firsts = tape.zero.take(at) + segments.start.take(at)
        before = np.where(follows.take(at), watts.take(lasts.take(at - 1)), self._standby_w)
        law = np.where(before > watts.take(firsts), FALLING, RISING)
        self._mix(watts, firsts, before, law, uniform(segments.key.take(at), FOR_OPENING))
        at = (long & ~precedes & (tape.end == segments.start + segments.length)).nonzero()[0]
        self._mix(
            watts, lasts.take(at), self._standby_w, CLOSING, uniform(segments.key.take(at), FOR_CLOSING)
        )

    def _mix(
        self, watts: Floats, places: Ints, other_w: Floats | np.float32, law: Ints | int, draws: Floats
    ) -> None:
        own_w = watts.take(places)
        watts[places] = own_w + (other_w - own_w) * (1 - self._shares.at(law + draws))
