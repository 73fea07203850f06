"""A recording's steps on the home's own calendar."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import months_of, utc_offsets_s
from cag_runtime.times import DAY_S, parse_zone
from cag_training.recording import Recording, recorded_steps

HOURS = 24
FEWEST_HOURS = 6  # Of a day, that a clock can be learned from.
FEWEST_MONTHS, FEWEST_DAYS_A_MONTH = 10, 7
LEAST_COVERAGE = 0.5  # A day recorded for less than this says little about how busy it was.


def local_days(recording: Recording, steps: Ints) -> Floats:
    """Rising steps as days since 1970 by the home's clock; the fraction is the time of day."""
    times_s = (recording.origin_s or 0) + steps * recording.period_s
    return (times_s + utc_offsets_s(times_s.astype(np.int64), parse_zone(recording.tz))) / DAY_S + 1e-9


@dataclass(frozen=True)
class Diary:
    """What an appliance drew in each hour of the days on which it was recorded."""

    days: Ints  # Since 1970.
    recorded: Floats  # (days, 24): the share of each hour that was recorded.
    mean_w: Floats  # (days, 24): 0 where nothing was.

    @classmethod
    def of(cls, recording: Recording) -> "Diary":
        hours = np.floor(local_days(recording, recorded_steps(recording)) * HOURS).astype(np.int64)
        first = hours.min() // HOURS
        size = (hours.max() // HOURS - first + 1) * HOURS
        counts = np.bincount(hours - first * HOURS, minlength=size).reshape(-1, HOURS)
        sums = np.bincount(hours - first * HOURS, recording.watts, size).reshape(-1, HOURS)
        seen = counts.any(axis=1)
        recorded = counts[seen] * recording.period_s / 3600
        return cls(first + np.flatnonzero(seen), recorded, sums[seen] / counts[seen].clip(1))

    @property
    def coverage(self) -> Floats:
        """Per day: its recorded share of the hours that were ever recorded."""
        coverage: Floats = self.recorded.sum(axis=1) / self.recorded.any(axis=0).sum()
        return coverage

    @property
    def daily_w(self) -> Floats:
        daily: Floats = np.average(self.mean_w, axis=1, weights=self.recorded)
        return daily


def has_clock(recording: Recording) -> bool:
    """Whether there are timestamps, and enough of some day to learn its rhythm from."""
    if recording.origin_s is None or recording.hours < 0.9 * HOURS:
        return False
    return bool(Diary.of(recording).recorded.sum(axis=1).max() >= FEWEST_HOURS)


def covers_a_year(days: Ints) -> bool:
    """Whether nearly every month has a good few of these days."""
    return bool((np.bincount(months_of(days)) >= FEWEST_DAYS_A_MONTH).sum() >= FEWEST_MONTHS)
