"""The manifest's entry on how long a car stays plugged in."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import require
from cag_runtime.model.schema import Cube
from cag_runtime.times import DAY_S

LONGEST_IDLE_H = 72  # Control looks so far back for cars that are still there.
SOON_H = 12  # A car that is back within half a day was out on an errand, and stayed for less.


@dataclass(frozen=True, eq=False)
class Parking:
    """For how long a car stays once it is charged. Control can use that time, and no more."""

    # (2, parts of the day, quantiles): the hours, by the time of day at which charging ends; first if the car
    # charges again within SOON_H, and then if not. The quantiles are at even chances from 0 to 1.
    idle_h: Cube

    def __post_init__(self) -> None:
        require(self.idle_h.size and len(self.idle_h) == 2, "idle_h needs two tables")
        require(self.idle_h.max() <= LONGEST_IDLE_H, f"idle_h may be {LONGEST_IDLE_H} at most")

    def draw_idle_h(self, charged_s: Ints, until_next_h: Floats, uniform: Floats) -> Floats:
        """For cars that are charged at these seconds of the wall clock, with a draw from 0 to 1 for each."""
        _, parts, quantiles = self.idle_h.shape
        row = (until_next_h > SOON_H) * parts + charged_s % DAY_S * parts // DAY_S
        place = row * quantiles + uniform * (quantiles - 1)  # In the tables, with their rows end to end.
        idle_h: Floats = np.interp(place, np.arange(self.idle_h.size), self.idle_h.ravel())
        return idle_h.clip(max=until_next_h)
