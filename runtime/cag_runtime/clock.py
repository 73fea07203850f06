"""The home's wall clock, laid over steps that are uniform in UTC. Times are milliseconds since 1970."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.times import DAY_S

DAY_MS = DAY_S * 1000
HOUR_MS = 3_600_000
THURSDAY = 3  # The weekday of day 0, the first of January 1970.
SATURDAY = 5


def weekdays(days: Ints) -> Ints:
    """0 for a Monday, and so on."""
    return (days + THURSDAY) % 7


def months_of(days: Ints) -> Ints:
    """From 1 to 12."""
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12 + 1


@dataclass(frozen=True)
class Clock:
    """Step t begins at the UTC time `origin + t * step`."""

    step: int
    origin: int
    zone: ZoneInfo | None

    @classmethod
    def starting(cls, start_s: float, period_s: float, zone: ZoneInfo) -> "Clock":
        return cls(round(period_s * 1000), round(start_s * 1000), zone)

    def wall_times(self, steps: Ints) -> Ints:
        """What the wall clock shows as each step begins."""
        utc = steps * self.step + self.origin
        changes, offsets = self._offsets(utc)
        return utc + offsets.take(changes.searchsorted(utc, side="right"))

    def latest(self, step: int) -> int:
        """A wall time that no earlier step shows, even if the clocks were put back meanwhile."""
        utc = step * self.step + self.origin
        return utc + int(self._offsets(np.array([utc]))[1].max())

    def steps(self, wall_times: Ints) -> Ints:
        """The step that holds each time.

        One that spring skips comes an hour later, and autumn's comes once.
        """
        changes, offsets = self._offsets(wall_times)
        shown = changes + np.maximum(offsets[:-1], offsets[1:])
        return (
            wall_times - offsets.take(shown.searchsorted(wall_times, side="right")) - self.origin
        ) // self.step

    def days(self, lo: int, hi: int) -> Ints:
        """The local days that steps `lo` to `hi` touch."""
        first, end = self.wall_times(np.array([lo, hi])).tolist()
        return np.arange(first // DAY_MS, max(end - 1, first) // DAY_MS + 1)

    def _offsets(self, times: Ints) -> tuple[Ints, Ints]:
        first, last = (times.min(), times.max()) if times.size else (0, 0)
        month = 32 * DAY_MS  # Whole months, so that the appliances of a request share one answer.
        return _offset_changes(self.zone, int(first // month - 1) * month, int(last // month + 2) * month)


@lru_cache(maxsize=64)
def _offset_changes(zone: ZoneInfo | None, begin: int, end: int) -> tuple[Ints, Ints]:
    """The UTC times at which the zone's offset changes, and the offsets before, between and after them."""

    def offset_ms(time_ms: int) -> int:
        delta = datetime.fromtimestamp(time_ms // 1000, zone).utcoffset()
        return round(delta.total_seconds() * 1000) if delta else 0

    changes = []
    for early, late in pairwise(range(begin, end, 7 * DAY_MS)):  # No zone changes twice within a week.
        if (before := offset_ms(early)) != offset_ms(late):
            changes.append(
                early + bisect_left(range(early, late), True, key=lambda x: offset_ms(x) != before)
            )
    return np.array(changes, np.int64), np.array([offset_ms(x) for x in (begin, *changes)])


def utc_offsets_s(times_s: Ints, zone: ZoneInfo | None) -> Ints:
    """The zone's offset at each of these Unix times."""
    return Clock(1000, 0, zone).wall_times(times_s) // 1000 - times_s
