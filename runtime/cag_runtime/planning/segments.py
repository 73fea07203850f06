"""Laying out the segments of planned uses."""

import numpy as np

from cag_runtime.arrays import unroll
from cag_runtime.draws import derive, uniforms, wobble
from cag_runtime.model.manifest import Cluster, Uses
from cag_runtime.planning.spans import PlannedUses, Segments

SHORTEST_ELASTIC = 3  # A switching transient takes its step or two however long the use lasts.
WEIGHT_UNIT = 64  # Whole-numbered weights sum exactly, whichever uses are laid out together.


class Layout:
    """Redraws the lengths of a use's segments, so that they add up to the length drawn for the use."""

    def __init__(self, uses: Uses, clusters: tuple[Cluster, ...]) -> None:
        self._uses = uses
        self._firsts = uses.sizes.cumsum() - uses.sizes
        length_sd = np.array([cluster.length_sd for cluster in clusters])[uses.clusters]
        elastic = (uses.lengths >= SHORTEST_ELASTIC) & (length_sd > 0)
        # Where those are under half of a use, they cannot take up its change of length alone.
        stiff = np.add.reduceat(uses.lengths * (2 * elastic - 1), self._firsts) < 0
        longest = np.maximum.reduceat(uses.lengths, self._firsts).clip(max=SHORTEST_ELASTIC)
        elastic |= np.repeat(stiff, uses.sizes) & (uses.lengths >= np.repeat(longest, uses.sizes))
        self._fixed = uses.lengths * ~elastic
        self._fixed_total = np.add.reduceat(self._fixed, self._firsts)
        self._weight = uses.lengths * elastic * float(WEIGHT_UNIT)
        self._weight_sd = self._weight * length_sd
        self._smooth = np.zeros(len(uses.lengths), bool)
        self._smooth[uses.smooth] = True

    def segments(self, planned: PlannedUses) -> Segments:
        sizes = self._uses.sizes[planned.use]
        owner, place = unroll(sizes)
        firsts = sizes.cumsum() - sizes
        stored, use_keys = self._firsts[planned.use][owner] + place, planned.key[owner]
        keys = derive(use_keys, place + 1)
        weights = self._weight[stored] + self._weight_sd[stored] * wobble(*uniforms(keys)[:2])
        whole, fixed = np.ceil(weights).astype(np.int64), self._fixed[stored]
        weight_sums, fixed_sums = whole.cumsum(), fixed.cumsum()
        weight_sums -= (weight_sums[firsts] - whole[firsts])[owner]
        fixed_sums -= (fixed_sums[firsts] - fixed[firsts])[owner]
        per_weight = (planned.length - self._fixed_total[planned.use]).clip(0) / weight_sums[
            firsts + sizes - 1
        ]
        stop = planned.start[owner] + fixed_sums + np.rint(weight_sums * per_weight[owner]).astype(np.int64)
        start = np.empty_like(stop)
        start[1:] = stop[:-1]
        start[firsts] = planned.start
        return Segments(
            planned.profile[owner],
            start,
            stop - start,
            np.minimum(stop, planned.stop[owner]),
            self._uses.clusters[stored],
            keys,
            use_keys,
            self._smooth[stored],
        )
