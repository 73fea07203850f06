"""What is asked of a schedule, and what it answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Ints, Keys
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
        return PlannedUses._make(column[which] for column in self)

    def within(self, span: Span) -> "PlannedUses":
        return self.select(
            np.flatnonzero((self.start < np.minimum(self.stop, span.hi)) & (self.stop > span.lo))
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
