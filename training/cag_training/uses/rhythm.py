"""How an appliance keeps time.

A habit waits for people or for a timer. A cycle runs by itself, one use after another. A steady load has
no uses to tell apart, and is chained from pieces.
"""

from typing import Literal

import numpy as np
from scipy.ndimage import maximum_filter1d

from cag_runtime.arrays import Bools, Ints
from cag_runtime.times import DAY_S
from cag_training.diary import local_days
from cag_training.recording import Recording, Stretch, runs
from cag_training.uses.occasions import FEWEST_OCCASIONS

Rhythm = Literal["habit", "cycle", "steady"]

REST_SHARE = 1 / 8  # Idle for this much of the day at a time, on most days, an appliance waits for people.
BUSIEST_HABIT = 0.6  # On for more of the day than this, it has no room for sessions at random times,
RESTING_DAILY = 0.9  # unless it rests on this share of its days, as on a timer.
LEFT_ON_S, LEFT_ON_SHARE = 2 * DAY_S, 0.25  # So much of its time on, in runs this long: it gets left on.
COARSE_S = 1800  # At so long a period, the uses of a busy appliance run together.
STEPWISE_S = 900  # At this period or a longer one, each step of a steady load is a piece.
TIMER_CELL_S = 300


def _run_lengths(mask: Bools) -> Ints:
    starts, stops = runs(mask)
    return stops - starts


def split_days(recording: Recording) -> list[Stretch]:
    """The stretches, cut at every midnight."""
    days = []
    for stretch in recording.stretches:
        dates = np.floor(local_days(recording, np.arange(stretch.start, stretch.stop)))
        cuts = np.flatnonzero(np.diff(dates)) + 1
        parts = zip([0, *cuts.tolist()], np.split(stretch.watts, cuts), strict=True)
        days += [Stretch(stretch.start + at, watts) for at, watts in parts]
    return days


def on_a_timer(recording: Recording, on_above_w: float) -> bool:
    """Whether most starts come at a time of day at which it starts on most days."""
    starts = np.concatenate(
        [x.start + np.setdiff1d(runs(x.watts > on_above_w)[0], 0) for x in recording.stretches]
    )
    day, time = np.divmod(local_days(recording, starts), 1)
    if len(np.unique(day)) <= FEWEST_OCCASIONS:
        return False
    cells = max(int(DAY_S // max(TIMER_CELL_S, recording.period_s)), 1)
    row, cell = np.unique(day, return_inverse=True)[1], (time * cells).astype(np.int64)
    started = np.zeros((row.max() + 1, cells), bool)
    started[row, cell] = True
    # A timer on the border of two cells falls now in one, now in the other.
    usual = maximum_filter1d(started, 3 if recording.period_s < TIMER_CELL_S else 1, mode="wrap").mean(axis=0)
    return bool((usual[cell] >= 0.85).mean() >= 0.8 and (usual < 0.15).mean() >= 0.3)


def find_rhythm(recording: Recording, days: list[Stretch], on_above_w: float) -> Rhythm:
    active = [on for day in days if (on := day.watts > on_above_w).any()]
    if not active:
        return "habit"
    weights = [len(on) for on in active]
    rests = [_run_lengths(~on).max(initial=0) >= REST_SHARE * len(on) for on in active]
    resting, occupancy = (np.average(x, weights=weights) for x in (rests, [on.mean() for on in active]))
    lengths = np.concatenate([_run_lengths(s.watts > on_above_w) for s in recording.stretches])
    long = np.sort(lengths[lengths * recording.period_s >= LEFT_ON_S])
    if long.sum() > LEFT_ON_SHARE * lengths.sum():  # If those are alike, between empty days, they are uses.
        alike = len(long) >= FEWEST_OCCASIONS and long[-2] < 3 * long[1]
        return "habit" if alike and sum(weights) < 0.9 * recording.steps else "steady"
    if resting >= (0.5 if occupancy < BUSIEST_HABIT else RESTING_DAILY):
        return "habit"
    return "steady" if recording.period_s >= COARSE_S and occupancy >= BUSIEST_HABIT else "cycle"
