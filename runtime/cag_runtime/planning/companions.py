"""Planning the uses that come with a parent's."""

import numpy as np

from cag_runtime.arrays import Keys, unroll
from cag_runtime.draws import derive
from cag_runtime.model.manifest import Companions, Uses
from cag_runtime.planning.bouts import NEVER, use_lengths
from cag_runtime.planning.spans import PlannedUses

LARGEST_SCALE = 1.25  # A companion is stretched with its parent's use, but by no more than this.


class CompanionPlanner:
    def __init__(self, companions: Companions, uses: Uses, parent_uses: Uses) -> None:
        self._companions = companions
        self._lengths, self._parent_lengths = use_lengths(uses), use_lengths(parent_uses)
        self._counts = np.bincount(companions.parent_uses, minlength=len(parent_uses.sizes))
        # How far back a parent's use, or an own one, can still decide what happens in a span.
        self.reach = int(LARGEST_SCALE * self._lengths.max()) + 2

    def join(self, own: PlannedUses, parent: PlannedUses, salt: Keys) -> PlannedUses:
        """The companions of the parent's uses, with the own uses that begin outside those."""
        index, turn = unroll(self._counts[parent.use])
        led = parent.select(index)
        entry = (self._counts.cumsum() - self._counts)[led.use] + turn
        use, offset = self._companions.uses[entry], self._companions.offsets[entry]
        scale = np.minimum(led.length / self._parent_lengths[led.use], LARGEST_SCALE)
        start = led.start + np.rint(offset * scale).astype(np.int64)
        length = (led.start + np.rint((offset + self._lengths[use]) * scale).astype(np.int64) - start).clip(1)
        keys = derive(led.key ^ salt, turn)
        brought = PlannedUses(led.profile, start, length, start + length, use, keys).select(start < led.stop)

        borders = (np.column_stack([parent.start, parent.stop]) + parent.profile[:, None] * NEVER).ravel()
        outside = borders.searchsorted(own.start + own.profile * NEVER, side="right") % 2 == 0
        uses = PlannedUses._make(map(np.concatenate, zip(brought, own.select(outside), strict=True)))
        uses = uses.select(np.lexsort((uses.start, uses.profile)))
        following = np.where(np.diff(uses.profile) == 0, uses.start[1:], NEVER)
        uses.stop[:-1] = np.minimum(uses.stop[:-1], following)
        return uses
