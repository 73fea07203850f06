"""The weather that a user gives: temperatures outdoors and, for solar roofs, irradiance."""

import csv
import gzip
import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from cag_runtime.arrays import Floats, totals
from cag_runtime.errors import CagError, require
from cag_runtime.names import words_of
from cag_runtime.stamps import CLOCK, is_clock, is_date, is_time, parse_clock, parse_days
from cag_runtime.times import DAY_S, YEAR_S, in_typical_year, parse_zone

PLAUSIBLE_C = (-70, 60)  # The coldest and the hottest that towns have seen.
FORM = "give a CSV file of time,temperature_c, with rows like 2024-01-31 18:00,4.5"
HOTTEST_MEAN_C = 42  # No month anywhere is hotter, but a mild one in Fahrenheit is.
NO_READING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "unavailable")

# 2024013118 and 20240131:1800. As Unix times they would lie in 2030 or later.
_DIGITS = re.compile(r"((?:19|20)\d\d)(0\d|1[0-2])([0-3]\d)(?:[T:]?([0-2]\d)([0-5]\d)?)?")
_YEAR = re.compile(r"(19|20)\d\d(\d{4}[\dT:]*)?")  # Alone, or at the start of such digits.
# The rest match the words of a header, in lower case and joined by spaces.
_TEMPERATURE = r"(out|au(ss|ß)en|luft|air)?temp([eé]ratur[ea]?)?[cfk]?|t|t2m|tavg|tmean|tmk|tt|dry ?bulb"
_PLAIN = r"air|mean|avg|average|hourly|daily|in|tu|10|deg(rees|[cf])?|[cfk]|celsius|fahrenheit|kelvin"
_OUTDOORS = r"\b(out(doors?|side|temp\w*)?|ext(ernal|erior)?|weather|au(ss|ß)en\w*|2 ?m)\b"
_NOT_AIR = r"dew|apparent|feel|chill|wet|soil|ground|water|tank|pool|flow|coil|unit|max|min|high|low"
_SCALES = {"°F": "(deg|temp)?f|fahrenheit", "K": "(temp)?k|kelvin", "°C": "(deg|temp)?c|celsius"}
TO_CELSIUS = {"°C": (1, 0), "°F": (1 / 1.8, -32 / 1.8), "K": (1, -273.15)}  # A factor and an offset.
_DATE_PARTS = ("year|yyyy", "month|mo|mm", "day|dy|dd", "hour|hr|hh", "minute")
_IRRADIANCE = (  # By where a row's time lies in its step: at the start, in the middle or at the end.
    r"ghi( w ?m ?2)?|solar ?radiation",
    r"shortwave radiation instant( w m2)?|g h",  # Open-Meteo's and PVGIS's momentary values.
    r"shortwave radiation( w m2)?|ghi before",
)

Row = list[str]
ColumnNames = tuple[str, ...]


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
            raise CagError(f"the weather has no irradiance for {_shown(lacking)} UTC, which is asked for")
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
    """From a file, or a pair of times and degrees Celsius. Times that state no zone are in `zone`."""
    zone = parse_zone(zone) if isinstance(zone, str) else zone
    if isinstance(source, Weather):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            # Only a header, with its degree sign, can be anything but ASCII.
            return _read_table(raw.decode("utf-8-sig", errors="replace"), str(path), zone)
        except (OSError, EOFError, csv.Error) as error:
            raise CagError(f"{path}: {getattr(error, 'strerror', None) or error}; {FORM}") from None
    try:
        moments, degrees = map(np.asarray, source)
        degrees = degrees.astype(np.float64)
        require(moments.ndim == 1 and moments.shape == degrees.shape, "")
    except (TypeError, ValueError):
        raise CagError("the weather must be a file, or as many times as degrees Celsius, in a pair") from None
    return _checked(_parse_times(moments, zone, "the weather"), degrees, "the weather")


def _checked(times_s: Floats, degrees: Floats, where: str, typical: bool = False) -> Weather:
    known = ~np.isnan(times_s + degrees)
    degrees = degrees[known]
    times_s, moment = np.unique(times_s[known], return_inverse=True)
    if len(times_s) < 2:
        raise CagError(f"{where}: holds fewer than two temperatures; {FORM}")
    if np.ptp(times_s) > 200 * YEAR_S:  # A mistyped year. Every day up to it would take memory.
        raise CagError(f"{where}: runs from {_shown(times_s[0])} to {_shown(times_s[-1])}; check its years")
    if degrees.min() < PLAUSIBLE_C[0] or degrees.max() > PLAUSIBLE_C[1] or degrees.mean() > HOTTEST_MEAN_C:
        raise CagError(f"{where}: {degrees.min():g} to {degrees.max():g} are not plausible °C outdoors")
    means = totals(moment, degrees) / np.bincount(moment)
    if np.mean(np.abs(degrees - means[moment]) > 0.1) > 0.1:
        raise CagError(f"{where}: has several temperatures for the same times; keep those of one place")
    return Weather(times_s, means, typical=typical)


def _irradiance(
    times_s: Floats, ghi_w_m2: Floats, within_step: float, facts: dict[str, float], typical: bool
) -> Irradiance | None:
    """On the file's own step, if that is an hour or less. Each time lies at `within_step`, from 0 to 1."""
    known = ~np.isnan(times_s) & (ghi_w_m2 > -50) & (ghi_w_m2 < 2000)  # Others are codes for no reading.
    times_s, first = np.unique(times_s[known], return_index=True)
    if len(times_s) < 2 or (step_s := max(float(np.median(np.diff(times_s))), 60.0)) > 3600:
        return None
    stamps_s = np.arange(times_s[0], times_s[-1] + 1, step_s)
    ghi_w_m2 = np.interp(stamps_s, times_s, ghi_w_m2[known][first]).clip(0).round(1)
    before, after = times_s.searchsorted(stamps_s, "right") - 1, times_s.searchsorted(stamps_s)
    ghi_w_m2[times_s.take(after, mode="clip") - times_s[before] > 3 * step_s] = -1  # Too long to bridge.
    origin_s = float(times_s[0] - within_step * step_s + 3600 * facts.get("irradiance time offset h", 0))
    place = facts.get("latitude"), facts.get("longitude")
    return Irradiance(origin_s, step_s, tuple(ghi_w_m2.tolist()), *place, typical)


def _shown(time_s: float) -> str:
    return str(np.datetime64(int(time_s), "s"))[:-3].replace("T", " ")


def is_plain_temperature(header: str) -> bool:
    """Whether it names a temperature, and says nothing of what or where."""
    return bool(re.fullmatch(f"(({_PLAIN}) )*(({_TEMPERATURE}) ?)+(({_PLAIN}) ?)*", _spaced(header)))


def says_outdoors(header: str) -> bool:
    """Whether it names the air's temperature outdoors, and not a day's extreme."""
    words = _spaced(header)
    found = [bool(re.search(pattern, words)) for pattern in (rf"\b({_TEMPERATURE})\b", _OUTDOORS, _NOT_AIR)]
    return found == [True, True, False]


def _is_air(header: str) -> bool:
    return is_plain_temperature(header) or says_outdoors(header)


def scale_of(label: str, degrees: Floats, times_s: Floats) -> str | None:
    """One of `_SCALES`: as the label states it, or else as the numbers allow. None if they allow two."""
    for scale, word in _SCALES.items():
        if re.search(rf"(\b|\d)({word})\b", _spaced(label)):
            return scale
    if (median := np.median(degrees)) > HOTTEST_MEAN_C:
        return "K" if median > 180 else "°F"
    # A frosty winter in Fahrenheit has the numbers of a southern summer in Celsius.
    months = times_s.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    too_warm = median > 25 or (degrees[np.isin(months, (12, 1, 2))] > 25).any()
    warm_winter = too_warm and not np.isin(months, (5, 6, 7, 8, 9)).any()
    # Nor does a warm climate change by degrees from one day to the next.
    day = np.unique(times_s // DAY_S, return_inverse=True)[1]
    restless = np.abs(np.diff(np.bincount(day, degrees) / np.bincount(day))).sum() > 3.5 * max(day.max(), 7)
    return None if warm_winter or (restless and median > 15) or median > 30 or degrees.max() > 48 else "°C"


@lru_cache(maxsize=1)  # Calls in a loop name the same file, and parsing it can take longer than sampling.
def _read_table(text: str, where: str, zone: tzinfo) -> Weather:
    rows = _with_usual_headers(_split(text))
    if not (tables := _tables(rows)):
        raise CagError(f"{where}: holds no row of a time and a temperature in UTF-8; {FORM}")
    header = max(tables, key=lambda names: (any(map(_is_air, names)), len(tables[names])))
    facts, numbered, rows = _facts(rows), tables[header], list(tables[header].values())
    timed, form = _time_columns(header, rows[0])
    if not (columns := _temperature_columns(header, timed)):
        raise CagError(f"{where}: no one column is the air's mean temperature; call it temperature_c")
    for number, row in numbered.items():
        if any(row[len(header) :]) or any(_number(row[column]) is None for column in columns):
            raise CagError(f"{where}, row {number}: cannot read {','.join(row)[:60]!r}; {FORM}")
    degrees = np.array([[_number(row[column]) for row in rows] for column in columns], float).mean(axis=0)
    degrees[np.isin(degrees, (-999, -9999))] = np.nan  # Weather services' codes for no reading.
    zone = UTC if re.search("(?i)utc|gmt|mess_datum", header[timed[0]]) else zone
    if abs(offset_h := facts.get("time zone", facts.get("utc offset seconds", np.nan) / 3600)) < 24:
        zone = timezone(timedelta(hours=offset_h))  # One offset for the whole file, summer or winter.
    times_s = _parse_times((form.format(*[row[at] for at in timed], 0, 0) for row in rows), zone, where)
    if (known := ~np.isnan(degrees)).any():
        label = f"{header[columns[0]]} {rows[known.argmax()][columns[0]]}"
        if not (scale := scale_of(label, degrees[known], times_s[known])):
            raise CagError(f"{where}: may be Fahrenheit or Celsius; call it temperature_f or temperature_c")
        degrees = np.polyval(TO_CELSIUS[scale], degrees)
    # A typical year runs once from January to December, with each month from a year of its own.
    jumps, runs_on = np.abs(np.diff(times_s)) > YEAR_S / 2, np.diff(in_typical_year(times_s)) > -2 * DAY_S
    if typical := "typical" in facts or bool(jumps.sum() > 4 and runs_on[:-24].all()):
        times_s = _as_typical_year(times_s, zone, stamps_end="ghi before" in header)
    weather = _checked(times_s, degrees, where, typical)
    for halves, pattern in enumerate(_IRRADIANCE):
        for column in (at for at, name in enumerate(header) if re.fullmatch(pattern, _spaced(name))):
            ghi_w_m2 = np.array([_number(row[column]) for row in rows], float)
            return replace(weather, irradiance=_irradiance(times_s, ghi_w_m2, halves / 2, facts, typical))
    return weather


def _parse_times(times: Iterable[object], zone: tzinfo, where: str) -> Floats:
    """Unix times. Of a wall-clock time that comes twice in autumn, the second is an hour later."""
    texts = [str(moment).strip() for moment in times]
    if all(digits := list(map(_DIGITS.fullmatch, texts))):
        texts = ["{}-{}-{} {}:{}".format(*found.groups("00")) for found in digits if found]
    with suppress(ValueError):
        seconds = np.array(texts, np.float64)
        seconds[seconds > 1e12] /= 1000  # Milliseconds.
        if ((seconds > 1e8) & (seconds < 1e10)).all():  # 1973 to 2286. Smaller numbers count rows.
            return seconds
    days, day = np.unique([re.sub(f"T?{CLOCK}", "", x).strip(" ,_") for x in texts], return_inverse=True)
    days_s, *others = parse_days(days.tolist()).values()
    if others:
        raise CagError(f"{where}: {texts[0]!r} may have its day or its month first; write it like 2024-01-31")
    seen, found = set(), []
    for text, at in zip(texts, day, strict=True):
        clock_s, offset_s = parse_clock("".join(re.findall(CLOCK, text)))
        if np.isnan(wall_s := days_s[at] + clock_s):
            raise CagError(f"{where}: cannot read the time {text[:40]!r}; write it like 2024-01-31 18:00")
        local = (datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=wall_s)).replace(fold=wall_s in seen)
        found.append(local.timestamp() if np.isnan(offset_s) else wall_s - offset_s)
        seen.add(wall_s)
    return np.array(found)


def _split(text: str) -> list[Row]:
    """Into cells, by the separator of the middle row. A comma comes last, as it may be a decimal mark."""
    lines = unicodedata.normalize("NFKC", text).splitlines()
    filled = [line for line in lines if line.strip()] or [""]
    mark = next((mark for mark in "\t;|" if mark in filled[len(filled) // 2]), ",")
    return [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)]


def _with_usual_headers(rows: list[Row]) -> list[Row]:
    """EPW, TMY3 and Meteostat's bulk files with their facts named, and with the headers that they lack."""
    first, second = [*rows, [], []][:2]
    facts = ["latitude", "longitude", "time zone", "typical"]
    if first[:1] == ["LOCATION"] and len(first) > 8:  # EPW. Hour 1 ends at 01:00, in standard time.
        header = ["year", "month", "day", "hour", "temperature_c", "ghi before"]
        hours = [[*row[:4], row[6].replace("99.9", ""), row[13]] for row in rows[8:] if len(row) > 13]
        return [facts, [*first[6:9], "1"], *[[]] * 5, header, *hours]
    if second[:2] == ["Date (MM/DD/YYYY)", "Time (HH:MM)"] and len(first) > 5:  # TMY3. Times end the hour.
        header = ["ghi before" if name == "GHI (W/m^2)" else name for name in second]
        return [facts, [*first[4:6], first[3], "1"], header, *rows[2:]]
    if len(first) in (11, 13) and re.fullmatch(r"\d{4}-\d\d-\d\d", first[0]):  # Meteostat, by day or by hour.
        names = ["date", "temperature_c"] if len(first) == 11 else ["date (UTC)", "hour", "temperature_c"]
        return [[*names, *[""] * (len(first) - len(names))], *rows]
    return rows


def _tables(rows: list[Row]) -> dict[ColumnNames, dict[int, Row]]:
    """The tables in a file, by their headers. Each has its rows with a time or a year, by their numbers."""
    tables: dict[ColumnNames, dict[int, Row]] = {}
    header: ColumnNames = ()
    for number, row in ((n, row) for n, row in enumerate(rows, start=1) if any(row[1:])):
        if any(is_time(cell) or _YEAR.fullmatch(cell) for cell in row):
            header = header or tuple("time" if is_time(cell) else "value" * bool(cell) for cell in row)
            tables.setdefault(header, {})[number] = row + [""] * (len(header) - len(row))
        elif header and any(re.fullmatch(r"[(\[]?(°|deg) ?[CF][)\]]?", cell) for cell in row):  # Units.
            header = tuple(f"{x} {unit}".strip() for x, unit in zip(header, [*row, *header], strict=False))
        elif all(_number(cell) is None for cell in row if cell):
            header = tuple(row)
    return tables


def _time_columns(header: ColumnNames, row: Row) -> tuple[list[int], str]:
    """One column of times, or a date and an hour, or the parts of a date; and the format that joins them."""
    names, cells = [name.lower() for name in header], row[: len(header)]
    for at in (at for at, cell in enumerate(cells) if is_date(cell)):
        if any(map(is_clock, cells[at + 1 : at + 2])):
            return [at, at + 1], "{} {}"
        return ([at, at + 1], "{} {}:00") if names[at + 1 : at + 2] == ["hour"] else ([at], "{}")
    parts = [at for part in _DATE_PARTS for at, name in enumerate(names) if re.fullmatch(part, name)]
    # A station's number may come before a time that is a number too.
    numbers = [at for at, cell in enumerate(cells) if is_time(cell) or _DIGITS.fullmatch(cell)]
    return (parts, "{}-{}-{} {}:{:0>2}") if len(parts) >= 3 else (numbers[-1:] or [0], "{}")


def _temperature_columns(header: ColumnNames, timed: list[int]) -> list[int]:
    """The air's temperature, or the day's lowest and highest, whose mean stands for it. Or else none."""
    names = {at: _spaced(x) for at, x in enumerate(header) if at not in timed and x}
    if air := [at for at in names if _is_air(names[at])]:
        air = [at for at in air if re.fullmatch(r"temperature( 2m)?( mean)?( c)?", names[at])] or air
        return air[:1] if len({re.sub(" [cf]$", "", names[at]) for at in air}) == 1 else []
    extremes = [at for at in names if _is_air(re.sub("(min|max)(imum)?", " ", names[at]))]
    if sorted("max" in names[at] for at in extremes) == [False, True]:
        return extremes
    unnamed = [at for at in names if re.fullmatch(r"(value|state|deg(rees)?)? ?[cf]?", names[at])]
    return unnamed if len(unnamed) == 1 else []


def _facts(rows: list[Row]) -> dict[str, float]:
    """The numbers that a file states above its readings: under their names, or as "latitude: 52.5"."""
    pairs = [pair for names, cells in pairwise(rows[:9]) for pair in zip(names, cells, strict=False)]
    pairs += [pair for row in rows[:9] for pair in re.findall(r"^(.+?)[:,] *(.+?),*$", ",".join(row))]
    facts = [(_spaced(name).removesuffix(" decimal degrees"), _number(cell)) for name, cell in pairs]
    return {name: value for name, value in facts if value is not None and np.isfinite(value)}


def _as_typical_year(times_s: Floats, zone: tzinfo, stamps_end: bool) -> Floats:
    """Each row is moved by its date on the file's own clock. One that ends a day, at 24:00, belongs to it."""
    shift_s = (zone.utcoffset(None) or timedelta()).total_seconds() - stamps_end
    own_s = in_typical_year(times_s + shift_s)
    on_leap_day = in_typical_year(times_s + shift_s - DAY_S) == own_s
    return np.where(on_leap_day, np.nan, (own_s - shift_s) % YEAR_S)


def _spaced(header: str) -> str:
    return " ".join(words_of(header))


def _number(cell: str) -> float | None:
    """NaN for a word that means no reading, and None for other text."""
    without_thousands = re.sub(r"(?<=\d)[ ,.'](?=\d{3}[.,]\d)", "", cell)
    with suppress(ValueError):
        return float(without_thousands.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("°CcFf "))
    return np.nan if cell.lower() in NO_READING else None
