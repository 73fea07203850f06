"""What the date and the weather do to a day's energy, for an appliance or a whole house."""

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import weekdays
from cag_runtime.homes.climate import time_of_year
from cag_runtime.model.homes import DayEffects


def through_the_year(by_part: Floats, days: Ints) -> Floats:
    """Each day's value, from those in the middles of equal parts of the year."""
    middles = (np.arange(len(by_part)) + 0.5) / len(by_part)
    values: Floats = np.interp(time_of_year(days), middles, by_part, period=1)
    return values


def log_factors(effects: DayEffects, days: Ints, temperature_c: Floats | None) -> Floats:
    """Per day: the logarithm of the factor on its expected energy."""
    logs = np.zeros(len(days))
    if effects.by_weekday is not None:
        logs += effects.by_weekday[weekdays(days)]
    if effects.by_season is not None:
        logs += through_the_year(effects.by_season, days)
    if effects.by_temperature is not None and temperature_c is not None:
        logs += np.interp(temperature_c, *effects.by_temperature)
    return logs
