"""Units: a unit is one appliance in one home.

A call of NumPy costs the same for one unit as for a hundred. So the units of several appliances are numbered
in a row, and planned and rendered together as if each were a profile.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Ints, Keys, stacked
from cag_runtime.draws import derive, root
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.homes.span import Span
from cag_runtime.planning.plans import PlannedUses


class Owners(NamedTuple):
    """Profiles that own the same make of an appliance."""

    rows: Ints  # Counted from their span's first.
    make: int  # Its number in its model. An appliance with no population counts as one make.
    appliance: str
    instance: int = 0  # Tells apart the several of one appliance in a home.
    parameters: HomeParameters | None = None
    parent: "Owners | None" = None  # Of a follower: the same profiles, as owners of its parent.


class Units:
    """The units of these owners, end to end. Either all of them have parameters, or none has."""

    def __init__(self, owners: Sequence[Owners], span: Span) -> None:
        self.owners, self._sizes = owners, [len(x.rows) for x in owners]
        self._borders = list(accumulate(self._sizes, initial=0))
        self.slices = [slice(*ends) for ends in pairwise(self._borders)]  # The units of each of the owners.
        self.span = span.only(np.concatenate([x.rows for x in owners]))  # It has a profile for each unit.
        self.make = self.each([x.make for x in owners])
        parts = [x.parameters for x in owners if x.parameters]
        self.parameters = HomeParameters.chain(parts) if parts else None

    def each(self, per_owners: Sequence[int]) -> Ints:
        """A value for each unit, from one for each of the owners."""
        return np.array(per_owners).repeat(self._sizes)

    def keys(self, purpose: str) -> Keys:
        """One key per unit."""
        roots = [root(self.span.seed, x.appliance, x.instance, purpose) for x in self.owners]
        return derive(np.concatenate(roots).repeat(self._sizes), self.span.numbers)

    def split(self, uses: PlannedUses) -> list[PlannedUses]:
        """A plan of all the units, as a plan for each of the owners."""
        ends = pairwise(uses.profile.searchsorted(self._borders).tolist())
        plans = (uses.select(slice(*pair)) for pair in ends)
        return [plan.moved(-first) for plan, first in zip(plans, self._borders, strict=False)]

    def join(self, plans: Sequence[PlannedUses]) -> PlannedUses:
        """The inverse of `split`."""
        return stacked(*map(PlannedUses.moved, plans, self._borders))
