"""Smart meters of made-up homes, with a season, a response to cold, spells away and two kinds of home."""

import numpy as np
import pandas as pd

ZONE = "Australia/Sydney"  # Its winter is in July, and its clocks go back in April.
MORNING, EVENING, ODD_HOUR = 7, 20, 13  # When early homes, late homes and the one odd home are busy.


def weather(start="2021-01-01", days=366, seed=0):
    """A pair of hourly times and degrees: seasons, and spells of a few days."""
    times = pd.date_range(start, periods=days * 24, freq="h", tz=ZONE)
    spells = np.convolve(np.random.default_rng(seed).normal(size=days + 2), np.ones(3) * 2, "valid")
    return times, 14 + 6 * np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 15) / 365) + spells.repeat(24)


def meters(homes=40, start="2021-01-01", days=366, freq="h", seed=0):
    """A column of watts per home. Even homes are early and small, and odd ones late and large."""
    rng = np.random.default_rng(seed)
    hours, degrees = weather(start, days)
    times = pd.date_range(hours[0], hours[-1] + pd.Timedelta("59min"), freq=freq)
    day = (times.tz_localize(None).normalize() - pd.Timestamp(start)).days.to_numpy().clip(max=days - 1)
    cold = (16 - degrees.reshape(days, 24).mean(axis=1)).clip(0)
    christmas = np.cos(2 * np.pi * (hours.day_of_year.to_numpy()[::24] - 350) / 365) > 0.87  # Two months.
    table = {}
    for home in range(homes):
        size = (300, 900)[home % 2] * rng.lognormal(0, 0.12)
        busy = np.abs(times.hour.to_numpy() - (MORNING, EVENING)[home % 2]) <= 1
        at_home = np.ones(days)
        for first in rng.integers(days, size=days // 120):
            at_home[first : first + 7] = 0
        level = at_home * (1 + 0.1 * cold) * (1 + 0.5 * christmas) * rng.lognormal(0, 0.15, days)
        activity = level[day] * (0.3 + 3 * busy) * rng.lognormal(0, 0.3, len(times))
        table[f"home-{home}"] = size * (0.3 * rng.lognormal(0, 0.1, len(times)) + activity)
    return pd.DataFrame(table, times.rename("time"))
