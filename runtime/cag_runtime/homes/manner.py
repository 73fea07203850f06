"""How one home's appliance differs from its make: by the traits of a population, and by a scenario."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys
from cag_runtime.draws import derive, uniform
from cag_runtime.homes.resizing import Resizing

FOR_TASTES, FOR_PHASES = 1, 2  # What its keys are for.
TASTE_REACH = 2.5  # How much further the shares of programs stray than the lengths of phases do.


class Manner(NamedTuple):
    """Each array has a value per profile. A home keeps its values for life."""

    power: Floats  # The factor on the watts.
    length: Floats  # The factor on the length of a use.
    rate: Floats  # The factor on how often a habit is used, or the divisor of a cycle's gaps.
    shift_h: Floats  # How much later its routine runs.
    keys: Keys
    variety: Floats  # The most that a phase's length strays from the others', as a logarithm.
    resizing: Resizing | None = None  # With a rating of its own, or with uses that are stretched.

    @classmethod
    def as_recorded(cls, keys: Keys) -> "Manner":
        same = np.ones(len(keys))
        return cls(same, same, same, same * 0, keys, same * 0)

    @classmethod
    def chain(cls, manners: Sequence["Manner"]) -> "Manner":
        """The profiles of one after those of another."""
        *columns, resizings = zip(*manners, strict=True)
        resizing = Resizing.chain(resizings, [len(x.keys) for x in manners]) if any(resizings) else None
        return cls._make([*map(np.concatenate, columns), resizing])

    def tastes(self, programs: Ints) -> Floats:
        """The factor on the chance of each of these programs, which have a row per profile."""
        return self._strays(FOR_TASTES, programs, TASTE_REACH * self.variety)

    def segment_lengths(self, clusters: int) -> Floats:
        """(profiles, clusters): the factor on the length of each one's segments."""
        return self.length[:, None] * self._strays(FOR_PHASES, np.arange(clusters), self.variety)

    def _strays(self, purpose: int, numbers: Ints, reach: Floats) -> Floats:
        draws = uniform(derive(derive(self.keys, purpose)[:, None], numbers))
        return np.asarray(np.exp(reach[:, None] * (2 * draws - 1)))
