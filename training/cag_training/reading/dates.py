"""Timestamps as text, in any of their usual spellings."""

import re
from datetime import datetime

import numpy as np
import pandas as pd
from dateutil import parser

from cag_runtime.errors import CagError
from cag_training.reading.numbers import TEXT

_OFFSET = r"(?:[zZ]|[+-]\d\d(?::?\d\d)?)"
_CLOCK = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: *[aApP][mM])?(?: *(?:UTC|GMT))?(?: *{_OFFSET})?"
_NUMERIC = re.compile(r"(\d{1,4})([./-]) ?\d\d?\2 ?\d{1,4}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_VERBAL = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?\.?[ -]?{_MONTH}|{_MONTH} +\d\d?(?:st|nd|rd|th)?),?[ -]*\d{{2,4}}", re.IGNORECASE
)
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:T?\d{4}(?:\d\d)?Z?)")
_CLOCK_TO_ISO = (("^12(:.*[AP]M)", r"00\1"), ("^24", "00"), ("(UTC|GMT)$", "Z"), ("[AP]M|UTC|GMT", ""))
_FIRST_FIELD = {"dmy": "day", "mdy": "month", "ymd": "year"}


def is_clock(cell: str) -> bool:
    return bool(re.fullmatch(_CLOCK, cell))


def is_date(cell: str) -> bool:
    """Whether the cell looks like a date, with or without the time of day."""
    day = re.sub(f"T?{_CLOCK}", "", cell).strip(" ,_")
    return bool(_NUMERIC.fullmatch(day) or _VERBAL.fullmatch(day) or _COMPACT.fullmatch(cell))


def parse_dates(
    cells: "pd.Series[str]", order: str | None, where: str
) -> tuple[pd.DatetimeIndex, "pd.Series[str]"]:
    """Each cell's moment, taken as UTC if it has no offset and NaT if it is no date; and the cells in ISO."""
    cells = cells.str.strip()
    if cells.head(9).str.fullmatch(r"\d{12,14}", na=False).any():
        cells = cells.str.replace(r"^(\d{8})", r"\1T", regex=True)
    moments = _from_iso(cells)
    # pandas also takes "now" and "2024" for ISO.
    taken = moments.notna() & cells.str.contains(r"^\d{4}[-/.\d]\d", na=False).to_numpy(bool)
    rest = cells.notna().to_numpy() & ~np.asarray(taken)
    if not rest.any():
        return moments, cells
    odd = cells[rest].str.replace("\N{NARROW NO-BREAK SPACE}", " ")
    codes, days = pd.factorize(odd.str.replace(f"T?{_CLOCK}", "", regex=True).str.strip(" ,_"))
    iso_days = pd.Series(_parse_days(days.tolist(), order, f"{where}, row {odd.index[0]}"), dtype=TEXT)
    clocks = odd.str.replace(f"^.*?({_CLOCK}).*$", r"\1", regex=True).where(odd.str.contains(_CLOCK), "0:00")
    clocks = clocks.str.upper().str.replace(" ", "").str.replace(",", ".")
    hours = np.zeros(len(cells), "timedelta64[h]")
    hours[rest] = 12 * clocks.str.contains("PM").to_numpy(int) + 24 * clocks.str.startswith("24").to_numpy(
        int
    )
    for pattern, text in _CLOCK_TO_ISO:
        clocks = clocks.str.replace(pattern, text, regex=True)
    iso = cells.mask(rest, iso_days.iloc[codes].set_axis(odd.index) + clocks.radd(" "))
    return _from_iso(iso) + hours, iso


def offsets_of(iso: "pd.Series[str]") -> "pd.Series[bool]":
    """Which cells say how far from UTC they are."""
    return iso.str.contains(rf"[T ]\d[\d:.]* *{_OFFSET}$", na=False)


def _from_iso(cells: "pd.Series[str]") -> pd.DatetimeIndex:
    # In blocks, since pandas makes a Python string of every cell.
    blocks = (cells.iloc[at : at + 100_000] for at in range(0, len(cells), 100_000))
    return pd.DatetimeIndex(
        pd.concat(pd.to_datetime(block, format="ISO8601", utc=True, errors="coerce") for block in blocks)
    )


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
