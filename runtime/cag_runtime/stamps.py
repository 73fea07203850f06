"""Dates and times of day as files spell them, for meter data and for weather alike."""

import re
from contextlib import suppress
from datetime import date

import numpy as np

from cag_runtime.times import DAY_S

_SPACE = "[ \N{NARROW NO-BREAK SPACE}]"
OFFSET = r"(?:[zZ]|[+-][01]\d(?::?\d\d)?)"
CLOCK = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_SPACE}*[aApP][mM])?(?: *(?:UTC|GMT))?(?: *{OFFSET})?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_NUMERIC = re.compile(r"(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{1,4})")
_VERBAL = re.compile(rf"(?:[a-z]+,? )?(?:(\d\d?)\.?[ -]?{_MONTH}|{_MONTH} +(\d\d?)[a-z]*),?[ -]*(\d{{2,4}})")
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\dT?\d{4}(?:\d\d)?Z?")


def is_clock(cell: str) -> bool:
    return bool(re.fullmatch(CLOCK, cell))


def is_date(cell: str) -> bool:
    """Whether the cell looks like a date, with or without the time of day."""
    day = re.sub(f"T?{CLOCK}", "", cell).strip(" ,_")
    return bool(_NUMERIC.fullmatch(day) or _VERBAL.fullmatch(day.lower()) or _COMPACT.fullmatch(cell))


def is_time(cell: str) -> bool:
    """A date, a time of day or Unix time."""
    return is_date(cell) or is_clock(cell) or bool(re.fullmatch(r"\d{9,}(\.\d*)?", cell))


def parse_clock(text: str) -> tuple[float, float]:
    """The seconds since midnight, and those by which it says that it is ahead of UTC; NaN if it does not."""
    text = text.upper().replace(",", ".")
    parts = re.match(r"(\d+):(\d\d)(?::([\d.]+))?", text)
    hours, minutes, seconds = map(float, parts.groups("0")) if parts else (0, 0, 0)
    if "AM" in text or "PM" in text:
        hours = hours % 12 + 12 * ("PM" in text)
    offset_s = 0 if re.search("Z|UTC|GMT", text) else np.nan
    if offset := re.search(r"([+-])(\d\d):?(\d\d)?$", text):
        offset_s = int(f"{offset[1]}{int(offset[2]) * 3600 + int(offset[3] or 0) * 60}")
    return hours * 3600 + minutes * 60 + seconds if hours <= 24 and minutes < 60 else np.nan, offset_s


def parse_days(texts: list[str], order: str | None = None) -> dict[str, tuple[float, ...]]:
    """The seconds from 1970 to each day, or NaN, under each order of day, month and year that fits them best.

    Only all the days together can show the order. If several are returned, they leave it open.
    """
    orders = [order] if order else ["dmy", "mdy", "ymd"]
    readings = {tuple(_parse_day(text, each, bool(order)) for text in texts): each for each in orders}
    fewest = min(reading.count(np.nan) for reading in readings)
    fitting = sorted((each for each in readings if each.count(np.nan) == fewest), key=_longest_jump_s)
    # 1 and 2 June follow each other, while 6 January and 6 February do not.
    if len(fitting) > 1 and _longest_jump_s(fitting[0]) == DAY_S < _longest_jump_s(fitting[1]):
        del fitting[1:]
    return {readings[reading]: reading for reading in fitting}


def _parse_day(text: str, order: str, stated: bool) -> float:
    if verbal := _VERBAL.fullmatch(text.lower()):
        month = _MONTHS.index(verbal[2] or verbal[3]) + 1
        fields = {"d": verbal[1] or verbal[4], "m": str(month), "y": verbal[5]}
    elif not (numeric := _NUMERIC.fullmatch(text)):
        return np.nan
    elif len(numeric[1]) < 4 and not stated and order + numeric[2] in ("mdy.", "ymd.", "ymd/"):
        return np.nan  # Nobody writes these unasked.
    else:
        fields = dict(zip("ymd" if len(numeric[1]) == 4 else order, numeric.group(1, 3, 4), strict=True))
    year = int(fields["y"])
    year += 0 if len(fields["y"]) > 2 else 1900 if year >= 69 else 2000  # As POSIX reads two digits.
    with suppress(ValueError):
        return (date(year, int(fields["m"]), int(fields["d"])) - date(1970, 1, 1)).total_seconds()
    return np.nan


def _longest_jump_s(days_s: tuple[float, ...]) -> float:
    return float(np.nanmax(np.diff(np.unique(days_s)), initial=0))
