"""What is asked of a schedule, and what it answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.draws import derive, root
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.planning.calendar import Clock

NEVER = 2**62  # Later than any step or time.
PROFILES_APART = 2**48  # More steps than a profile can have, so that several can lie on one line.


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


class PlannedUses(NamedTuple):
    """Uses that do not overlap, by profile and then by time."""

    profile: Ints  # Its row in the span. In the span of `Units`, that is a unit.
    start: Ints
    length: Ints  # As drawn.
    stop: Ints  # Before start + length where something cuts the use short.
    program: Ints  # A schedule counts it within its make, and `Planner` through the whole model.
    key: Keys

    @classmethod
    def none(cls) -> "PlannedUses":
        empty = np.zeros(0, np.int64)
        return cls(empty, empty, empty, empty, empty, np.zeros(0, np.uint64))

    @classmethod
    def chain(cls, plans: Iterable["PlannedUses"]) -> "PlannedUses":
        """The uses of one plan after those of another."""
        plans = list(plans) or [cls.none()]
        return plans[0] if len(plans) == 1 else cls._make(map(np.concatenate, zip(*plans, strict=True)))

    def select(self, which: Bools | Ints | slice) -> "PlannedUses":
        return PlannedUses._make([column[which] for column in self])

    def moved(self, profiles: int) -> "PlannedUses":
        """With its profiles' numbers raised by so many."""
        return PlannedUses(self.profile + profiles, *self[1:])

    def cut_by_next(self) -> "PlannedUses":
        """The uses, each ending at the latest where any later one of its profile starts."""
        apart = self.profile * PROFILES_APART
        soonest = np.minimum.accumulate((self.start + apart)[::-1])[::-1]
        return self._replace(stop=np.minimum(self.stop, np.append(soonest[1:], NEVER) - apart))

    def within(self, span: Span) -> "PlannedUses":
        return self.select(
            ((self.start < np.minimum(self.stop, span.hi)) & (self.stop > span.lo)).nonzero()[0]
        )


class Segments(NamedTuple):
    """Segments that do not overlap, by profile and then by time."""

    profile: Ints
    start: Ints
    length: Ints  # As drawn: what the generator is told.
    stop: Ints
    cluster: Ints
    key: Keys
    use_key: Keys

    def meeting(self) -> Bools:
        """For each but the last: whether the next begins where it ends."""
        return np.asarray((self.stop[:-1] == self.start[1:]) & (self.profile[:-1] == self.profile[1:]))
