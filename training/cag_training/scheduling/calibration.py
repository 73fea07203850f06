"""Making a schedule keep its recording's totals.

Its tables are smoothed and fitted one use at a time, while a plan compounds them. So it is planned a few
times, and scaled until days differ as much, each program is as common, and the energy is as large.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from cag_runtime.arrays import Floats, totals
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Chain, Cycle, Habit
from cag_runtime.planning.spans import PlannedUses
from cag_training.homes.diary import HOURS
from cag_training.scheduling.days import with_noise
from cag_training.scheduling.trial import Trial
from cag_training.uses.laws import significant

SHARE_ROUNDS = (10_000,) * 8 + (30_000,) * 4  # The uses that each round plans.
ENERGY_ROUNDS = (30_000, 30_000, 120_000)
LEAST_NOISE, MOST_BY_CHANCE = 0.3, 0.5
LARGEST_LACK = 0.5
PROBE = 0.3  # A change by which to measure how the energy responds.
LEAST_RESPONSE, LARGEST_CHANGE = 0.1, 1.5

Schedule = TypeVar("Schedule", Habit, Cycle)


@dataclass(frozen=True)
class Goal:
    """What the recording shows. Power is that above standby."""

    trial: Trial
    programs: tuple[Program, ...]
    program_w: Floats  # Each program's mean power,
    shares: Floats  # and its share of the uses.
    uses_per_day: float
    mean_w: float
    hourly_w: Floats  # What each hour of the day adds to `mean_w`; NaN where too few days show that.
    variation: float  # The standard deviation of the days' energy, over its mean.

    def plan(self, schedule: Habit | Cycle, seed: int, uses: int) -> tuple[PlannedUses, int]:
        """About so many uses, and the number of profiles that they lie in."""
        profiles = self.trial.profiles_for(uses, self.uses_per_day)
        return self.trial.plan(schedule, self.programs, seed, profiles), profiles

    def hourly_lack(self, uses: PlannedUses) -> Floats:
        """Per hour of the day: the logarithm of its recorded share of the energy over the planned."""
        planned = self.trial.mean_day(
            self.trial.hourly_w(uses.start, uses.stop, self.program_w[uses.program])
        )
        if not planned.sum() > 0 < self.mean_w:
            return np.zeros(HOURS)
        floor = 0.2 / HOURS
        lack = np.log(
            (self.hourly_w.clip(0) / self.mean_w + floor) / (planned.clip(0) / planned.sum() + floor)
        )
        return np.asarray(np.nan_to_num(lack).clip(-LARGEST_LACK, LARGEST_LACK))

    def shortfall(self, uses: PlannedUses, profiles: int) -> float:
        """The logarithm of the recorded energy over the planned."""
        hourly_w = self.trial.hourly_w(uses.start, uses.stop, self.program_w[uses.program])
        planned_w = self.trial.mean_day(hourly_w).sum() / profiles
        return float(np.log(self.mean_w / planned_w)) if min(planned_w, self.mean_w) > 0 else 0.0


@dataclass(frozen=True)
class Levers(Generic[Schedule]):
    busier: Callable[[Schedule, float], Schedule]  # With more energy for a change above 0, and less below.
    # With more energy in the hours whose value is above 0. It is also given some uses of the schedule.
    shifted: Callable[[Schedule, Floats, PlannedUses], Schedule]


def calibrate(schedule: Schedule, goal: Goal, levers: Levers[Schedule], seed: int) -> Schedule:
    schedule, busier = _with_daily_spread(schedule, goal, seed), levers.busier
    for turn, size in enumerate(SHARE_ROUNDS):
        uses, _ = goal.plan(schedule, seed + turn, size)
        schedule = _with_shares(schedule, goal, uses)
        if turn < len(SHARE_ROUNDS) - 1:
            schedule = levers.shifted(schedule, goal.hourly_lack(uses), uses)
    low, high = (goal.shortfall(*goal.plan(busier(schedule, x), seed, SHARE_ROUNDS[0])) for x in (0, PROBE))
    response, change = max((low - high) / PROBE, LEAST_RESPONSE), 0.0
    for turn, size in enumerate(ENERGY_ROUNDS):
        shortfall = goal.shortfall(*goal.plan(busier(schedule, change), seed + turn, size))
        change = float(np.clip(change + shortfall / response, -LARGEST_CHANGE, LARGEST_CHANGE))
    return rounded(busier(schedule, change))


def _with_daily_spread(schedule: Schedule, goal: Goal, seed: int) -> Schedule:
    """Days were sorted by their energy, chance included, and a plan adds its own chance to that."""
    if not schedule.days.borders.size:
        return schedule
    days = goal.trial.recorded.mean(axis=1)
    variances = []
    for noise in (LEAST_NOISE, 1):
        uses, profiles = goal.plan(
            replace(schedule, days=with_noise(schedule.days, noise)), seed, ENERGY_ROUNDS[0]
        )
        uses = uses.select(uses.start >= 0)
        day = uses.profile * len(days) + (goal.trial.hours(uses.start) // HOURS).astype(np.int64)
        energy = totals(day, goal.program_w[uses.program] * uses.length, profiles * len(days))
        mean, square = (np.average(x, weights=np.tile(days, profiles)) for x in (energy, energy**2))
        variances.append(float(square) / max(float(mean) ** 2, 1e-9) - 1)
    by_chance = min(variances[0] / max(goal.variation**2, 1e-9), MOST_BY_CHANCE)
    squared = np.interp(goal.variation**2, np.maximum.accumulate(variances), [LEAST_NOISE**2, 1])
    return replace(schedule, days=with_noise(schedule.days, float(squared**0.5), by_chance))


def _with_shares(schedule: Schedule, goal: Goal, uses: PlannedUses) -> Schedule:
    seen = totals(uses.program, goal.trial.weights(uses.start), len(goal.shares))
    lack = (goal.shares * seen.sum() + 1) / (seen + 1)
    chain = schedule.chain
    # A type that tends to follow itself is chosen again and again, so it needs less of a push.
    staying = np.diag(chain.after) / chain.after[:-1].sum(axis=1) * [not x.closes for x in chain.types]
    push = lack[[x.programs[0] for x in chain.types]] ** (0.8 * (1 - staying).clip(0.1))
    return replace(schedule, chain=replace(chain, by_kind=chain.by_kind * push))


def rounded(schedule: Schedule) -> Schedule:
    """With a chain whose rows each have a largest value of 1, to three digits."""
    chain = schedule.chain

    def tidy(table: Floats) -> Floats:
        return significant(table / table.max(axis=-1, keepdims=True))

    after, by_time, by_kind = tidy(chain.after), tidy(chain.by_time), tidy(chain.by_kind)
    openings = None if chain.openings is None else tidy(chain.openings)
    return replace(schedule, chain=Chain(chain.types, after, by_time, by_kind, openings))
