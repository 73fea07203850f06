"""Correcting a schedule until what it plans in the long run is what was recorded.

The tables are fitted one at a time and shrunk, and the planner makes bouts wait and cuts them, so
the whole is a little off. Here the runtime's own planner is run, and the tables are nudged.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.manifest import QUARTERS, Cycle, Habit, Uses
from cag_runtime.planning.bouts import use_lengths
from cag_runtime.planning.calendar import Clock
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.spans import Span
from cag_runtime.times import DAY_S
from cag_training.local_time import HOURS

ROUNDS = 20
USES_PER_ROUND = 40_000
MOST_DAYS = 8000
SPAN_DAYS = 16

Schedule = TypeVar("Schedule", Habit, Cycle)


@dataclass(frozen=True)
class Target:
    energies: Floats  # Per use, in watt-steps above the idle level.
    times: Floats  # Per use: its start, as a share of the day.
    daily_energy: float
    day_steps: float
    mix: Floats  # Per kind of day: its share.
    coverage: Floats  # Per hour of the day: how much of it was recorded, with mean 1.


def _covered(edges: Floats, hourly: Floats) -> Floats:
    """The integral of a daily pattern up to these times, given in days."""
    totals = np.r_[0, hourly.cumsum()] / HOURS
    return np.floor(edges) * totals[-1] + np.interp(edges % 1, np.linspace(0, 1, HOURS + 1), totals)


def _hourly(start: Floats, length: Floats, energy: Floats) -> Floats:
    """The share of all energy in each hour of the day, with every use spread evenly over its length."""
    edges, power = np.r_[start, start + length], np.r_[energy, -energy] / np.r_[length, length]
    hour, within = np.divmod(edges % 1 * HOURS, 1)
    hour = hour.astype(int) % HOURS
    steps = np.bincount(hour, power, HOURS)
    hourly = steps.cumsum() - np.bincount(hour, power * within, HOURS) - (power * np.floor(edges)).sum()
    shares: Floats = hourly.clip(0) / hourly.clip(0).sum()
    return shares


def _scaled_counts(chances: Floats, scale: float) -> Floats:
    """The distribution of a count times `scale`, rounded up or down at random."""
    counts = np.arange(chances.shape[1]) * scale
    nearness = 1 - np.abs(counts[:, None] - np.arange(np.ceil(counts[-1]) + 1))
    scaled: Floats = chances @ nearness.clip(0)
    return scaled


def calibrate(schedule: Schedule, uses: Uses, target: Target, seed: int) -> Schedule:
    types, lengths = schedule.chain.types, use_lengths(uses)[: len(target.energies)]
    wanted_types = np.bincount(types) / len(types)
    wanted_hours = _hourly(target.times, lengths / target.day_steps, target.energies) / target.coverage
    wanted_hours /= wanted_hours.sum()
    per_day = max(target.daily_energy / target.energies.mean(), 1e-9)
    days = int(np.clip(USES_PER_ROUND / per_day, SPAN_DAYS, MOST_DAYS))
    clock = Clock(round(DAY_S * 1000 / target.day_steps) or 1, 0, DAY_S * 1000 // QUARTERS, None)
    span = Span(seed, 0, days // SPAN_DAYS, 0, round(SPAN_DAYS * target.day_steps), clock)
    fitted, scale = schedule, 1.0
    schedule = replace(schedule, days=replace(schedule.days, by_weekday=np.tile(target.mix, (7, 1))))
    for turn in range(ROUNDS):
        gain = min(1, 6 / (turn + 1))  # Falling, so that the last rounds average out the noise of each.
        planner = (
            HabitPlanner(schedule, uses) if isinstance(schedule, Habit) else CyclePlanner(schedule, uses)
        )
        span = replace(span, first=turn * span.n)
        planned = planner.plan(span, span.keys("calibration"))
        planned = planned.select(planned.start >= 0)
        if not len(planned.use):
            continue
        start, length = planned.start / target.day_steps, (planned.stop - planned.start) / target.day_steps
        energy = target.energies[planned.use] * (planned.stop - planned.start) / lengths[planned.use]
        chain, kind = schedule.chain, types[planned.use]
        seen = np.bincount(kind, minlength=len(wanted_types))
        after = chain.after * ((wanted_types * len(kind) + 2) / (seen + 2)) ** (0.7 * gain)
        by_time, slots = chain.by_time, chain.by_time.shape[1]
        if slots > 1:
            # Each use is credited with how much the hours that it covers fall short of their energy.
            floor = 0.1 / HOURS
            lack = np.log((wanted_hours + floor) / (_hourly(start, length, energy) + floor))
            credit = gain * (_covered(start + length, lack) - _covered(start, lack)) / length
            cell = (start % 1 * slots).astype(int) * len(seen) + kind
            relative = credit * np.minimum(energy / energy.mean(), 3)
            by_time = by_time * np.exp(_mean_by(cell, relative, by_time[0].size) / 2).reshape(slots, -1)
            if isinstance(schedule, Habit):
                quarter = (start % 1 * QUARTERS).astype(int)
                schedule = replace(
                    schedule, times=schedule.times * np.exp(_mean_by(quarter, credit, QUARTERS))
                )
        if isinstance(schedule, Habit):
            shortfall = target.daily_energy * span.n * SPAN_DAYS / energy.sum()
            scale = float(np.clip(scale * shortfall ** min(1, 2 / (turn + 1)), 0.5, 2))
            schedule = replace(schedule, bouts=_scaled_counts(fitted.bouts, scale))
        schedule = replace(
            schedule, chain=replace(chain, after=_normalised(after), by_time=_normalised(by_time))
        )
    if isinstance(schedule, Habit):
        schedule = replace(schedule, times=_normalised(schedule.times), bouts=_normalised(schedule.bouts))
    return replace(schedule, days=fitted.days)


def _mean_by(group: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(group, values, size) / (np.bincount(group, minlength=size) + 3)


def _normalised(table: Floats) -> Floats:
    """Rows that sum to 1, to four significant digits."""
    shares = table / table.sum(axis=-1, keepdims=True)
    return np.array([float(f"{share:.4g}") for share in shares.ravel()]).reshape(table.shape)
