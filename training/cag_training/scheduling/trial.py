"""Trying a schedule out, to compare what it plans with what was recorded."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.model.manifest import QUARTERS, Cycle, Habit, Uses
from cag_runtime.planning.calendar import Clock, calendar
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.days import DayKinds
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.spans import Span
from cag_runtime.times import DAY_S
from cag_training.scheduling.days import SortedDays

USES_PER_TRIAL = 40_000
MOST_DAYS = 14_000
SPAN_DAYS = 14


@dataclass(frozen=True)
class Target:
    energies: Floats  # Per use, in Wh above the idle level.
    lengths: Ints  # Per use, in steps.
    times: Floats  # Per use: its start, in days.
    daily_energy: float
    day_steps: float
    days: SortedDays
    coverage: Floats  # Per hour of the day: how much of it was recorded.


@dataclass(frozen=True)
class Trial:
    """The uses that a schedule planned, with times in days."""

    type: Ints
    start: Floats
    length: Floats
    energy: Floats
    day_kinds: Ints  # Per planned day.
    day_energies: Floats


def run_trial(schedule: Habit | Cycle, uses: Uses, target: Target, seed: int, turn: int) -> Trial:
    """Plan many days with the runtime's own planner. Each `turn` takes other profiles."""
    per_day = max(target.daily_energy / target.energies.mean(), 1e-9)
    n = int(np.clip(USES_PER_TRIAL / per_day, SPAN_DAYS, MOST_DAYS)) // SPAN_DAYS
    if isinstance(schedule, Cycle) and schedule.day_steps:
        clock = Clock.nominal(schedule.day_steps)
    else:
        clock = Clock(round(DAY_S * 1000 / target.day_steps), 0, DAY_S * 1000 // QUARTERS, None)
    span = Span(seed, turn * n, n, 0, int(SPAN_DAYS * target.day_steps), clock)
    planner = HabitPlanner(schedule, uses) if isinstance(schedule, Habit) else CyclePlanner(schedule, uses)
    planned = planner.plan(span, span.keys("calibration"))
    days = calendar(clock, span.lo, span.hi, 0)
    kinds = DayKinds(schedule.days).draw(span, days)[:, :SPAN_DAYS].ravel()
    # Days are kept in the recording's own mix of weekdays, so that the target is the recording's mean.
    chances = np.tile((target.days.seen / target.days.seen.max())[days.weekdays[:SPAN_DAYS]], n)
    kept = np.repeat((np.arange(n) + 0.5) / n, SPAN_DAYS) < chances
    planned = planned.select(planned.start >= 0)
    day = planned.profile * SPAN_DAYS + (planned.start / target.day_steps).astype(np.int64)
    planned, day = planned.select(kept[day]), day[kept[day]]
    steps = planned.stop - planned.start
    energy = target.energies[planned.use] * steps / target.lengths[planned.use]
    start, length = planned.start / target.day_steps, steps / target.day_steps
    day_energies = totals(day, energy, len(kinds))[kept]
    return Trial(schedule.chain.types[planned.use], start, length, energy, kinds[kept], day_energies)
