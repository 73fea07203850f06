"""Cutting each home's mains into whole days of the wall clock, and the weather of those days."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.errors import require
from cag_runtime.homes.climate import DailyWeather, draw_temperature
from cag_runtime.homes.home import Dates
from cag_runtime.homes.weather import Weather
from cag_runtime.model.house import DAY_START_S, PERIODS_S, day_width
from cag_runtime.times import DAY_S, format_duration
from cag_training.diary import local_days
from cag_training.homes.away import QUIET
from cag_training.homes.climate import fit_climate
from cag_training.recording import Recording, recorded_steps, with_samples

log = logging.getLogger(__name__)

MOST_MISSING = 0.1  # Of a day. Shorter gaps are bridged by a straight line, and other days are left out.
LEAST_W = 1.0  # A day's mean counts as at least this, so that it has a logarithm.


@dataclass(frozen=True, eq=False)
class HomeDays:
    days: Ints  # Rising, counted from 1970, and not always consecutive.
    watts: Floats  # (days, day_width) float32, each from DAY_START_S.
    steps: int  # In 24 hours.

    @cached_property
    def daily_w(self) -> Floats:
        """Each day's mean, under `fade`."""
        return (self.watts @ fade(self.steps) / self.steps).astype(float).clip(LEAST_W)

    @cached_property
    def away(self) -> Bools:
        """Empty days that come two or more in a row. A single one is only a quiet day."""
        spread = self.watts.std(axis=1)
        empty = spread < QUIET * np.median(spread)
        pairs = empty[:-1] & empty[1:] & (np.diff(self.days) == 1)
        return np.asarray(np.r_[pairs, False] | np.r_[False, pairs])


def dates_of(recorded: Ints, weathers: list[Weather], zone: ZoneInfo) -> Dates:
    """The span of the `recorded` days. Each has the mean of the weathers, or else a usual temperature."""
    days = np.arange(recorded.min(), recorded.max() + 1)
    if not weathers:
        return Dates(days, zone)
    daily = [DailyWeather.of(weather, zone) for weather in weathers]
    means_c = np.ma.array([x.on(days) for x in daily], mask=[~x.covers(days) for x in daily]).mean(axis=0)
    lacking = days[np.ma.getmaskarray(means_c)]
    share = np.isin(np.unique(recorded), lacking, invert=True).mean()
    require(share >= 0.5, f"the weather covers only {share:.0%} of the recorded days; give more, or none")
    if share < 0.99:
        log.warning("The weather lacks %s of the recorded days, which count as usual", f"{1 - share:.0%}")
    climate = fit_climate(DailyWeather(int(days[0]), tuple(means_c.filled(0)), tuple(lacking)))
    return Dates(days, zone, means_c.filled(draw_temperature(replace(climate, sd_c=0), 0, days)), climate)


def house_period_s(period_s: float) -> int:
    """The period that houses are learned at, for data at this one."""
    require(
        period_s <= PERIODS_S[-1],
        f"whole houses need a reading at least every hour, and these are {format_duration(period_s)} apart",
    )
    return next(x for x in PERIODS_S if x >= period_s)


def fade(steps: int) -> Floats:
    """The weight of each step of a day. Where two days overlap, their weights add up to 1."""
    overlap = day_width(steps) - steps
    rising = (np.arange(overlap) + 0.5) / overlap
    weights: Floats = np.r_[rising, np.ones(steps - overlap), 1 - rising].astype(np.float32)
    return weights


def cut_days(mains: Recording, period_s: int) -> HomeDays:
    require(mains.origin_s is not None, "whole houses need timestamps, and the data has none")
    steps = DAY_S // period_s
    middles_s = local_days(mains, recorded_steps(mains)) * DAY_S + mains.period_s / 2
    places = ((middles_s - DAY_START_S) // period_s).astype(np.int64)
    days = np.arange(places.min() // steps, places.max() // steps + 1)
    in_days = days[:, None] * steps + np.arange(day_width(steps))
    known, means_w = _means(mains, places)
    whole = np.isin(in_days, known, invert=True).mean(axis=1) <= MOST_MISSING
    return HomeDays(days[whole], np.interp(in_days[whole], known, means_w).astype(np.float32), steps)


def at_period(mains: Recording, period_s: float) -> Recording:
    """Averaged over steps of a longer period."""
    places = ((recorded_steps(mains) + 0.5) * mains.period_s // period_s).astype(np.int64)
    return with_samples(replace(mains, period_s=period_s), *_means(mains, places))


def _means(mains: Recording, places: Ints) -> tuple[Ints, Floats]:
    """The distinct places among those of its samples, and the mean watts in each."""
    known, among_known, counts = np.unique(places, return_inverse=True, return_counts=True)
    return known, (np.bincount(among_known, mains.watts) / counts).astype(np.float32)
