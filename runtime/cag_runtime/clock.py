"""The home's wall clock, laid over steps that are uniform in UTC. Times are milliseconds since 1970."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.times import DAY_S

DAY_MS = DAY_S * 1000
HOUR_MS = 3_600_000
QUARTER_S = 900  # Zones change their offset on a quarter of an hour.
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
    times_s = np.arange(begin // 1000, end // 1000, QUARTER_S)
    offsets_s = utc_offsets_s(times_s, zone)
    changed = np.diff(offsets_s).nonzero()[0] + 1
    return times_s[changed] * 1000, offsets_s[np.r_[0, changed]] * 1000


def utc_offsets_s(times_s: Ints, zone: ZoneInfo | None) -> Ints:
    """The zone's offset at each of these rising Unix times."""
    offsets = np.zeros(len(times_s), np.int64)

    def offset(index: int) -> int:
        delta = datetime.fromtimestamp(int(times_s[index]), zone).utcoffset()
        return round(delta.total_seconds()) if delta else 0

    def fill(low: int, high: int) -> None:
        # No zone changes its offset and changes it back within a week.
        if low == high or (times_s[high] - times_s[low] < 7 * DAY_S and offset(low) == offset(high)):
            offsets[low : high + 1] = offset(low)
        else:
            fill(low, (low + high) // 2)
            fill((low + high) // 2 + 1, high)

    if zone is not None and len(times_s):
        fill(0, len(times_s) - 1)
    return offsets
