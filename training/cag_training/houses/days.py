"""Cutting each home's mains into whole days of the wall clock, and the weather of those days."""

import logging
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import DAY_MS, Clock
from cag_runtime.homes.climate import DailyWeather, draw_temperature
from cag_runtime.homes.weather import Weather
from cag_runtime.model.homes import Climate
from cag_runtime.model.house import DAY_START_S, PERIODS_S, day_width
from cag_runtime.model.schema import require
from cag_runtime.times import DAY_S, format_duration, parse_zone
from cag_training.homes.climate import fit_climate
from cag_training.recording import Recording, with_samples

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
    steps, first = DAY_S // period_s, mains.stretches[0].start
    origin_s = (mains.origin_s or 0) + first * mains.period_s
    clock = Clock.starting(origin_s, 0.001, parse_zone(mains.tz))  # Its steps are milliseconds.
    days = clock.days(0, round((mains.stretches[-1].stop - first) * mains.period_s * 1000))
    wall_times = days[:, None] * DAY_MS + (DAY_START_S + np.arange(day_width(steps)) * period_s) * 1000
    watts = _means(mains, clock.steps(wall_times) / 1000, period_s)

    whole = np.isnan(watts).mean(axis=1) <= MOST_MISSING
    watts = watts[whole]
    for day in np.isnan(watts).any(axis=1).nonzero()[0]:
        known = np.isfinite(watts[day]).nonzero()[0]
        watts[day] = np.interp(np.arange(watts.shape[1]), known, watts[day, known])
    return HomeDays.of(days[whole], watts, steps)


def at_period(mains: Recording, period_s: float) -> Recording:
    """Averaged over steps of a longer period."""
    first_s, last_s = (step * mains.period_s for step in (mains.stretches[0].start, mains.stretches[-1].stop))
    steps = np.arange(first_s // period_s, last_s // period_s, dtype=np.int64)
    watts = _means(mains, steps * period_s - first_s, period_s)
    known = np.isfinite(watts)
    return with_samples(replace(mains, period_s=period_s), steps[known], watts[known])


def _means(mains: Recording, starts_s: Floats, period_s: float) -> Floats:
    """The mean watts for a period from each time since the first reading; NaN if under half was recorded."""
    borders = (
        np.concatenate([np.arange(x.start, x.stop + 1) for x in mains.stretches]) - mains.stretches[0].start
    )
    watts = np.concatenate([np.r_[np.nan, x.watts] for x in mains.stretches])  # Up to each border.

    def total(per_step: Floats) -> Floats:
        until = np.interp(
            [starts_s, starts_s + period_s], borders * mains.period_s, per_step.cumsum(dtype=float)
        )
        difference: Floats = until[1] - until[0]
        return difference

    recorded = total(np.isfinite(watts).astype(float))
    recorded[recorded < period_s / mains.period_s / 2] = np.nan
    return (total(np.nan_to_num(watts)) / recorded).clip(0).astype(np.float32)
