"""Dates and times as weather files spell them, without pandas, which the runtime does not have."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_runtime.times import DAY_S

YEAR_S = 365 * DAY_S
_STAMP = re.compile(
    r"(\d{1,4})([./-])(\d\d?)\2(\d{1,4})(?:[T, ]+(\d\d?):(\d\d(?::\d\d(?:\.\d+)?)?))?\s*([AP]M)?\s*(.*)"
)
# 2024013118 and 20240131:1800. As Unix times they would lie in 2030 or later.
_DIGITS = re.compile(r"((?:19|20)\d\d)(0\d|1[0-2])([0-3]\d)(?:[T:]?([0-2]\d)([0-5]\d)?)?")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_NAMED_MONTH = re.compile(
    rf"(?:(\d\d?)[ -])?({'|'.join(_MONTHS)})[A-Z]*[ -](?(1)|(\d\d?),? )(\d{{4}}|\d\d)\b"
)


def is_time(cell: str) -> bool:
    return bool(_STAMP.fullmatch(_with_numbers(cell)) or re.fullmatch(r"\d{9,13}(\.\d+)?", cell))


def parse_times(times: Any, zone: tzinfo, where: str) -> Floats:
    """Unix times. Of a wall-clock time that comes twice in autumn, the second is an hour later."""
    texts = [str(moment).strip() for moment in times]
    if not all(map(_DIGITS.fullmatch, texts)):
        with suppress(ValueError):
            seconds = np.array(texts, np.float64)
            seconds[seconds > 1e12] /= 1000  # Milliseconds.
            if ((seconds > 1e8) & (seconds < 1e10)).all():  # 1973 to 2286. Smaller numbers count rows.
                return seconds
    texts = list(map(_with_numbers, texts))
    day_first, seen, found = _is_day_first(texts, where), set(), []
    for text in texts:
        try:
            moment = _moment(text, day_first)
            placed = moment if moment.tzinfo else moment.replace(tzinfo=zone, fold=int(moment in seen))
            found.append(placed.timestamp())
        except (ValueError, OverflowError):
            raise CagError(
                f"{where}: cannot read the time {text[:40]!r}; write it like 2024-01-31 18:00"
            ) from None
        seen.add(moment)
    return np.array(found)


def in_typical_year(times_s: Floats) -> Floats:
    """The same dates and times in 1970, which stands for every year. 29 February repeats the 28th."""
    years = times_s.astype("datetime64[s]").astype("datetime64[Y]")
    start_s, end_s = (x.astype("datetime64[s]").astype(np.float64) for x in (years, years + 1))
    from_leap_day = (end_s - start_s > YEAR_S) & (times_s - start_s >= (31 + 28) * DAY_S)
    moved_s: Floats = times_s - start_s - DAY_S * from_leap_day
    return moved_s


def _with_numbers(text: str) -> str:
    """ "31-Jan-24", "January 31, 2024" and "20240131", in a spelling that `_STAMP` knows."""
    text = text.upper()
    if digits := _DIGITS.fullmatch(text):
        return "{}-{}-{} {}:{}".format(*digits.groups("00"))
    if named := _NAMED_MONTH.match(text):
        return f"{named[1] or named[3]}.{_MONTHS.index(named[2]) + 1}.{named[4]}{text[named.end() :]}"
    return text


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
    if len(first) > 2:
        year, month, day = first, second, third
    else:
        year, month, day = (third, second, first) if day_first else (third, first, second)
    hours = int(hour or 0) % 12 + 12 * (half == "PM") if half else int(hour or 0)
    if len(year) not in (2, 4) or hours > 24:
        raise ValueError(text)
    year = year if len(year) == 4 else f"{19 if year >= '69' else 20}{year}"  # As POSIX reads two digits.
    offset = re.sub("^(UTC|GMT)", "", offset) or ("Z" if offset else "")
    midnight = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T00:{rest or '00'}{offset}")
    return midnight + timedelta(hours=hours)
