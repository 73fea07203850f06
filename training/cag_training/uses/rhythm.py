"""Whether an appliance waits for people (a habit) or runs by itself (a cycle)."""

from typing import Literal

import numpy as np

from cag_runtime.arrays import Bools, Ints
from cag_training.homes.diary import local_days
from cag_training.recording import Recording, Stretch

Rhythm = Literal["habit", "cycle"]

REST_SHARE = 1 / 8  # Idle for this much of the day at a time, on most days, an appliance waits for people.
BUSIEST_HABIT = 0.6  # On for more of the day than this, it has no room for bouts at random times,
RESTING_DAILY = 0.9  # unless it rests on this share of its days, as on a timer.
LONG_RUN_S = 12 * 3600
FEWEST_LONG_RUNS = 4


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


def find_rhythm(recording: Recording, days: list[Stretch], on_above_w: float) -> Rhythm:
    active = [on for day in days if (on := day.watts > on_above_w).any()]
    if not active:
        return "habit"
    weights = [len(on) for on in active]
    rests = [_run_lengths(~on).max(initial=0) >= REST_SHARE * len(on) for on in active]
    resting, occupancy = (np.average(x, weights=weights) for x in (rests, [on.mean() for on in active]))
    if resting >= RESTING_DAILY or (resting >= 0.5 and occupancy < BUSIEST_HABIT):
        return "habit"
    # Runs of a day or more, with empty days between them, are uses too.
    lengths = np.concatenate([_run_lengths(s.watts > on_above_w) for s in recording.stretches])
    long = lengths[lengths * recording.period_s >= LONG_RUN_S]
    spells = len(long) >= FEWEST_LONG_RUNS and long.sum() > lengths.sum() / 2
    return "habit" if spells and sum(weights) < 0.9 * recording.steps else "cycle"
