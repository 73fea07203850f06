"""Durations, dates and time zones as users type them."""

import math
import re
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError

Duration = str | float | timedelta

DAY_S = 86_400
YEAR_S = 365 * DAY_S
UNITS_S = {
    **dict.fromkeys(("y", "year", "years"), YEAR_S),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY_S),
    **dict.fromkeys(("d", "day", "days"), DAY_S),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("min", "m", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    "ms": 0.001,
}
_TERM = r"(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*"


def parse_duration(value: Duration, what: str = "duration") -> float:
    """Seconds, to the millisecond, in "10s", "1h30min", a timedelta or a number of seconds."""
    seconds = math.nan
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str):
        text = value.strip().lower()
        if re.fullmatch(f"({_TERM})+", text):
            seconds = sum(float(n) * UNITS_S.get(unit, math.nan) for n, unit in re.findall(_TERM, text))
    elif hasattr(value, "__float__"):
        seconds = float(value)
    if not 0.001 <= seconds < math.inf:
        raise CagError(f"the {what} {value!r} is not a positive time with a unit, such as 10s, 15min or 7d")
    return round(seconds, 3)


def format_duration(seconds: float) -> str:
    """The shortest text that `parse_duration` reads back."""
    for unit in ("d", "h", "min"):
        if seconds % UNITS_S[unit] == 0:
            return f"{seconds // UNITS_S[unit]:.0f}{unit}"
    return f"{seconds:.12g}s"


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise CagError(f"unknown time zone {name!r}; give an IANA name, such as Europe/Berlin") from None


def parse_start(value: str | date, zone: ZoneInfo) -> datetime:
    """The moment in `zone`. A value without an offset is that zone's wall-clock time."""
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise CagError(f"the start {value!r} is not a date such as 2027-01-04 or 2027-01-04T06:30") from None
    if not 1900 <= moment.year <= 9000:
        raise CagError(f"the start {value!r} is out of range; give a year from 1900 to 9000")
    return datetime.fromtimestamp(moment.replace(tzinfo=moment.tzinfo or zone).timestamp(), zone)


def in_typical_year(times_s: Floats) -> Floats:
    """The same dates and times in 1970, which stands for every year. 29 February repeats the 28th."""
    years = times_s.astype("datetime64[s]").astype("datetime64[Y]")
    start_s, end_s = (x.astype("datetime64[s]").astype(np.float64) for x in (years, years + 1))
    from_leap_day = (end_s - start_s > YEAR_S) & (times_s - start_s >= (31 + 28) * DAY_S)
    moved_s: Floats = times_s - start_s - DAY_S * from_leap_day
    return moved_s
