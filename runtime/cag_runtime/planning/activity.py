"""Timing a habit by its house: sessions start when the house draws much, as its people are then about."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import DAY_MS, SATURDAY, weekdays

# The habit's own hours count too, so that a shower stays mostly a thing of the morning. The house has
# the shape of the day already, so they count by their root, and no hour is ruled out.
OWN_EXPONENT, OWN_FLOOR = 0.5, 0.15
LONGEST_LOOK_AHEAD = 0.25  # Of a day.


def step_weights(activity: Floats, days: Ints, own: Floats, use_days: float) -> Floats:
    """(profiles, days, steps): how likely one habit's arrivals are to come in each step of its house.

    `activity` runs a day beyond `days`. `own` is (2, steps): the habit's hazard, as `Habit` has it.
    A long use starts where the house stays busy for about `use_days`.
    """
    steps = own.shape[1]
    size = len(days) * steps
    ahead = max(round(min(use_days, LONGEST_LOOK_AHEAD) * steps), 1)
    weights = sum((activity[:, at : at + size] for at in range(1, ahead)), activity[:, :size])
    usual = (own / own.mean(axis=1, keepdims=True).clip(1e-30)) ** OWN_EXPONENT + OWN_FLOOR
    return np.asarray(weights.reshape(-1, len(days), steps) * usual[(weekdays(days) >= SATURDAY).astype(int)])


class ActiveHazard:
    """For each profile's each day: the share of its arrivals that come before each step of its house."""

    def __init__(self, weights: Floats) -> None:
        """As `step_weights` gives them."""
        sums = weights.reshape(-1, weights.shape[-1]).cumsum(axis=1)
        self._shares = np.hstack([np.zeros((len(sums), 1)), sums / sums[:, -1:]])
        self._step_ms = DAY_MS // weights.shape[-1]

    def share_by(self, cell: Ints, time: Ints) -> Floats:
        """At these times of day, in milliseconds."""
        step, within = np.divmod(time, self._step_ms)
        low, high = self._shares[cell, step], self._shares[cell, step + 1]
        return np.asarray(low + (high - low) * within / self._step_ms)

    def time_of(self, cell: Ints, share: Floats) -> tuple[Ints, Bools]:
        """The inverse, and whether that is still on the same day."""
        inside, share = share < 1, share.clip(0, 1 - 1e-12)
        step = (self._shares.take(cell, axis=0) > share[:, None]).argmax(axis=1) - 1
        low, high = self._shares[cell, step], self._shares[cell, step + 1]
        time = ((step + (share - low) / (high - low)) * self._step_ms).astype(np.int64)
        return time, inside & (time < DAY_MS)
