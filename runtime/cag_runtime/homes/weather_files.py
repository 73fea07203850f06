"""Weather files: which rows are readings, which column is the air's temperature, and on which scale.

A file is a table under any title rows. Formats that lack a header, or that state their place and their zone
above it, are first rewritten as such a table.
"""

import csv
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_runtime.homes.weather_times import YEAR_S, in_typical_year, is_time, parse_times
from cag_runtime.times import DAY_S

FORM = "give a CSV file of time,temperature_c, with rows like 2024-01-31 18:00,4.5"
PLAUSIBLE_C = (-70, 42, 60)  # The coldest that a town has seen, its hottest month, and its hottest hour.
NO_READING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "unavailable")

# These match the words of a header, in lower case and joined by spaces.
_TEMPERATURE = re.compile(r"\b(\w*temp([eé]ratur[ea]?)?[cfk]?|t|t2m|tavg|tmean|tmk|tt|dry ?bulb)\b")
_NOT_AIR = re.compile(
    r"dew|apparent|feel|chill|wet|soil|ground|surface|skin|sea\b|water|tank|pool|flow|coil|unit|"
    r"indoor|inside|room|max|min|source|flag|uncert|quality|attribute"
)
_SCALES = {"°F": "(deg|temp)?f|fahrenheit", "K": "(temp)?k|kelvin", "°C": "(deg|temp)?c|celsius"}
_TIME_PARTS = ("year|yyyy", "month|mo|mm", "day|dy|dd", "hour|hr|hh", "minute")
# Where a row's time lies in the step of its irradiance: at the start, in the middle or at the end.
_IRRADIANCE = {
    r"ghi|ghi w ?m2|solar ?radiation": "start",
    r"shortwave radiation instant( w m2)?|g h": "middle",  # Open-Meteo's and PVGIS's momentary values.
    r"shortwave radiation( w m2)?|ghi before": "end",
}

Row = list[str]


@dataclass(frozen=True)
class Readings:
    """A value for each row of a file, in its order. NaN is no reading, or no time."""

    times_s: Floats
    temperature_c: Floats
    ghi_w_m2: Floats | None = None
    stamp_within_step: float = 0  # From 0, if a row's time begins the step of its irradiance, to 1.
    place: tuple[float | None, float | None] = (None, None)  # Latitude and longitude.
    typical: bool = False


def is_air_temperature(header: str) -> bool:
    words = _words(header)
    return bool(_TEMPERATURE.search(words)) and not _NOT_AIR.search(words)


def scale_of(label: str, degrees: Floats, times_s: Floats) -> str | None:
    """ "°C", "°F" or "K": as the label states it, or else as the numbers allow. None if they allow two."""
    for scale, word in _SCALES.items():
        if re.search(rf"(\b|\d)({word})\b", _words(label)):
            return scale
    if (median := np.median(degrees)) > PLAUSIBLE_C[1]:
        return "K" if median > 180 else "°F"
    # A frosty winter in Fahrenheit has the numbers of a southern summer in Celsius.
    months = times_s.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12 + 1
    warm_winter = (degrees[np.isin(months, (12, 1, 2))] > 25).any() and not np.isin(months, (6, 7, 8)).any()
    return None if warm_winter or median > 30 or degrees.max() > 48 else "°C"


def to_celsius(degrees: Floats, scale: str) -> Floats:
    return {"°C": degrees, "°F": (degrees - 32) / 1.8, "K": degrees - 273.15}[scale]


def read_table(text: str, where: str, zone: tzinfo) -> Readings:
    rows = _as_plain_table(_split(text, where))
    header, numbered, titles = _longest_block(rows, where)
    timed = _time_columns(header, next(iter(numbered.values())))
    columns = _temperature_columns(header, timed)
    if not columns:
        raise CagError(f"{where}: no one column is the air's mean temperature; call it temperature_c")

    def numbers(column: int) -> Floats:
        values = [_number(row[column]) if column < len(row) else np.nan for row in numbered.values()]
        for (number, row), value in zip(numbered.items(), values, strict=True):
            if value is None or any(row[len(header) :]) or not _is_reading(row, header):
                raise CagError(f"{where}, row {number}: cannot read {','.join(row)[:60]!r}; {FORM}")
        return np.array(values)

    degrees = np.mean([numbers(column) for column in columns], axis=0)
    degrees[np.isin(degrees, (-999, -9999))] = np.nan  # Weather services' codes for no reading.
    facts = _facts(titles)
    zone = _stated_zone(facts, header[timed[0]]) or zone
    times_s = parse_times([_time_text(row, timed) for row in numbered.values()], zone, where)
    if (known := ~np.isnan(degrees)).any():
        label = f"{header[columns[0]]} {list(numbered.values())[known.argmax()][columns[0]]}"
        if not (scale := scale_of(label, degrees[known], times_s[known])):
            raise CagError(
                f"{where}: temperatures of up to {degrees[known].max():g} may be Fahrenheit or Celsius; "
                "call their column temperature_f or temperature_c"
            )
        degrees = to_celsius(degrees, scale)
    if typical := "typical" in facts or _mixes_years(times_s):
        times_s = _as_typical_year(times_s, zone, "ghi before" in header)
    place = facts.get("latitude"), facts.get("longitude")
    for pattern, stamp in _IRRADIANCE.items():
        for column in (at for at, name in enumerate(header) if re.fullmatch(pattern, _words(name))):
            within = {"start": 0, "middle": 0.5, "end": 1}[stamp] - facts.get("irradiance time offset h", 0)
            return Readings(times_s, degrees, numbers(column), within, place, typical)
    return Readings(times_s, degrees, typical=typical)


def _split(text: str, where: str) -> list[Row]:
    """Into cells, by the first separator that gives a row in the middle several."""
    lines = unicodedata.normalize("NFKC", text).splitlines()
    filled = [line for line in lines if line.strip()] or [""]
    mark = next((mark for mark in "\t;|" if mark in filled[len(filled) // 2]), ",")
    try:
        return [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)]
    except csv.Error:
        raise CagError(f"{where}: is no table in UTF-8; {FORM}") from None


def _as_plain_table(rows: list[Row]) -> list[Row]:
    """EPW, TMY3 and Meteostat's bulk files with their facts named, and with the headers that they lack."""
    first, second = [*rows, [], []][:2]
    facts = ["latitude", "longitude", "time zone", "typical"]
    if first[:1] == ["LOCATION"] and len(first) > 8:  # EPW. Hour 1 ends at 01:00, in standard time.
        header = ["year", "month", "day", "hour", "", "", "temperature_c", *[""] * 6, "ghi before"]
        hours = [[*row[:6], row[6].replace("99.9", ""), *row[7:14]] for row in rows[8:] if len(row) > 13]
        return [facts, [*first[6:9], "1"], *[[]] * 5, header, *hours]
    if second[:2] == ["Date (MM/DD/YYYY)", "Time (HH:MM)"] and len(first) > 5:  # TMY3. Times end the hour.
        header = ["ghi before" if name == "GHI (W/m^2)" else name for name in second]
        return [facts, [*first[4:6], first[3], "1"], header, *rows[2:]]
    if len(first) in (11, 13) and re.fullmatch(r"\d{4}-\d\d-\d\d", first[0]):  # Meteostat, by day or by hour.
        names = ["date", "temperature_c"] if len(first) == 11 else ["date (UTC)", "hour", "temperature_c"]
        return [[*names, *[""] * (len(first) - len(names))], *rows]
    return rows


def _longest_block(rows: list[Row], where: str) -> tuple[Row, dict[int, Row], list[Row]]:
    """Of the tables that follow one another, the longest with a temperature.

    Returns its header, its rows by their numbers, and the file's title rows.
    """
    blocks: dict[tuple[str, ...], dict[int, Row]] = {}
    header: Row = []
    for number, row in enumerate(rows, start=1):
        filled = list(filter(None, row))
        if _is_reading(row, header) or (tuple(header) in blocks and row and row[0][:1].isdigit()):
            header = header or [""] * len(row)
            blocks.setdefault(tuple(header), {})[number] = row
        elif header and any(re.fullmatch(r"[(\[]?(°|deg) ?[CF][)\]]?", cell) for cell in row):  # Units.
            header = [f"{name} {unit}".strip() for name, unit in zip(header, row + header, strict=False)]
        elif len(filled) > 1 and all(_number(cell) is None for cell in filled):
            header = row
    if not blocks:
        raise CagError(f"{where}: holds no row of a time and a temperature in UTF-8; {FORM}")
    best = max(blocks, key=lambda names: (any(map(is_air_temperature, names)), len(blocks[names])))
    return list(best), blocks[best], rows[: min(min(block) for block in blocks.values()) - 1]


def _is_reading(row: Row, header: Row) -> bool:
    """A time and a number; or under a header, a time and anything."""
    if (parts := _part_columns(header)) and len(row) > max(parts):
        return all(row[at].isdigit() for at in parts)
    at = next((at for at, cell in enumerate(row) if is_time(cell)), None)
    others = (cell for column, cell in enumerate(row) if column != at and cell)
    return at is not None and (len(row) >= len(header) > 0 or any(_number(x) is not None for x in others))


def _part_columns(header: Row) -> list[int]:
    """The columns of the year, month and day, and of the hour and minute if there are any."""
    parts = []
    for part in _TIME_PARTS:
        if not (found := [at for at, name in enumerate(header) if name.lower() in part.split("|")]):
            break
        parts.append(found[0])
    return parts if len(parts) >= 3 else []


def _time_columns(header: Row, row: Row) -> list[int]:
    """One column of dates and times, or a date and an hour, or the parts of a date."""
    times = [at for at, cell in enumerate(row[: len(header)]) if is_time(cell)]
    dates = [at for at in times if not row[at].isdigit()] or times[-1:]  # A station's number is no time.
    if not dates:
        return _part_columns(header) or [0]
    at = dates[0]
    after = at + 1 < min(len(row), len(header))
    has_hour = after and (re.match(r"\d\d?:\d\d", row[at + 1]) or header[at + 1].lower() == "hour")
    return [at, at + 1] if has_hour else [at]


def _time_text(row: Row, timed: list[int]) -> str:
    cells = [row[at] if at < len(row) else "" for at in timed]
    if len(cells) > 2:
        year, month, day, hour, minute = [*cells, "0", "0"][:5]
        return f"{year}-{month}-{day} {hour}:{minute:0>2}"
    return " ".join(cells) + (":00" if len(cells) == 2 and cells[1].isdigit() else "")


def _temperature_columns(header: Row, timed: list[int]) -> list[int]:
    """The air's temperature, or the day's lowest and highest, whose mean stands for it. Or else none."""
    names = {
        at: _words(name) for at, name in enumerate(header) if at not in timed and (name or not any(header))
    }
    air = [at for at in names if is_air_temperature(header[at])]
    standard = [at for at in air if re.match(r"temperature( 2m)?( mean)?( c)?$", names[at])]
    if len(air) > 1 and len({re.sub(r" [cf]$", "", names[at]) for at in air}) == 1:  # On both scales.
        return air[:1]
    if air:
        return (standard or air) if len(standard or air) == 1 else []
    extremes = [
        [at for at, name in names.items() if word in name and is_air_temperature(name.replace(word, " "))]
        for word in ("min", "max")
    ]
    if all(len(found) == 1 for found in extremes):
        return [found[0] for found in extremes]
    unnamed = [at for at, name in names.items() if re.fullmatch(r"(value|state|deg(rees)?)? ?[cf]?", name)]
    return unnamed if len(unnamed) == 1 else []


def _facts(titles: list[Row]) -> dict[str, float]:
    """The numbers that title rows name: as "latitude: 52.5", as two cells, or as a row under another."""
    pairs = []
    for row, below in zip(titles, [*titles[1:], []], strict=False):
        pairs += [*zip(row, below, strict=False), re.split(r"[:,]", ",".join(filter(None, row)), maxsplit=1)]
    facts = {}
    for pair in pairs:
        if len(pair) == 2 and (value := _number(pair[1].strip())) is not None and np.isfinite(value):
            facts[_words(pair[0]).removesuffix(" decimal degrees")] = value
    return facts


def _stated_zone(facts: dict[str, float], time_header: str) -> tzinfo | None:
    offset_h = facts.get("time zone", facts.get("utc offset seconds", np.nan) / 3600)
    if abs(offset_h) < 24:  # One offset for the whole file, summer or winter.
        return timezone(timedelta(hours=offset_h))
    return UTC if re.search("utc|gmt|mess_datum", time_header, re.IGNORECASE) else None


def _mixes_years(times_s: Floats) -> bool:
    """A typical year runs from January to December, with each month from a year of its own."""
    jumps = np.abs(np.diff(times_s)) > YEAR_S / 2
    return np.count_nonzero(jumps) > 4 and bool(np.mean(np.diff(in_typical_year(times_s)) > 0) > 0.99)


def _as_typical_year(times_s: Floats, zone: tzinfo, stamps_end: bool) -> Floats:
    """Each row is moved by its date on the file's own clock. One that ends a day, at 24:00, belongs to it."""
    offset = zone.utcoffset(None)  # None for a zone with daylight saving.
    shift_s = (offset.total_seconds() if offset else 0) - stamps_end
    own_s = in_typical_year(times_s + shift_s)
    on_leap_day = in_typical_year(times_s + shift_s - DAY_S) == own_s
    return np.where(on_leap_day, np.nan, (own_s - shift_s) % YEAR_S)


def _words(header: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).lower()))


def _number(cell: str) -> float | None:
    """NaN for a word that means no reading, and None for other text."""
    if cell.lower() in NO_READING:
        return np.nan
    with suppress(ValueError):
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("°CcFf "))
    return None
