"""Local days and quarter hours, laid over steps that are uniform in UTC."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.manifest import QUARTERS
from cag_runtime.times import DAY_S

QUARTER_S = 900
THURSDAY = 3  # The weekday of day 0, the first of January 1970.


@dataclass(frozen=True)
class Clock:
    """Step t lies in quarter (t * step + origin) // quarter, counted in UTC."""

    step: int
    origin: int
    quarter: int
    zone: ZoneInfo | None

    @classmethod
    def starting(cls, start_s: float, period_s: float, zone: ZoneInfo) -> "Clock":
        return cls(round(period_s * 1000), round(start_s * 1000), QUARTER_S * 1000, zone)

    @classmethod
    def nominal(cls, day_steps: int) -> "Clock":
        """For a schedule that knows no time of day."""
        return cls(QUARTERS, 0, day_steps, None)

    def quarter_of(self, step: int) -> int:
        return (step * self.step + self.origin) // self.quarter

    def local(self, first: int, last: int) -> Ints:
        """The wall-clock quarter, counted from 1970, of each UTC quarter from `first` to `last`."""
        quarters = np.arange(first, last + 1)
        return quarters + utc_offsets_s(quarters * QUARTER_S, self.zone) // QUARTER_S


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


class Calendar:
    """The local days that steps `lo` to `hi` touch, with `before` more before them and one after."""

    def __init__(self, clock: Clock, lo: int, hi: int, before: int) -> None:
        self.clock = clock
        first, last = clock.quarter_of(lo), clock.quarter_of(hi - 1)
        self.first_quarter = first - (before + 2) * QUARTERS
        local = clock.local(self.first_quarter, last + 3 * QUARTERS)
        rising = np.maximum.accumulate(local)  # The hour that autumn repeats counts once.
        first_day, last_day = rising[[first - self.first_quarter, last - self.first_quarter]] // QUARTERS
        self.days = np.arange(first_day - before, last_day + 2)
        self.weekdays = (self.days + THURSDAY) % 7
        # Per UTC quarter from `first_quarter`: its place in `days`, and its quarter of that day.
        self.day_of = (rising // QUARTERS - self.days[0]).clip(0, len(self.days) - 1)
        self.time_of = local % QUARTERS
        # Per local quarter from the first day's midnight: its UTC quarter.
        wall = np.arange(self.days[0] * QUARTERS, (self.days[-1] + 2) * QUARTERS)
        self._utc = self.first_quarter + rising.searchsorted(wall)
        self.midnights = self.steps(np.arange(len(self.days) + 1), np.zeros(1))

    def steps(self, days: Ints, quarters: Floats) -> Ints:
        """The step at so many quarter hours after the midnight of these days (places in `self.days`)."""
        clock, whole = self.clock, quarters.astype(np.int64)
        utc = self._utc.take(days * QUARTERS + whole)
        within = ((quarters - whole) * clock.quarter).astype(np.int64)
        steps: Ints = -((clock.origin - utc * clock.quarter - within) // clock.step)
        return steps


calendar = lru_cache(maxsize=16)(Calendar)  # The appliances of one request share theirs.
