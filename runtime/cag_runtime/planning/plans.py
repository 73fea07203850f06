"""What is asked of a schedule, and what it answers."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Ints, Keys, select
from cag_runtime.homes.span import Span

NEVER = 2**62  # Later than any step or time.
PROFILES_APART = 2**48  # More steps than a profile can have, so that several can lie on one line.


class PlannedUses(NamedTuple):
    """Uses that do not overlap, by profile and then by time."""

    profile: Ints  # Its row in the span. In the span of `Units`, that is a unit.
    start: Ints
    length: Ints  # As drawn.
    stop: Ints  # Before start + length where something cuts the use short.
    program: Ints  # A schedule counts it within its make, and `Planner` through the whole model.
    key: Keys
    level_key: Keys  # Uses with the same one draw their levels alike. Mostly it is `key`.

    @classmethod
    def none(cls) -> "PlannedUses":
        empty, no_keys = np.zeros(0, np.int64), np.zeros(0, np.uint64)
        return cls(empty, empty, empty, empty, empty, no_keys, no_keys)

    def select(self, which: Bools | Ints | slice) -> "PlannedUses":
        return select(self, which)

    def moved(self, profiles: int) -> "PlannedUses":
        """With its profiles' numbers raised by so many."""
        return PlannedUses(self.profile + profiles, *self[1:])

    def cut_by_next(self) -> "PlannedUses":
        """The uses, each ending at the latest where any later one of its profile starts."""
        apart = self.profile * PROFILES_APART
        soonest = np.minimum.accumulate((self.start + apart)[::-1])[::-1]
        return self._replace(stop=np.minimum(self.stop, np.append(soonest[1:], NEVER) - apart))

    def within(self, span: Span) -> "PlannedUses":
        overlaps = (self.start < np.minimum(self.stop, span.hi)) & (self.stop > span.lo)
        return self.select(overlaps.nonzero()[0])


class Segments(NamedTuple):
    """Segments that do not overlap, by profile and then by time."""

    profile: Ints
    start: Ints
    length: Ints  # As drawn: what the generator is told.
    stop: Ints
    cluster: Ints
    key: Keys
    use_key: Keys  # Its use's `level_key`.

    def meeting(self) -> Bools:
        """For each but the last: whether the next begins where it ends."""
        return np.asarray((self.stop[:-1] == self.start[1:]) & (self.profile[:-1] == self.profile[1:]))
