"""Planning the uses that come with a parent's."""

import numpy as np

from cag_runtime.arrays import Keys, stacked
from cag_runtime.draws import Choices, Distributions, derive, uniforms
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.homes.resizing import whole_steps
from cag_runtime.model.schedules import Following
from cag_runtime.planning.plans import PROFILES_APART, PlannedUses


class FollowingPlanner:
    def __init__(self, following: Following) -> None:
        self._lengths, self._companions = following.lengths, Choices(following.chances)
        self._any_chance = 1 - following.chances[:, -1] / following.chances.sum(axis=1).clip(1e-30)
        self._programs = np.array([x.program for x in following.companions])
        self._leads = Distributions([x.lead for x in following.companions])
        self._lags = Distributions([x.lag for x in following.companions])

    def join(
        self, own: PlannedUses, parent: PlannedUses, salt: Keys, parameters: HomeParameters | None
    ) -> PlannedUses:
        """The companions of the parent's uses, with the own uses that start outside those."""
        apart = parent.profile[:, None] * PROFILES_APART
        borders = (np.column_stack([parent.start, parent.stop]) + apart).ravel()
        outside = borders.searchsorted(own.start + own.profile * PROFILES_APART, side="right") % 2 == 0
        uses = stacked(self._brought(parent, salt, parameters), own.select(outside))
        return uses.select(np.lexsort((uses.start, uses.profile))).cut_by_next()

    def _brought(self, parent: PlannedUses, salt: Keys, parameters: HomeParameters | None) -> PlannedUses:
        keys = derive(parent.key ^ salt, 0)
        row, for_companion = self._lengths.searchsorted(parent.length), uniforms(keys)[0]
        if parameters:  # The companions come first in each row, so a smaller draw brings one more often.
            for_companion *= np.maximum(1 / parameters.rate[parent.profile], self._any_chance[row])
        drawn = self._companions.draw(row, for_companion)
        brings = ((drawn < len(self._programs)) & (for_companion < 1)).nonzero()[0]
        parent, keys, drawn = parent.select(brings), keys[brings], drawn[brings]
        _, for_lead, for_lag, _ = uniforms(keys)
        lead = np.rint(parent.length * self._leads.draw(drawn, for_lead)).astype(np.int64)
        length = np.rint((parent.length - lead) * (1 - self._lags.draw(drawn, for_lag))).astype(np.int64)
        start, program = parent.start + lead, self._programs[drawn]
        if parameters and parameters.resizing:
            length = whole_steps(length * parameters.resizing.by_rating(parent.profile, program), keys)
        stop = np.minimum(start + length, parent.stop)
        return PlannedUses(parent.profile, start, length, stop, program, keys, keys).select(start < stop)
