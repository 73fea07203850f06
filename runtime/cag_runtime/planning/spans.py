"""What is asked of a schedule, and what it answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.draws import derive, root
from cag_runtime.planning.calendar import Clock


@dataclass(frozen=True)
class Span:
    """Steps `lo` to `hi` of `n` profiles from number `first`."""

    seed: int
    first: int
    n: int
    lo: int
    hi: int
    clock: Clock

    def keys(self, *purpose: int | str) -> Keys:
        """One key per profile."""
        return derive(root(self.seed, *purpose), np.arange(self.first, self.first + self.n))

    def wider(self, before: int, after: int) -> "Span":
        return Span(self.seed, self.first, self.n, self.lo - before, self.hi + after, self.clock)

    def covers(self, other: "Span") -> bool:
        """Whether it has the same profiles as `other`, and all its steps."""
        return (self.first, self.n) == (other.first, other.n) and self.lo <= other.lo and other.hi <= self.hi

    def split(self, values: int, profiles: int) -> Iterator["Span"]:
        """Even parts of at most so many values and profiles: whole profiles, or the pieces of one in turn."""
        steps = self.hi - self.lo
        for first, last in _even_parts(self.first, self.first + self.n, min(profiles, values // steps)):
            for lo, hi in _even_parts(self.lo, self.hi, values):
                yield Span(self.seed, first, last - first, lo, hi, self.clock)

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

    profile: Ints  # Counted from the span's first.
    start: Ints
    length: Ints  # As drawn.
    stop: Ints  # Before start + length where something cuts the use short.
    use: Ints  # Which of the manifest's uses.
    key: Keys

    @classmethod
    def none(cls) -> "PlannedUses":
        empty = np.zeros(0, np.int64)
        return cls(empty, empty, empty, empty, empty, np.zeros(0, np.uint64))

    def select(self, which: Bools | Ints) -> "PlannedUses":
        return PlannedUses._make([column[which] for column in self])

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
    smooth: Bools  # Whether it begins with no switching edge.
