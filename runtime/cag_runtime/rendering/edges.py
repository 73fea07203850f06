"""Switching edges: an appliance switches within a step, so that step holds some of each level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.draws import Distributions, uniforms
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.generators import SHORTEST_WITH_EDGES, Cluster, Edges
from cag_runtime.planning.plans import NEVER
from cag_runtime.rendering.segments import RenderBuffer

MARGIN = 1  # Steps beyond each end of a span, which decide how its first and its last are mixed.


class EdgeShares(NamedTuple):
    """The clusters' `Edges`, with a row for each."""

    rising: Distributions
    falling: Distributions
    closing: Distributions

    @classmethod
    def of(cls, clusters: Sequence[Cluster]) -> "EdgeShares":
        edges = [x.edges or Edges(np.ones(1), np.ones(1), np.ones(1)) for x in clusters]
        return cls._make(Distributions([getattr(x, kind) for x in edges]) for kind in cls._fields)


class EdgeMixer:
    """Its tables have a value for each cluster of each make."""

    def __init__(self, makes: Sequence[Appliance]) -> None:
        clusters = [cluster for make in makes for cluster in make.clusters]
        self._shares = EdgeShares.of(clusters)
        self._shortest = np.array([SHORTEST_WITH_EDGES if x.edges else NEVER for x in clusters])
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
        own_w, draws = watts.take(firsts), for_opening.take(at)
        before_w = np.where(follows.take(at), watts.take(lasts.take(at - 1)), self._standby_w.take(cluster))
        rising, falling = self._shares.rising.draw(cluster, draws), self._shares.falling.draw(cluster, draws)
        watts[firsts] = own_w + (before_w - own_w) * (1 - np.where(before_w > own_w, falling, rising))

        at = (long & ~precedes & (buffer.end == segments.start + segments.length)).nonzero()[0]
        own_w, cluster = watts.take(lasts.take(at)), segments.cluster.take(at)
        closing = self._shares.closing.draw(cluster, for_closing.take(at))
        watts[lasts.take(at)] = own_w + (self._standby_w.take(cluster) - own_w) * (1 - closing)


def _standby_w(make: Appliance) -> float:
    """The middle of its usual standby."""
    resting = make.clusters[make.standby.clusters[0]].scaler_w if make.standby else np.zeros(1)
    return float(resting[len(resting) // 2])
