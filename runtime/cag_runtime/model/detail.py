"""The manifest's entry on the detail of a mains: what happens within the steps of a model of whole houses."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.errors import require
from cag_runtime.model.schema import LARGEST, QUANTILE_COUNTS, Matrix, Quantiles, Vector

MOST_PULSES = 6  # In one step of a house.


@dataclass(frozen=True, eq=False)
class Detail:
    """A step of a house is a level, with pulses on it. Each table has quantiles for each of `levels_w`."""

    levels_w: Vector  # Rising.
    pulsed: Matrix  # By the watts above the house's base: the share of them that comes in pulses.
    duty: Matrix  # By the pulses' mean watts over the step: the share of its time that they are on,
    pulses: Matrix  # and their number.
    peak_w: float  # No pulse is higher, unless it fills its step.
    flicker: Quantiles  # The standard deviation from one fine step to the next, as a share of the level.
    tall_w: float = LARGEST  # A pulse that is higher lasts at least `tall_steps`, so it looks like no kettle.
    tall_steps: int = 1

    def __post_init__(self) -> None:
        rising = len(self.levels_w) and (np.diff(self.levels_w, prepend=0) > 0).all()
        require(rising and len(self.levels_w) <= 64 and self.peak_w > 0, "levels_w must rise from above 0")
        for table, most in ((self.pulsed, 1), (self.duty, 1), (self.pulses, MOST_PULSES)):
            require(
                len(table) == len(self.levels_w) and table.shape[1] in QUANTILE_COUNTS, "a table is misshapen"
            )
            require(table.max() <= most, "a share or a number of pulses is too large")
        require(self.flicker.max() <= 0.2, "flicker is too large")
        require(self.tall_w >= 1 and 1 <= self.tall_steps <= LARGEST, "tall_w or tall_steps is out of range")
