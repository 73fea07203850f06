"""A span: some steps of some profiles, with their clock and their weather."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys
from cag_runtime.clock import Clock
from cag_runtime.draws import derive, root
from cag_runtime.homes.climate import DailyWeather


@dataclass(frozen=True)
class Span:
    """Steps `lo` to `hi` of `n` profiles from number `first`."""

    seed: int
    first: int
    n: int
    lo: int
    hi: int
    clock: Clock
    weather: DailyWeather | None = None
    chosen: Ints | None = field(default=None, compare=False)  # The profiles' numbers, after `only`.
    among: "Span | None" = field(default=None, compare=False)  # What they were chosen from.

    @property
    def numbers(self) -> Ints:
        return np.arange(self.first, self.first + self.n) if self.chosen is None else self.chosen

    def only(self, rows: Ints) -> "Span":
        """Some of its profiles, to plan and render. It is not to be split or cut."""
        return replace(self, n=len(rows), chosen=self.numbers[rows], among=self.among or self)

    def keys(self, *purpose: int | str) -> Keys:
        """One key per profile."""
        return derive(root(self.seed, *purpose), self.numbers)

    def wider(self, before: int, after: int) -> "Span":
        return replace(self, lo=self.lo - before, hi=self.hi + after)

    def covers(self, other: "Span") -> bool:
        """Whether it has the same profiles as `other`, and all its steps."""
        return (self.first, self.n) == (other.first, other.n) and self.lo <= other.lo and other.hi <= self.hi

    def split(self, values: int, profiles: int) -> Iterator["Span"]:
        """Even parts of at most so many values and profiles: whole profiles, or the pieces of one in turn."""
        steps = self.hi - self.lo
        for first, last in _even_parts(self.first, self.first + self.n, min(profiles, values // steps)):
            for lo, hi in _even_parts(self.lo, self.hi, values):
                yield replace(self, first=first, n=last - first, lo=lo, hi=hi)

    def empty(self) -> Floats:
        return np.empty((self.n, self.hi - self.lo), np.float32)

    def cut(self, watts: Floats, part: "Span") -> Floats:
        """The view of this span's (profiles, steps) array that belongs to one of its parts."""
        first = part.first - self.first
        return watts[first : first + part.n, part.lo - self.lo : part.hi - self.lo]


def _even_parts(low: int, high: int, most: int) -> Iterator[tuple[int, int]]:
    count = -(-(high - low) // max(most, 1))
    return pairwise(low + (high - low) * part // count for part in range(count + 1))
