"""Cutting each home's mains into whole days of the wall clock, and the weather of those days."""

import logging
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather, draw_temperature
from cag_runtime.homes.weather import Weather
from cag_runtime.model.homes import Climate
from cag_runtime.model.house import DAY_START_S, PERIODS_S, day_width
from cag_runtime.model.schema import require
from cag_runtime.times import DAY_S, format_duration
from cag_training.diary import local_days
from cag_training.homes.climate import fit_climate
from cag_training.recording import Recording, recorded_steps, with_samples

log = logging.getLogger(__name__)

MOST_MISSING = 0.1  # Of a day. Shorter gaps are bridged by a straight line, and other days are left out.
LEAST_W = 1.0  # A day's mean counts as at least this, so that it has a logarithm.


@dataclass(frozen=True, eq=False)
class HomeDays:
    days: Ints  # Rising, counted from 1970, and not always consecutive.
    watts: Floats  # (days, day_width) float32, each from DAY_START_S.
    daily_w: Floats  # Each day's mean, under `fade`.

    @classmethod
    def of(cls, days: Ints, watts: Floats, steps: int) -> "HomeDays":
        return cls(days, watts, (watts @ fade(steps) / steps).astype(float).clip(LEAST_W))


@dataclass(frozen=True, eq=False)
class Dates:
    """The consecutive days that a fit covers."""

    days: Ints
    temperature_c: Floats | None  # Each day's mean.
    zone: ZoneInfo

    def places(self, days: Ints) -> Ints:
        return days - int(self.days[0])


def dates_and_climate(
    recorded: Ints, weathers: list[Weather], zone: ZoneInfo
) -> tuple[Dates, Climate | None]:
    """For the span of the `recorded` days. Each has the mean of the weathers, or else a usual temperature."""
    days = np.arange(recorded.min(), recorded.max() + 1)
    if not weathers:
        return Dates(days, None, zone), None
    daily = [DailyWeather.of(weather, zone) for weather in weathers]
    covered = np.array([weather.covers(days) for weather in daily])
    means_c = (covered * [weather.on(days) for weather in daily]).sum(axis=0) / covered.sum(axis=0).clip(1)
    known = covered.sum(axis=0) > 0
    share = known[np.unique(recorded) - days[0]].mean()
    require(2 * share >= 1, f"the weather covers only {share:.0%} of the recorded days; give more, or none")
    if share < 0.99:
        log.warning("The weather lacks %s of the recorded days, which count as usual", f"{1 - share:.0%}")
    climate = fit_climate(DailyWeather(int(days[0]), tuple(means_c.tolist()), tuple(days[~known].tolist())))
    usual_c = draw_temperature(replace(climate, sd_c=0), 0, days)
    return Dates(days, np.where(known, means_c, usual_c), zone), climate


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
    return HomeDays.of(days[whole], np.interp(in_days[whole], known, means_w).astype(np.float32), steps)


def at_period(mains: Recording, period_s: float) -> Recording:
    """Averaged over steps of a longer period."""
    places = ((recorded_steps(mains) + 0.5) * mains.period_s // period_s).astype(np.int64)
    return with_samples(replace(mains, period_s=period_s), *_means(mains, places))


def _means(mains: Recording, places: Ints) -> tuple[Ints, Floats]:
    """The distinct places among those of its samples, and the mean watts in each."""
    known, among_known, counts = np.unique(places, return_inverse=True, return_counts=True)
    return known, (np.bincount(among_known, mains.watts) / counts).astype(np.float32)
