"""Outdoor temperature by day, given or drawn, and what it and the date do to a day's energy."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import HOUR_MS, Clock, weekdays
from cag_runtime.draws import root
from cag_runtime.errors import CagError, require
from cag_runtime.homes.memory import lasting_normal
from cag_runtime.homes.weather import Irradiance, Weather
from cag_runtime.model.homes import Climate, DayEffects
from cag_runtime.times import DAY_S, YEAR_S, in_typical_year

YEAR_DAYS = 365.2425
LONGEST_BRIDGED_H = 72  # A longer gap between readings leaves its days without weather.


def time_of_year(days: Ints) -> Floats:
    """The middle of each day since 1970, as a share of its year."""
    return (days + 0.5) / YEAR_DAYS % 1


@dataclass(frozen=True)
class DailyWeather:
    """The mean temperature of consecutive local days."""

    first_day: int  # Since 1970.
    means_c: tuple[float, ...]
    missing: tuple[int, ...] = ()  # The days that had too few readings. Their means only bridge the gap.
    irradiance: Irradiance | None = None
    typical: bool = False  # The days are those of 1970, and stand for the same dates of every year.

    def __post_init__(self) -> None:
        require(self.means_c, "the weather holds no day")

    @classmethod
    def of(cls, weather: Weather, zone: ZoneInfo) -> "DailyWeather":
        dated = weather.laid_over(0, YEAR_S)
        hours = Clock(1000, 0, zone).wall_times(dated.times_s.astype(np.int64)) / HOUR_MS
        hours = np.maximum.accumulate(hours)
        step = np.median(np.diff(hours))
        if step > 20 and not np.median(hours % 24):  # Daily means, which are stamped at the day's start.
            hours = hours + 12
        days = np.arange(hours[0] // 24, hours[-1] // 24 + 1, dtype=np.int64)
        # A day's one reading is its mean. Averaging the hours between such readings would blur it.
        grid = days[:, None] * 24 + (np.array([12.0]) if step > 20 else np.arange(24) + 0.5)
        # A first or last day with under half of its readings takes the nearest 24 hours that have them.
        if step < 12 and hours[0] > grid[0, 12]:
            grid[0] += hours[0] - grid[0, 0]
        if step < 12 and grid[-1, 0] < hours[-1] < grid[-1, 11] - step:
            grid[-1] -= grid[-1, -1] - hours[-1]
        after = hours.searchsorted(grid).clip(1, len(hours) - 1)
        inside = (grid >= hours[0] - step / 2) & (grid <= hours[-1] + step)
        covered = inside & (hours[after] - hours[after - 1] <= max(LONGEST_BRIDGED_H, 1.5 * step))
        means_c = np.interp(grid, hours, dated.temperature_c).mean(axis=1).round(2)
        missing = days[covered.mean(axis=1) < 0.5].tolist()
        return cls(int(days[0]), tuple(means_c.tolist()), tuple(missing), weather.irradiance, weather.typical)

    def _own(self, days: Ints) -> Ints:
        return (in_typical_year(days * float(DAY_S)) // DAY_S).astype(np.int64) if self.typical else days

    def on(self, days: Ints) -> Floats:
        """Planning looks at some days beyond a request. Those take the nearest day's temperature."""
        return np.take(self.means_c, self._own(days) - self.first_day, mode="clip")

    def covers(self, days: Ints) -> Bools:
        days = self._own(days)
        within = (days >= self.first_day) & (days < self.first_day + len(self.means_c))
        return within & ~np.isin(days, self.missing)

    def check_covers(self, days: Ints) -> None:
        if not (covered := self.covers(days)).all():
            ends = [days[covered.argmin()], self.first_day, self.first_day + len(self.means_c) - 1]
            lacking, first, last = np.array(ends, "datetime64[D]")
            raise CagError(
                f"the weather has too few readings for {lacking}, and runs from {first} to {last}; "
                "give a --start and a --duration within it, or weather for all of the request"
            )


def draw_temperature(climate: Climate, seed: int, days: Ints) -> Floats:
    """One weather for all the homes of a seed."""
    usual = climate.mean_c + climate.swing_c * np.cos(2 * np.pi * (time_of_year(days) - climate.warmest))
    drawn: Floats = usual + climate.sd_c * lasting_normal(root(seed, "weather"), days, climate.memory)[0]
    return drawn


def through_the_year(by_part: Floats, days: Ints) -> Floats:
    """Each day's value, from those in the middles of equal parts of the year."""
    middles = (np.arange(len(by_part)) + 0.5) / len(by_part)
    values: Floats = np.interp(time_of_year(days), middles, by_part, period=1)
    return values


def log_factors(effects: DayEffects, days: Ints, temperature_c: Floats | None) -> Floats:
    """Per day: the logarithm of the factor on its expected energy."""
    logs = np.zeros(len(days))
    if effects.by_weekday is not None:
        logs += effects.by_weekday[weekdays(days)]
    if effects.by_season is not None:
        logs += through_the_year(effects.by_season, days)
    if effects.by_temperature is not None and temperature_c is not None:
        logs += np.interp(temperature_c, *effects.by_temperature)
    return logs
