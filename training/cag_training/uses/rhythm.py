"""How an appliance keeps time.

A habit waits for people or for a timer. A cycle runs by itself, one use after another. A steady load has
no uses to tell apart, and is chained from pieces.
"""

from typing import Literal

import numpy as np

from cag_runtime.arrays import Bools, Ints
from cag_runtime.times import DAY_S
from cag_training.diary import local_days
from cag_training.recording import Recording, Stretch

Rhythm = Literal["habit", "cycle", "steady"]

REST_SHARE = 1 / 8  # Idle for this much of the day at a time, on most days, an appliance waits for people.
BUSIEST_HABIT = 0.6  # On for more of the day than this, it has no room for sessions at random times,
RESTING_DAILY = 0.9  # unless it rests on this share of its days, as on a timer.
LONG_RUN_S = 12 * 3600
FEWEST_LONG_RUNS = 4
LEFT_ON_S, LEFT_ON_SHARE = 2 * DAY_S, 0.25  # So much of its time on, in runs this long: it gets left on.
COARSE_S, COARSE_OCCUPANCY = 1800, 0.3  # At so long a period, the uses of so busy an appliance run together.
STEPWISE_S = 900  # At this period or a longer one, each step of a steady load is a piece.
TIMER_CELL_S = 300
FEWEST_TIMER_DAYS = 5


def runs(mask: Bools) -> tuple[Ints, Ints]:
    """Where each run of True starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _run_lengths(mask: Bools) -> Ints:
    starts, stops = runs(mask)
    return stops - starts


def split_days(recording: Recording) -> list[Stretch]:
    """The stretches, cut at every midnight."""
    days = []
    for stretch in recording.stretches:
        cuts = (
            np.flatnonzero(np.diff(np.floor(local_days(recording, np.arange(stretch.start, stretch.stop)))))
            + 1
        )
        parts = zip([0, *cuts.tolist()], np.split(stretch.watts, cuts), strict=True)
        days += [Stretch(stretch.start + at, watts) for at, watts in parts]
    return days


def rejoin(days: list[Stretch]) -> list[Stretch]:
    groups: list[list[Stretch]] = []
    for day in days:
        if not groups or groups[-1][-1].stop != day.start:
            groups.append([])
        groups[-1].append(day)
    return [Stretch(group[0].start, np.concatenate([day.watts for day in group])) for group in groups]


def on_a_timer(recording: Recording, on_above_w: float) -> bool:
    """Whether most starts come at a time of day at which it starts on most days."""
    starts = [
        s.start + np.flatnonzero(np.diff((s.watts > on_above_w).astype(np.int8)) > 0) + 1
        for s in recording.stretches
    ]
    day, time = np.divmod(local_days(recording, np.concatenate(starts)), 1)
    if len(np.unique(day)) < FEWEST_TIMER_DAYS:
        return False
    cells = max(int(DAY_S // max(TIMER_CELL_S, recording.period_s)), 1)
    row, cell = np.unique(day, return_inverse=True)[1], (time * cells).astype(np.int64)
    started = np.zeros((row.max() + 1, cells), bool)
    started[row, cell] = True
    # A timer on the border of two cells falls now in one, now in the other.
    if recording.period_s < TIMER_CELL_S:
        started |= np.roll(started, 1, axis=1)
    usual = started.mean(axis=0)
    timed = np.maximum(usual, np.roll(usual, -1) * (recording.period_s < TIMER_CELL_S)) >= 0.85
    return bool(timed[cell].mean() >= 0.8 and (usual < 0.15).mean() >= 0.3)


def find_rhythm(recording: Recording, days: list[Stretch], on_above_w: float) -> Rhythm:
    active = [on for day in days if (on := day.watts > on_above_w).any()]
    if not active:
        return "habit"
    weights = [len(on) for on in active]
    rests = [_run_lengths(~on).max(initial=0) >= REST_SHARE * len(on) for on in active]
    resting, occupancy = (np.average(x, weights=weights) for x in (rests, [on.mean() for on in active]))
    if recording.period_s >= COARSE_S and occupancy > COARSE_OCCUPANCY and resting < RESTING_DAILY:
        return "steady"
    lengths = np.concatenate([_run_lengths(s.watts > on_above_w) for s in recording.stretches])
    long = np.sort(lengths[lengths * recording.period_s >= LONG_RUN_S])
    # Runs of a day or so that are alike, with empty days between them, are uses too.
    spells = len(long) >= FEWEST_LONG_RUNS and long.sum() > lengths.sum() / 2 and long[-2] < 3 * long[1]
    if spells and sum(weights) < 0.9 * recording.steps:
        return "habit"
    if long[long * recording.period_s >= LEFT_ON_S].sum() > LEFT_ON_SHARE * lengths.sum():
        return "steady"
    if resting >= RESTING_DAILY or (resting >= 0.5 and occupancy < BUSIEST_HABIT):
        return "habit"
    return "cycle"
