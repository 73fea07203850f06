"""Outdoor temperatures that a user gives: reading them, and checking that they are degrees Celsius."""

import csv
import os
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from cag_runtime.arrays import Floats, totals
from cag_runtime.errors import CagError
from cag_runtime.times import parse_zone

PLAUSIBLE_C = (-70, 60)  # The coldest and the hottest that towns have seen.
HOTTEST_MEAN_C = 42  # No month anywhere is hotter, but a mild one in Fahrenheit is.
UNIX_RANGE_S = (1e8, 1e10)  # 1973 to 2286. Smaller numbers count rows or days.
SEPARATORS = "\t;|,"  # The comma comes last, since it is also a decimal mark.
NO_READING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "unavailable")
_FORM = "give a CSV file of time,temperature_c, with rows like 2024-01-31 18:00,4.5"
_STAMP = re.compile(
    r"(\d{1,4})([./-])(\d\d?)\2(\d{1,4})(?:[T, ]+(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?))?\s*([AP]M)?\s*(.*)"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED_MONTH = re.compile(
    rf"\b(?:(\d\d?)[ -])?({'|'.join(_MONTHS)})[a-z]*[ -](?(1)|(\d\d?),? )(\d{{4}}|\d\d)\b", re.I
)
_OTHER_SCALE = re.compile(r"fahrenheit|kelvin|(?<![a-z])(deg)?[fk](?![a-z])")


@dataclass(frozen=True, eq=False)
class Weather:
    times_s: Floats  # (readings,) rising Unix times, at any steps and with any gaps.
    temperature_c: Floats  # (readings,) finite.


WeatherSource: TypeAlias = str | os.PathLike[str] | tuple[ArrayLike, ArrayLike] | Weather


def read_weather(source: WeatherSource, zone: str | ZoneInfo) -> Weather:
    """The weather in a CSV file of `time,temperature_c`, or in a pair of times and degrees.

    Times are dates, text or Unix seconds. Those without an offset are on the wall clock of `zone`.
    Empty readings are left out.
    """
    zone = parse_zone(zone) if isinstance(zone, str) else zone
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:  # Only a header, with its degree sign, can be anything but ASCII.
            text = path.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise CagError(f"{path}: {error.strerror}; {_FORM}") from None
        return _parsed(text, path, zone)
    try:
        pair = (source.times_s, source.temperature_c) if isinstance(source, Weather) else source
        moments, values = map(np.asarray, pair)
        values = values.astype(np.float64)
    except (TypeError, ValueError):
        raise CagError("the weather must be a file, or a pair of times and degrees Celsius") from None
    if moments.ndim != 1 or moments.shape != values.shape:
        raise CagError(
            f"the weather has {moments.size} times and {values.size} degrees; give as many of each"
        )
    return _checked(_seconds(moments, zone, "the weather"), values, "the weather")


@lru_cache(maxsize=1)  # Calls in a loop name the same file, and parsing it can take longer than sampling.
def _parsed(text: str, path: Path, zone: ZoneInfo) -> Weather:
    times, degrees = _columns(text, path)
    return _checked(_seconds(times, zone, str(path)), np.array(degrees), str(path))


def _checked(times_s: Floats, degrees: Floats, where: str) -> Weather:
    known = ~np.isnan(degrees)
    times_s, degrees = times_s[known], degrees[known]
    moments, moment = np.unique(times_s, return_inverse=True)
    if len(moments) < 2:
        raise CagError(f"{where}: holds fewer than two temperatures; {_FORM}")
    if degrees.min() < PLAUSIBLE_C[0] or degrees.max() > PLAUSIBLE_C[1] or degrees.mean() > HOTTEST_MEAN_C:
        raise CagError(
            f"{where}: temperatures from {degrees.min():g} to {degrees.max():g} are not plausible degrees "
            "Celsius outdoors; convert Fahrenheit or kelvins, and leave missing readings empty"
        )
    means = totals(moment, degrees) / np.bincount(moment)
    if np.mean(np.abs(degrees - means[moment]) > 0.1) > 0.1:
        raise CagError(f"{where}: has several temperatures for the same times; keep those of one place")
    return Weather(moments, means)


def _columns(text: str, path: Path) -> tuple[list[str], list[float]]:
    """The file's times, still as text, and its degrees."""
    lines = _NAMED_MONTH.sub(_numeric_date, unicodedata.normalize("NFKC", text)).splitlines()
    try:
        tables = (list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS)
        rows, first = next((rows, first) for rows in tables if (first := _first_reading(rows)) is not None)
    except (csv.Error, StopIteration):
        raise CagError(f"{path}: holds no row of a time and a temperature in UTF-8; {_FORM}") from None
    rows = [[cell.strip() for cell in row] for row in rows]
    at = next(at for at, cell in enumerate(rows[first]) if _is_time(cell))
    clock = at + 1 < len(rows[first]) and bool(re.match(r"\d\d?:\d\d", rows[first][at + 1]))
    timed = range(at, at + 1 + clock)
    header = next((row for row in reversed(rows[:first]) if len(list(filter(None, row))) > 1), [])
    column = _temperature_column(header, rows[first], timed, path)
    in_utc = at < len(header) and bool(re.search("utc|gmt", header[at], re.IGNORECASE))
    times, degrees, width = [], [], len(header or rows[first])
    for number, row in enumerate(rows[first:], start=first + 1):
        if row == header or len(row) <= column or row[column].lower() in NO_READING:
            continue
        time, value = " ".join(row[timed.start : timed.stop]), _number(row[column])
        if time.isalpha():  # A row of totals.
            continue
        if value is None or not _is_time(time) or any(row[width:]):
            raise CagError(f"{path}, row {number}: cannot read {','.join(row)[:60]!r}; {_FORM}")
        times.append(f"{time}Z" if in_utc and (stamp := _STAMP.fullmatch(time)) and not stamp[8] else time)
        degrees.append(value)
    return times, degrees


def _numeric_date(date: re.Match[str]) -> str:
    """For "31-Jan-24" and "January 31, 2024"."""
    return f"{date[1] or date[3]}.{_MONTHS.index(date[2].lower()) + 1}.{date[4]}"


def _first_reading(rows: list[list[str]]) -> int | None:
    """The first row with a time and a number in it, below any titles and headers."""
    for at, row in enumerate(rows[:1000]):
        times = [_is_time(cell.strip()) for cell in row]
        if any(times) and any(
            _number(cell) is not None for cell, time in zip(row, times, strict=True) if not time
        ):
            return at
    return None


def _temperature_column(header: list[str], row: list[str], timed: range, path: Path) -> int:
    """The only column beside the time, or else the one that is called a temperature."""
    names = {at: name.lower() for at, name in enumerate(header or row) if name and at not in timed}
    found = list(names) if len(names) == 1 else [at for at, name in names.items() if "temp" in name]
    found = [at for at in found if names[at] in ("temperature_c", "temperature")] or found
    if len(found) != 1 or re.search("dew|humid|wind|rain|pressure", names[found[0]]):
        raise CagError(f"{path}: no one column is the temperature; call it temperature_c")
    if _OTHER_SCALE.search(names[found[0]]):
        raise CagError(f"{path}: {names[found[0]]!r} is not in degrees Celsius; convert it to temperature_c")
    return found[0]


def _number(cell: str) -> float | None:
    with suppress(ValueError):
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("°Cc "))
    return None


def _is_time(cell: str) -> bool:
    return bool(_STAMP.fullmatch(cell.upper()) or re.fullmatch(r"\d{9,13}(\.\d+)?", cell))


def _seconds(times: Any, zone: ZoneInfo, where: str) -> Floats:
    """Unix times. Of a wall-clock time that comes twice in autumn, the second is an hour later."""
    moments = np.asarray(times)
    if moments.dtype.kind != "M":
        with suppress(TypeError, ValueError):
            seconds = moments.astype(np.float64)
            seconds[seconds > 100 * UNIX_RANGE_S[1]] /= 1000  # Milliseconds.
            if ((seconds > UNIX_RANGE_S[0]) & (seconds < UNIX_RANGE_S[1])).all():
                return seconds
    texts = [str(moment).strip().upper() for moment in moments]
    day_first, seen, found = _is_day_first(texts, where), set(), []
    for text in texts:
        try:
            moment = _moment(text, day_first)
            found.append(
                (
                    moment if moment.tzinfo else moment.replace(tzinfo=zone, fold=int(moment in seen))
                ).timestamp()
            )
        except (ValueError, OverflowError):
            raise CagError(
                f"{where}: cannot read the time {text[:40]!r}; write it like 2024-01-31 18:00"
            ) from None
        seen.add(moment)
    return np.array(found)


def _is_day_first(texts: list[str], where: str) -> bool:
    """For dates that end with their year, as all of them together show it."""
    stamps = [stamp for stamp in map(_STAMP.fullmatch, texts) if stamp and len(stamp[1]) < 3]
    if not stamps or any(stamp[2] == "." or int(stamp[1]) > 12 for stamp in stamps):
        return True
    if any(int(stamp[3]) > 12 for stamp in stamps):
        return False
    raise CagError(
        f"{where}: {stamps[0][0]!r} may have its day or its month first; write dates like 2024-01-31"
    )


def _moment(text: str, day_first: bool) -> datetime:
    stamp = _STAMP.fullmatch(text)
    if not stamp:
        raise ValueError(text)
    first, _, second, third, hour, rest, half, offset = stamp.groups("")
    year, month, day = (
        (first, second, third)
        if len(first) > 2
        else (third, *((second, first) if day_first else (first, second)))
    )
    hours = int(hour or 0) % 12 + 12 * (half == "PM") if half else int(hour or 0)
    if len(year) not in (2, 4) or hours > 24:
        raise ValueError(text)
    offset = re.sub("^(UTC|GMT)", "", offset) or ("Z" if offset else "")
    iso = f"{year.rjust(3, '0').rjust(4, '2')}-{month:0>2}-{day:0>2}T00:{rest or '00'}{offset}"
    return datetime.fromisoformat(iso) + timedelta(hours=hours)
