"""The public bins and curves that a home is described by. They depend on the weather, and on no home."""

import numpy as np
from scipy.fft import dct

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.home import Dates
from cag_runtime.homes.houses import COOLING_ABOVE_C, DEGREES, HEATING_BELOW_C
from cag_runtime.times import DAY_S

PERIOD_S = 1800  # London's, whatever the meters' own.
STEPS = DAY_S // PERIOD_S
SIZE_BINS_W = 25 * 2.0 ** np.arange(11)
# (waves, steps): a constant, and then ever faster cosines over the day. Each has a mean square of 1.
DAY_WAVES = dct(np.eye(STEPS), axis=0, norm="ortho") * STEPS**0.5


def size_bins(mean_w: Floats) -> Floats:
    """(homes, bins): each home is shared between the two nearest bins, so that its row has a norm of 1."""
    place = np.interp(np.log(mean_w), np.log(SIZE_BINS_W), np.arange(len(SIZE_BINS_W)))
    distance = np.abs(place[:, None] - np.arange(len(SIZE_BINS_W))).clip(max=1)
    return np.asarray(np.cos(distance * np.pi / 2))


def size_classes(mean_w: Floats) -> Floats:
    """(homes, 2): how far each home is a small one and a large one. A row has a norm of 1."""
    angle = np.arctan(mean_w / np.median(SIZE_BINS_W))
    return np.column_stack([np.cos(angle), np.sin(angle)])


class DateCurves:
    """A constant, and then curves of the temperature, the season and the weekend, the most telling first.

    Over `dates` they are nearly orthonormal. So a home's coefficients have the norm of the load that they
    describe, and equal noise on each of them costs least.
    """

    def __init__(self, dates: Dates) -> None:
        self.dates = dates
        plain = _plain_curves(dates.days, dates.temperature_c)
        products = plain.T @ plain / len(plain)
        products[1:, 1:] += 0.01 * np.eye(len(products) - 1)  # Or noise would swamp a few hot days.
        self._unmix = np.linalg.inv(np.linalg.cholesky(products)).T
        self.table: Floats = plain @ self._unmix  # (dates, curves)

    def covers(self, days: Ints) -> Bools:
        """Without a weather, every day."""
        return np.isin(days, self.dates.days) | (self.dates.temperature_c is None)

    def on(self, days: Ints) -> Floats:
        """(days, curves), for days that it covers."""
        if self.dates.temperature_c is None:
            return _plain_curves(days, None) @ self._unmix
        return self.table[days - int(self.dates.days[0])]


def _plain_curves(days: Ints, temperature_c: Floats | None) -> Floats:
    angle = 2 * np.pi * time_of_year(days)
    first = [np.cos(angle), np.sin(angle), weekdays(days) >= SATURDAY]
    later = [np.cos(2 * angle), np.sin(2 * angle)]
    if temperature_c is not None:
        cold = (HEATING_BELOW_C - temperature_c).clip(0) / DEGREES
        heat = (temperature_c - COOLING_ABOVE_C).clip(0) / DEGREES
        first, later = [cold, heat, *first], [cold**2, *later]
    return np.column_stack([np.ones(len(days)), *first, *later])
