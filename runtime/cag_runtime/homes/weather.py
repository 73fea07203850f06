"""The weather that a user gives: temperatures outdoors and, for solar roofs, irradiance."""

import gzip
import logging
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from cag_runtime.arrays import Bools, Floats, totals
from cag_runtime.errors import CagError
from cag_runtime.homes.weather_files import FORM, HOTTEST_MEAN_C, Readings, parse_times, read_table
from cag_runtime.model.schema import require
from cag_runtime.stamps import are_strays
from cag_runtime.times import DAY_S, YEAR_S, in_typical_year, parse_zone

log = logging.getLogger(__name__)

PLAUSIBLE_C = (-70, 60)  # The coldest and the hottest that towns have seen.


@dataclass(frozen=True)
class Irradiance:
    """Global horizontal irradiance, as means over even steps."""

    origin_s: float  # The Unix time at which the first step begins.
    step_s: float
    ghi_w_m2: tuple[float, ...]  # -1 where there is no reading.
    latitude: float | None = None  # Degrees north and east, where the file states them.
    longitude: float | None = None
    typical: bool = False  # It is a typical year, which stands for every year.

    def __post_init__(self) -> None:
        require(self.step_s >= 1 and self.ghi_w_m2, "the irradiance needs steps of a second or more")

    def between(self, start_s: float, end_s: float) -> tuple[Floats, Floats]:
        """The middle, in Unix time, and the irradiance of each step that touches this time."""
        first, end = (np.array([start_s, end_s]) - self.origin_s) / self.step_s
        middles_s = self.origin_s + (np.arange(np.floor(first), np.ceil(end)) + 0.5) * self.step_s
        own_s = in_typical_year(middles_s) if self.typical else middles_s
        steps = ((own_s - self.origin_s) // self.step_s).astype(np.int64)
        # One step beyond either end repeats the nearest, since a file's steps may end at its stamps.
        inside = (steps >= -1) & (steps <= len(self.ghi_w_m2))
        ghi_w_m2 = np.array(self.ghi_w_m2).take(steps, mode="wrap" if self.typical else "clip")
        ghi_w_m2[~inside] = -1
        for lacking in middles_s[ghi_w_m2 < 0][:1]:
            raise CagError(
                f"the weather has no irradiance for {_shown(lacking)} UTC; give some for all times"
            )
        return middles_s, ghi_w_m2


@dataclass(frozen=True, eq=False)
class Weather:
    times_s: Floats  # (readings,) rising Unix times, at any steps and with any gaps.
    temperature_c: Floats  # (readings,) finite.
    irradiance: Irradiance | None = None
    typical: bool = False  # It stands for every year, and its times are those of `in_typical_year`.

    def laid_over(self, start_s: float, end_s: float) -> "Weather":
        """A typical year's readings on these dates, and on the days next to them. Others stay as they are."""
        if not self.typical:
            return self
        midnights_s = np.arange(start_s // DAY_S - 1, end_s // DAY_S + 2) * DAY_S
        own_s = in_typical_year(midnights_s)
        days = list(map(slice, self.times_s.searchsorted(own_s), self.times_s.searchsorted(own_s + DAY_S)))
        times_s = [self.times_s[day] + shift for day, shift in zip(days, midnights_s - own_s, strict=True)]
        degrees = [self.temperature_c[day] for day in days]
        return Weather(np.concatenate(times_s), np.concatenate(degrees), self.irradiance)


WeatherSource: TypeAlias = str | os.PathLike[str] | tuple[ArrayLike, ArrayLike] | Weather


def read_weather(source: WeatherSource, zone: str | ZoneInfo) -> Weather:
    """The weather in a file, or in a pair of times and degrees Celsius.

    Times are dates, text or Unix seconds. Unless they or the file state a zone, they are on the wall clock
    of `zone`. Empty readings are left out.
    """
    zone = parse_zone(zone) if isinstance(zone, str) else zone
    if isinstance(source, Weather):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        except (OSError, EOFError) as error:
            raise CagError(f"{path}: {getattr(error, 'strerror', None) or error}; {FORM}") from None
        # Only a header, with its degree sign, can be anything but ASCII.
        return _read_text(raw.decode("utf-8-sig", errors="replace"), str(path), zone)
    try:
        moments, degrees = map(np.asarray, source)
        degrees = degrees.astype(np.float64)
    except (TypeError, ValueError):
        raise CagError("the weather must be a file, or a pair of times and degrees Celsius") from None
    if moments.ndim != 1 or moments.shape != degrees.shape:
        raise CagError(
            f"the weather has {moments.size} times and {degrees.size} degrees; give as many of each"
        )
    return _checked(Readings(parse_times(moments, zone, "the weather"), degrees), "the weather")


@lru_cache(maxsize=1)  # Calls in a loop name the same file, and parsing it can take longer than sampling.
def _read_text(text: str, where: str, zone: ZoneInfo) -> Weather:
    return _checked(read_table(text, where, zone), where)


def _checked(readings: Readings, where: str) -> Weather:
    dated = ~np.isnan(readings.times_s)
    strays = readings.times_s[dated][are_strays(readings.times_s[dated])]
    for moment in strays[:1]:
        log.warning(f"{where}: left out the reading of {_shown(moment)}, which is over a year from the rest")
    dated &= ~np.isin(readings.times_s, strays)
    known = dated & ~np.isnan(readings.temperature_c)
    degrees = readings.temperature_c[known]
    times_s, moment = np.unique(readings.times_s[known], return_inverse=True)
    if len(times_s) < 2:
        raise CagError(f"{where}: holds fewer than two temperatures; {FORM}")
    if np.ptp(times_s) > 200 * YEAR_S:  # Every day between them would take memory.
        raise CagError(f"{where}: runs from {_shown(times_s[0])} to {_shown(times_s[-1])}; check its years")
    if degrees.min() < PLAUSIBLE_C[0] or degrees.max() > PLAUSIBLE_C[1] or degrees.mean() > HOTTEST_MEAN_C:
        raise CagError(
            f"{where}: temperatures from {degrees.min():g} to {degrees.max():g} are not plausible degrees "
            "Celsius outdoors; convert Fahrenheit or kelvins, and leave missing readings empty"
        )
    means = totals(moment, degrees) / np.bincount(moment)
    if np.mean(np.abs(degrees - means[moment]) > 0.1) > 0.1:
        raise CagError(f"{where}: has several temperatures for the same times; keep those of one place")
    return Weather(times_s, means, _irradiance(readings, dated), readings.typical)


def _irradiance(readings: Readings, dated: Bools) -> Irradiance | None:
    """On the file's own step, if that is an hour or less. A missing step or two is interpolated."""
    if readings.ghi_w_m2 is None:
        return None
    known = dated & (readings.ghi_w_m2 > -50) & (readings.ghi_w_m2 < 2000)  # Others are codes for no reading.
    times_s, first = np.unique(readings.times_s[known], return_index=True)
    if len(times_s) < 2 or (step_s := max(round(np.median(np.diff(times_s))), 60)) > 3600:
        return None
    stamps_s = np.arange(times_s[0], times_s[-1] + 1, step_s)
    ghi_w_m2 = np.interp(stamps_s, times_s, readings.ghi_w_m2[known][first]).clip(0).round(1)
    before, after = times_s.searchsorted(stamps_s, "right") - 1, times_s.searchsorted(stamps_s)
    ghi_w_m2[times_s.take(after, mode="clip") - times_s[before] > 3 * step_s] = -1
    origin_s = float(times_s[0] - readings.stamp_within_step * step_s)
    return Irradiance(origin_s, float(step_s), tuple(ghi_w_m2.tolist()), *readings.place, readings.typical)


def _shown(time_s: float) -> str:
    return str(np.datetime64(int(time_s), "s"))[:-3].replace("T", " ")
