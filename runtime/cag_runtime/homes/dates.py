"""What the date and the weather tell a house about its day."""

from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.effects import through_the_year
from cag_runtime.model.house import Seasons
from cag_runtime.planning.calendar import SATURDAY, weekdays

HEATING_BELOW_C = 16  # Near the usual bases of degree days.
COOLING_ABOVE_C = 21
DEGREES = 10  # A response grows ever more slowly past so many, as it is one of log energy.


def covariates(seasons: Seasons, days: Ints, temperature_c: Floats | None) -> Floats:
    """(days, COVARIATES): cold, heat, weekend, and two waves of the year. Each is 0 on an average day."""
    table = np.zeros((len(days), len(seasons.centre)))
    if seasons.range_c is not None and temperature_c is not None:
        degrees = np.column_stack([HEATING_BELOW_C - temperature_c, temperature_c - COOLING_ABOVE_C]).clip(0)
        table[:, :2] = np.log1p(degrees / DEGREES) - seasons.centre[:2]
    table[:, 2] = (weekdays(days) >= SATURDAY) - seasons.centre[2]
    angle = 2 * np.pi * time_of_year(days)
    waves = np.column_stack([np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)])
    table[:, 3:] = (waves - seasons.centre[3:]) * through_the_year(seasons.seen, days)[:, None]
    return table


def summer_time(zone: ZoneInfo | None, days: Ints) -> Bools:
    """Whether clocks are put forward on each day. People follow them, and daylight and many timers do not."""
    return np.array([_is_forward(zone, day) for day in days.tolist()])


@lru_cache(maxsize=4096)
def _is_forward(zone: ZoneInfo | None, day: int) -> bool:
    noon = datetime(1970, 1, 1, 12, tzinfo=zone) + timedelta(days=day)
    winters = noon.replace(month=1, day=1), noon.replace(month=7, day=1)
    return (noon.utcoffset() or timedelta()) > min(x.utcoffset() or timedelta() for x in winters)
