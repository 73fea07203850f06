"""Switching edges: an appliance switches within a step, so that step holds some of each level."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.draws import Laws, uniform
from cag_runtime.model.manifest import Appliance
from cag_runtime.planning.spans import NEVER
from cag_runtime.rendering.tape import FOR_CLOSING, FOR_OPENING, Tape

MARGIN = 1  # Steps beyond each end of a span, which decide how its first and its last are mixed.
SHORTEST = 3  # A shorter segment is all edge, and its generator shapes it.
RISING, FALLING, CLOSING = EDGES = range(3)


class EdgeMixer:
    """Its tables have a value for each cluster of each make."""

    def __init__(self, makes: Sequence[Appliance]) -> None:
        sizes, none = [len(make.clusters) for make in makes], [np.ones(1)] * len(EDGES)
        laws = [[x.edges.rising, x.edges.falling, x.edges.closing] if x.edges else none for x in makes]
        self._shares = Laws([law for own in laws for law in own])
        self._first_laws = (np.arange(len(makes)) * len(EDGES)).repeat(sizes)
        self._shortest = np.repeat([SHORTEST if make.edges else NEVER for make in makes], sizes)
        self._standby_w = np.array([_standby_w(make) for make in makes], np.float32).repeat(sizes)

    def mix(self, tape: Tape) -> None:
        """Mix each segment's first step with the step before, and the last step of a use with standby."""
        segments, watts = tape.segments, tape.watts
        long, meeting = segments.length >= self._shortest.take(segments.cluster), segments.meeting()
        follows, precedes = np.append(False, meeting), np.append(meeting, False)
        lasts = tape.zero + tape.end - 1

        at = (long & (tape.begin == segments.start)).nonzero()[0]
        firsts, cluster = tape.zero.take(at) + segments.start.take(at), segments.cluster.take(at)
        before = watts.take(lasts.take(at - 1))
        opening = (~follows.take(at)).nonzero()[0]
        before[opening] = self._standby_w.take(cluster.take(opening))
        law = self._first_laws.take(cluster) + RISING + (FALLING - RISING) * (before > watts.take(firsts))
        self._mix(watts, firsts, before, law, uniform(segments.key.take(at), FOR_OPENING))

        at = (long & ~precedes & (tape.end == segments.start + segments.length)).nonzero()[0]
        cluster, draws = segments.cluster.take(at), uniform(segments.key.take(at), FOR_CLOSING)
        law = self._first_laws.take(cluster) + CLOSING
        self._mix(watts, lasts.take(at), self._standby_w.take(cluster), law, draws)

    def _mix(self, watts: Floats, places: Ints, other_w: Floats, law: Ints, draws: Floats) -> None:
        own_w = watts.take(places)
        watts[places] = own_w + (other_w - own_w) * (1 - self._shares.draw(law, draws))


def _standby_w(make: Appliance) -> float:
    """The middle of its usual standby."""
    resting = make.clusters[make.standby.clusters[0]].scaler_w if make.standby else np.zeros(1)
    return float(resting[len(resting) // 2])
