"""The kind of each profile's each day, for one appliance: empty, quiet, busy, or away."""

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.home import Home
from cag_runtime.homes.memory import lasting_normal
from cag_runtime.model.schedules import SURE, Days
from cag_runtime.planning.calendar import weekdays
from cag_runtime.planning.demand import spread_draws
from cag_runtime.planning.spans import Span

MID_MONTHS = (np.arange(12) + 0.5) / 12


def day_kinds(law: Days, home: Home, span: Span, days: Ints, more: Floats | None = None) -> Ints:
    """(profiles, days), for consecutive local days. `more` is the factor on each's chance not to be empty."""
    kinds = np.ones((span.n, len(days)), np.int64)
    if law.borders.size or law.empty.max() > -SURE or more is not None:
        draws, added = _draws(law, span, days), effects(law, days, home.temperature(span, days))
        if more is not None:
            draws = spread_draws(draws, more)
        kinds += ((added + law.noise * draws)[..., None] > law.borders[weekdays(days)]).sum(axis=2)
        kinds[added + draws < law.empty[weekdays(days)]] = 0
    kinds[home.is_away(span, days)] = law.kinds - 1
    return kinds


def effects(law: Days, days: Ints, temperature_c: Floats | None) -> Floats:
    """What the season and the weather add to each day's level."""
    added = np.zeros(len(days))
    if law.months is not None:
        added += np.interp(time_of_year(days), MID_MONTHS, law.months, period=1)
    if law.temperature is not None and temperature_c is not None:
        added += np.interp(temperature_c, *law.temperature)
    return added


def _draws(law: Days, span: Span, days: Ints) -> Floats:
    """Appliances that weight the same draws tend to be busy on the same days."""
    keys = np.concatenate([span.keys(name, "day") for name in law.shared])
    draws = lasting_normal(keys, days, law.memory).reshape(len(law.shared), span.n, -1)
    weighted: Floats = (np.array([*law.shared.values()])[:, None, None] * draws).sum(axis=0)
    return weighted
