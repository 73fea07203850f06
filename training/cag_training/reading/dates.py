"""Timestamps as text, in any of their usual spellings."""

import re
from datetime import datetime

import numpy as np
import pandas as pd
from dateutil import parser

from cag_runtime.errors import CagError
from cag_training.reading.numbers import TEXT

BLOCK_ROWS = 100_000  # Parsing makes several copies of the text.

_SPACE = "[ \N{NARROW NO-BREAK SPACE}]"
_OFFSET = r"(?:[zZ]|[+-]\d\d(?::?\d\d)?)"
_CLOCK = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_SPACE}*[aApP][mM])?(?: *(?:UTC|GMT))?(?: *{_OFFSET})?"
_NUMERIC = re.compile(r"(\d{1,4})([./-]) ?\d\d?\2 ?\d{1,4}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_VERBAL = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?\.?[ -]?{_MONTH}|{_MONTH} +\d\d?(?:st|nd|rd|th)?),?[ -]*\d{{2,4}}", re.IGNORECASE
)
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:T?\d{4}(?:\d\d)?Z?)")
_CLOCK_TO_ISO = (
    (_SPACE, ""),
    (",", "."),
    ("^12(:.*[AP]M)", r"00\1"),
    ("^24", "00"),
    ("(UTC|GMT)$", "Z"),
    ("[AP]M|UTC|GMT", ""),
)
_FIRST_FIELD = {"dmy": "day", "mdy": "month", "ymd": "year"}


def is_clock(cell: str) -> bool:
    return bool(re.fullmatch(_CLOCK, cell))


def is_date(cell: str) -> bool:
    """Whether the cell looks like a date, with or without the time of day."""
    day = re.sub(f"T?{_CLOCK}", "", cell).strip(" ,_")
    return bool(_NUMERIC.fullmatch(day) or _VERBAL.fullmatch(day) or _COMPACT.fullmatch(cell))


def parse_dates(cells: "pd.Series[str]", order: str | None, where: str) -> pd.DataFrame:
    """Each cell's `moment`, NaT if it is no date; and whether an offset `placed` it, or it counts as UTC."""
    blocks = [cells.iloc[at : at + BLOCK_ROWS] for at in range(0, len(cells), BLOCK_ROWS)]
    parts = [_from_iso(block.str.strip()) for block in blocks]
    others = [block[part["moment"].isna()].dropna() for block, part in zip(blocks, parts, strict=True)]
    if others := [block for block in others if len(block)]:
        # Only all the days together can show in which order they are written.
        days = list(dict.fromkeys(day for block in others for day in _days_of(block).unique()))
        iso_days = dict(
            zip(days, _parse_days(days, order, f"{where}, row {others[0].index[0]}"), strict=True)
        )
        parts = [part.dropna() for part in parts] + [_from_other(block, iso_days) for block in others]
    dates = pd.concat([part for part in parts if len(part)] or parts).reindex(cells.index)
    return dates.assign(placed=dates["placed"].eq(True))


def offset_s(cell: str) -> int:
    """How far ahead of UTC a timestamp says that it is."""
    found = re.search(r":\d\d[^+-]*([+-])(\d\d):?(\d\d)?", cell)
    return int(f"{found[1]}{int(found[2]) * 3600 + int(found[3] or 0) * 60}") if found else 0


def _from_iso(cells: "pd.Series[str]") -> pd.DataFrame:
    cells = cells.where(cells.str.contains(r"^\d{4}[-/.\d]\d", na=False))  # pandas would also take "now".
    if cells.head(9).str.fullmatch(r"\d{12,14}", na=False).any():
        cells = cells.str.replace(r"^(\d{8})", r"\1T", regex=True)
    moments = (
        pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce").dt.round("ms").dt.as_unit("ms")
    )
    placed = cells.str.contains(rf"[T ]\d[\d:.]* *{_OFFSET}$", na=False).astype(bool)
    return pd.DataFrame({"moment": moments, "placed": placed})


def _from_other(cells: "pd.Series[str]", iso_days: dict[str, str | None]) -> pd.DataFrame:
    """Rewrite the cells in ISO, which pandas reads much faster than any other form."""
    clocks = cells.str.replace(f"^.*?({_CLOCK}).*$", r"\1", regex=True).where(
        cells.str.contains(_CLOCK), "0:00"
    )
    clocks = clocks.str.upper()
    hours = clocks.str.contains("PM").astype(int) * 12 + clocks.str.startswith("24").astype(int) * 24
    for pattern, text in _CLOCK_TO_ISO:
        clocks = clocks.str.replace(pattern, text, regex=True)
    codes, days = pd.factorize(_days_of(cells))
    iso = pd.Series([iso_days[day] for day in days], dtype=TEXT).iloc[codes].set_axis(cells.index)
    dates = _from_iso(iso + clocks.radd(" "))
    dates["moment"] += hours.to_numpy().astype("timedelta64[h]")
    return dates


def _days_of(cells: "pd.Series[str]") -> "pd.Series[str]":
    return cells.str.replace(f"T?{_CLOCK}", "", regex=True).str.strip(" ,_")


def _parse_days(days: list[str], order: str | None, where: str) -> list[str | None]:
    """Days in ISO, read in the one order of day, month and year that fits them all."""
    orders = [order] if order else ["dmy", "mdy", "ymd"]
    readings = {tuple(_parse_day(day, each, stated=bool(order)) for day in days): each for each in orders}
    fewest = min(reading.count(None) for reading in readings)
    fitting = sorted((reading for reading in readings if reading.count(None) == fewest), key=_longest_jump)
    # 1 and 2 June follow each other, while 6 January and 6 February do not.
    if len(fitting) > 1 and not _longest_jump(fitting[0]) == 1 < _longest_jump(fitting[1]):
        day = next(day for day, *both in zip(days, *fitting, strict=True) if len(set(both)) > 1)
        choices = " or ".join(f"--date-order {readings[reading]}" for reading in fitting)
        raise CagError(f"{where}: the date {day!r} can be read in more than one order; give {choices}")
    return [day.date().isoformat() if day else None for day in fitting[0]]


def _parse_day(text: str, order: str, stated: bool) -> datetime | None:
    numeric = _NUMERIC.fullmatch(text)
    if not (numeric or _VERBAL.fullmatch(text)):
        return None
    if not numeric:
        order = "dmy"
    elif len(numeric[1]) == 4:
        order = "ymd"
    elif not stated and (order, numeric[2]) in {("mdy", "."), ("ymd", "."), ("ymd", "/")}:
        return None  # Nobody writes these unasked.
    try:
        day = parser.parse(text, dayfirst=order == "dmy", yearfirst=order == "ymd")
    except (ValueError, OverflowError):
        return None
    # dateutil takes the order as a hint, and swaps fields that do not fit it.
    return day if not numeric or getattr(day, _FIRST_FIELD[order]) % 100 == int(numeric[1]) % 100 else None


def _longest_jump(days: tuple[datetime | None, ...]) -> int:
    return int(np.diff(sorted(day.toordinal() for day in days if day)).max(initial=0))
