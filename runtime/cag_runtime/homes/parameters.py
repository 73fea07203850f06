"""How homes differ: their traits, the make of an appliance that each owns, and its `HomeParameters`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys
from cag_runtime.clock import HOUR_MS
from cag_runtime.draws import Choices, derive, normal, uniform
from cag_runtime.homes.resizing import Resizing
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import LARGEST_SHIFT_H, Make, Population
from cag_runtime.model.traits import Traits

FOR_TASTES, FOR_PHASES = 1, 2  # What its keys are for.
TASTE_REACH = 2.5  # How much further the shares of programs stray than the lengths of phases do.


class HomeParameters(NamedTuple):
    """Each array has a value per profile. A home keeps its values for life."""

    power: Floats  # The factor on the watts.
    length: Floats  # The factor on the length of a use.
    rate: Floats  # The factor on how often a habit is used, or the divisor of a cycle's gaps.
    shift_h: Floats  # How much later its routine runs.
    keys: Keys
    variety: Floats  # The most that a phase's length strays from the others', as a logarithm.
    resizing: Resizing | None = None  # With a rating of its own, or with uses that are stretched.

    @classmethod
    def as_recorded(cls, keys: Keys) -> "HomeParameters":
        same = np.ones(len(keys))
        return cls(same, same, same, same * 0, keys, same * 0)

    @classmethod
    def chain(cls, parts: Sequence["HomeParameters"]) -> "HomeParameters":
        """The profiles of one after those of another."""
        *columns, resizings = zip(*parts, strict=True)
        resizing = Resizing.chain(resizings, [len(x.keys) for x in parts]) if any(resizings) else None
        return cls._make([*map(np.concatenate, columns), resizing])

    def shift_steps(self, step_ms: int) -> Ints:
        return np.asarray(np.rint(self.shift_h * HOUR_MS / step_ms), np.int64)

    def tastes(self, programs: Ints) -> Floats:
        """The factor on the chance of each of these programs, which have a row per profile."""
        return self._strays(FOR_TASTES, programs, TASTE_REACH * self.variety)

    def segment_lengths(self, clusters: int) -> Floats:
        """(profiles, clusters): the factor on the length of each one's segments."""
        return self.length[:, None] * self._strays(FOR_PHASES, np.arange(clusters), self.variety)

    def _strays(self, purpose: int, numbers: Ints, reach: Floats) -> Floats:
        draws = uniform(derive(derive(self.keys, purpose)[:, None], numbers))
        return np.asarray(np.exp(reach[:, None] * (2 * draws - 1)))


def _kinds(population: Population, span: Span) -> Ints:
    """The appliances of a model hold the same kinds of home, and so draw the same one."""
    return Choices(population.home_shares).draw(np.zeros(span.n, np.int64), uniform(span.keys("kind")))


def owning_chances(population: Population, span: Span) -> Floats:
    """Per profile: the share of its kind of home that own the appliance."""
    return np.asarray(population.chances.sum(axis=1)[_kinds(population, span)])


def draw_makes(population: Population, span: Span, name: str, instance: int) -> Ints:
    """Per profile: the make that it has if it owns one. A kind that owned none chooses as all others do."""
    chances = population.chances + 1e-9 * (population.home_shares @ population.chances)
    return Choices(chances).draw(_kinds(population, span), uniform(span.keys(name, instance, "make")))


def draw_traits(traits: Traits, keys: Keys) -> Floats:
    """(keys, traits), in the order of `traits.names`. A row depends on its own key alone."""
    kinds = Choices(traits.weights).draw(np.zeros(len(keys), np.int64), uniform(keys))
    normals = normal(derive(keys[:, None], np.arange(len(traits.names))))
    terms = np.array([component.terms for component in traits.components])
    scores = terms[kinds, 0]
    for number, column in enumerate(normals.T, start=1):  # A matrix product would round by the batch's size.
        scores += column[:, None] * terms[kinds, number]
    return np.column_stack(list(map(np.interp, scores.T, traits.scores, traits.values)))


def draw_parameters(make: Make, span: Span, name: str, instance: int) -> HomeParameters:
    power, length, rate, shift_h = draw_traits(make.traits, span.keys(name, instance, "traits")).T
    shift_h = shift_h + make.lateness_sd_h * normal(span.keys("lateness"))
    return HomeParameters(
        power=power,
        length=length,
        rate=rate * np.exp(make.size_sd * normal(span.keys("size")) - make.size_sd**2 / 2),
        shift_h=shift_h.clip(-LARGEST_SHIFT_H, LARGEST_SHIFT_H),
        keys=span.keys(name, instance, "manner"),
        variety=np.full(span.n, make.variety),
    )
