"""Timing a habit by its house: sessions start when the house draws much, as its people are then about."""

import numpy as np

from cag_runtime.arrays import Floats

# The habit's own hours count too, so that a shower stays mostly a thing of the morning. The house has
# the shape of the day already, so they count by their root, and no hour is ruled out.
OWN_FLOOR = 0.15
LONGEST_LOOK_AHEAD = 0.25  # Of a day.


def step_weights(activity: Floats, own: Floats, use_days: float) -> Floats:
    """(profiles, days, steps): how likely one habit's arrivals are to come in each step of its house.

    `own` is (days, steps): the habit's own share of each day's. `activity` runs a day beyond those.
    A long use starts where the house stays busy for about `use_days`.
    """
    steps = own.shape[1]
    ahead = max(round(min(use_days, LONGEST_LOOK_AHEAD) * steps), 1)
    weights = sum((activity[:, at : at + own.size] for at in range(1, ahead)), activity[:, : own.size])
    return np.asarray(weights.reshape(-1, *own.shape) * (np.sqrt(own * steps) + OWN_FLOOR))
