"""The manifest's entry on how long a car stays plugged in."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.schema import Matrix, require
from cag_runtime.times import DAY_S

LONGEST_IDLE_H = 72  # Control looks so far back for cars that are still there.


@dataclass(frozen=True, eq=False)
class Parking:
    """For how long a car stays once it is charged. Control can use that time, and no more."""

    # (parts of the day, quantiles): the hours, by the time of day at which charging ends. The quantiles are
    # at evenly spaced chances from 0 to 1.
    idle_h: Matrix

    def __post_init__(self) -> None:
        require(self.idle_h.size and self.idle_h.shape[1] > 1, "idle_h needs two quantiles or more")
        require(self.idle_h.max() <= LONGEST_IDLE_H, f"idle_h may be {LONGEST_IDLE_H} at most")

    def draw_idle_h(self, charged_s: Floats | Ints, uniform: Floats) -> Floats:
        """For cars that are charged at these seconds of the wall clock, with a draw from 0 to 1 for each."""
        parts, quantiles = self.idle_h.shape
        part = (charged_s % DAY_S * parts // DAY_S).astype(np.int64)
        place = part * quantiles + uniform * (quantiles - 1)  # In the table, with its rows end to end.
        return np.interp(place, np.arange(self.idle_h.size), self.idle_h.ravel())
