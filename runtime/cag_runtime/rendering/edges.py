"""Switching edges: an appliance switches within a step, so that step holds some of each level."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.draws import Distributions, uniforms
from cag_runtime.model.generators import Cluster, Edges
from cag_runtime.model.manifest import Appliance
from cag_runtime.planning.plans import NEVER
from cag_runtime.rendering.buffer import RenderBuffer

MARGIN = 1  # Steps beyond each end of a span, which decide how its first and its last are mixed.
SHORTEST = 3  # A shorter segment is all edge, and its generator shapes it.
RISING, FALLING, CLOSING = EDGES = range(3)  # The rows of a cluster in the table of shares.


def edge_shares(clusters: Sequence[Cluster]) -> Distributions:
    sharp = Edges(np.ones(1), np.ones(1), np.ones(1))
    every = (cluster.edges or sharp for cluster in clusters)
    return Distributions([row for x in every for row in (x.rising, x.falling, x.closing)])


class EdgeMixer:
    """Its tables have a value for each cluster of each make."""

    def __init__(self, makes: Sequence[Appliance]) -> None:
        clusters = [cluster for make in makes for cluster in make.clusters]
        self._shares = edge_shares(clusters)
        self._shortest = np.array([SHORTEST if cluster.edges else NEVER for cluster in clusters])
        self._standby_w = np.array([_standby_w(make) for make in makes for _ in make.clusters], np.float32)

    def mix(self, buffer: RenderBuffer) -> None:
        """Mix each segment's first step with the step before, and the last step of a use with standby."""
        segments, watts = buffer.segments, buffer.watts
        long, meeting = segments.length >= self._shortest.take(segments.cluster), segments.meeting()
        follows, precedes = np.append(False, meeting), np.append(meeting, False)
        _, _, for_opening, for_closing = uniforms(segments.key)  # The first two are for its level.
        lasts = buffer.zero + buffer.end - 1

        at = (long & (buffer.begin == segments.start)).nonzero()[0]
        firsts, cluster = buffer.zero.take(at) + segments.start.take(at), segments.cluster.take(at)
        before = watts.take(lasts.take(at - 1))
        opening = (~follows.take(at)).nonzero()[0]
        before[opening] = self._standby_w.take(cluster.take(opening))
        row = cluster * len(EDGES) + np.where(before > watts.take(firsts), FALLING, RISING)
        self._mix(watts, firsts, before, row, for_opening.take(at))

        at = (long & ~precedes & (buffer.end == segments.start + segments.length)).nonzero()[0]
        cluster, draws = segments.cluster.take(at), for_closing.take(at)
        row = cluster * len(EDGES) + CLOSING
        self._mix(watts, lasts.take(at), self._standby_w.take(cluster), row, draws)

    def _mix(self, watts: Floats, places: Ints, other_w: Floats, row: Ints, draws: Floats) -> None:
        own_w = watts.take(places)
        watts[places] = own_w + (other_w - own_w) * (1 - self._shares.draw(row, draws))


def _standby_w(make: Appliance) -> float:
    """The middle of its usual standby."""
    resting = make.clusters[make.standby.clusters[0]].scaler_w if make.standby else np.zeros(1)
    return float(resting[len(resting) // 2])
