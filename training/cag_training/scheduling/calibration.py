"""Making a schedule keep its recording's totals.

Its tables are smoothed and fitted one use at a time, while a plan compounds them. So it is planned a few
times, and scaled until days differ as much, each program is as common, and the energy is as large.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.optimize import isotonic_regression

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.homes.days import day_shifts
from cag_runtime.model.homes import DayEffects
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import SURE, Cycle, Days, Habit
from cag_runtime.planning.plans import PlannedUses
from cag_training.diary import HOURS
from cag_training.homes.effects import LEAST_FACTOR
from cag_training.scheduling.chain import kind_kernels
from cag_training.scheduling.days import day_factors, with_noise
from cag_training.scheduling.trial import Trial
from cag_training.uses.quantiles import significant

SHARE_ROUNDS = (10_000,) * 8 + (30_000,) * 4  # The uses that each round plans.
ENERGY_ROUNDS = (30_000, 30_000, 120_000)
LEAST_NOISE, MOST_BY_CHANCE = 0.3, 0.5
LARGEST_LACK = 0.5
PROBE = 0.3  # A change by which to measure how the energy responds.
LEAST_RESPONSE, LARGEST_CHANGE = 0.1, 1.5
# The factors on the gaps, on days quieter than any that was recorded, and on ever busier ones.
LONGER_GAPS, SHORTER_GAPS = (9.0, 3.0), (0.7, 0.4, 0.15, 0.0)

Schedule = TypeVar("Schedule", Habit, Cycle)


@dataclass(frozen=True)
class Goal:
    """What the recording shows. Power is that above standby."""

    trial: Trial
    programs: tuple[Program, ...]
    program_w: Floats  # Each program's mean power,
    counts: Floats  # and (kinds of day, programs) its uses at home.
    uses_per_day: float
    mean_w: float
    hourly_w: Floats  # What each hour of the day adds to `mean_w`; NaN where too few days show that.
    variation: float  # Of the days' energy, as `unexplained` gives it.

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

    def planned_w(self, schedule: Habit | Cycle, seed: int, size: int) -> float:
        """The mean power of a plan of about `size` uses."""
        uses, profiles = self.plan(schedule, seed, size)
        hourly_w = self.trial.hourly_w(uses.start, uses.stop, self.program_w[uses.program])
        return float(self.trial.mean_day(hourly_w).sum() / profiles)

    def mean_factor(self, days: Days) -> float:
        """Of the season and the weather, over the recording."""
        factors = day_factors(days, self.trial.days, self.trial.weather)
        return float(np.average(factors, weights=self.trial.recorded.sum(axis=1)))


@dataclass(frozen=True)
class Levers(Generic[Schedule]):
    busier: Callable[[Schedule, float], Schedule]  # With more energy for a change above 0, and less below.
    # With more energy in the hours whose value is above 0. It is also given some uses of the schedule.
    shifted: Callable[[Schedule, Floats, PlannedUses], Schedule]


def calibrate(schedule: Schedule, goal: Goal, levers: Levers[Schedule], seed: int) -> Schedule:
    busier, responsive = levers.busier, schedule.days.effects is not None
    if responsive:
        schedule, busier = _with_shifts(schedule, goal, seed), _expecting_more
    else:
        schedule = _with_daily_spread(schedule, goal, seed)
    for turn, size in enumerate(SHARE_ROUNDS):
        uses, profiles = goal.plan(schedule, seed + turn, size)
        schedule = _with_shares(schedule, goal, uses, goal.trial.kinds(schedule.days, seed + turn, profiles))
        if turn < len(SHARE_ROUNDS) - 1:
            schedule = levers.shifted(schedule, goal.hourly_lack(uses), uses)
    if responsive:
        schedule = _with_daily_spread(schedule, goal, seed)
        schedule = _with_shifts(_with_extreme_kinds(schedule, goal), goal, seed)
    return rounded(_with_energy(schedule, goal, busier, seed))


def _with_energy(
    schedule: Schedule, goal: Goal, busier: Callable[[Schedule, float], Schedule], seed: int
) -> Schedule:
    """Newton's method on the logarithm of the energy, with a slope that is measured once."""

    def shortfall(change: float, turn: int, size: int) -> float:
        planned_w = goal.planned_w(busier(schedule, change), seed + turn, size)
        return float(np.log(goal.mean_w / planned_w)) if min(planned_w, goal.mean_w) > 0 else 0.0

    low, high = (shortfall(change, 0, SHARE_ROUNDS[0]) for change in (0, PROBE))
    response, change = max((low - high) / PROBE, LEAST_RESPONSE), 0.0
    for turn, size in enumerate(ENERGY_ROUNDS):
        change += shortfall(change, turn, size) / response
    return busier(schedule, change)


def _with_shifts(schedule: Schedule, goal: Goal, seed: int) -> Schedule:
    """Measure the energy that each shift of the days' draws gives, so that a day gets what it expects."""
    days, yearly = schedule.days, replace(goal, trial=goal.trial.whole_year())
    borders = np.r_[days.empty, days.borders.ravel()]
    borders = borders[np.abs(borders) < SURE / 2]
    shifts = np.linspace(borders.min(initial=0) - 4, borders.max(initial=0) + 4, 2 * days.kinds + 8)
    planned_w = []
    for shift in shifts:
        fixed = replace(days, effects=DayEffects(), shifts=np.array([[0], [shift]]))
        planned_w.append(yearly.planned_w(replace(schedule, days=fixed), seed, SHARE_ROUNDS[0] // 2))
    factors = isotonic_regression(planned_w).x / goal.mean_w * goal.mean_factor(days)
    # Where further shifts change nothing, the nearest will do.
    logs, nearest = np.unique(np.log(factors.clip(LEAST_FACTOR)).round(3), return_index=True)
    return replace(schedule, days=replace(days, shifts=np.array([logs, shifts[nearest].round(3)])))


def _expecting_more(schedule: Schedule, change: float) -> Schedule:
    assert schedule.days.shifts is not None
    logs, shifts = schedule.days.shifts
    shifts = np.array([(logs - np.clip(change, -PROBE, PROBE)).round(3), shifts])
    return replace(schedule, days=replace(schedule.days, shifts=shifts))


def _with_extreme_kinds(schedule: Schedule, goal: Goal) -> Schedule:
    """Add kinds of day beyond the recorded ones, for other weather and for larger and smaller homes.

    The busier have more starts, stronger programs and shorter gaps, until the appliance never stops.
    """
    days, chain = schedule.days, schedule.chain
    if days.effects is None or days.effects.by_temperature is None or not days.borders.size:
        return schedule
    quieter, busier = np.arange(len(LONGER_GAPS), 0, -1), np.arange(1, len(SHORTER_GAPS) + 1)
    recorded = day_shifts(days, goal.trial.days, goal.trial.temperature_c)
    lowest, highest = days.borders[:, :1], days.borders[:, -1:]
    below = lowest - max(lowest.mean() - recorded.min(), 0) - 3 * quieter  # Out of reach of chance alone.
    above = highest + max(recorded.max() - highest.mean(), 0) + 3 * busier
    days = replace(days, borders=np.hstack([below, days.borders, above]).round(3))

    def extended(table: Floats, below: Floats, above: Floats) -> Floats:
        """The first row is for empty days, and the last for days away."""
        return np.concatenate([table[:1], table[1] * below, table[1:-1], table[-2] * above, table[-1:]])

    programs = [goal.programs[x.programs[0]] for x in chain.types]
    duty = [x.length.mean() / (x.length.mean() + (0 if x.gap is None else x.gap.mean())) for x in programs]
    power = goal.program_w[[x.programs[0] for x in chain.types]].clip(1e-9) * duty
    tilts = np.ones((len(quieter), 1)), (power / power.max()) ** (2.0**busier)[:, None]
    chain = replace(
        chain,
        by_kind=extended(chain.by_kind, *tilts),
        openings=None if chain.openings is None else extended(chain.openings, *tilts),
        gaps=extended(np.ones(len(chain.by_kind)), np.array(LONGER_GAPS), np.array(SHORTER_GAPS)),
    )
    if isinstance(schedule, Habit):
        return replace(
            schedule, days=days, chain=chain, rates=extended(schedule.rates, 0.5**quieter, 2.0**busier)
        )
    return replace(schedule, days=days, chain=chain)


def unexplained(energy: Floats, factors: Floats, weights: Floats) -> float:
    """The standard deviation of days' energy around what their `factors` expect, over its mean."""
    if not (weights * energy).any():
        return 0.0
    errors = energy / np.average(energy, weights=weights) - factors / np.average(factors, weights=weights)
    return float(np.sqrt(np.average(errors**2, weights=weights)))


def _with_daily_spread(schedule: Schedule, goal: Goal, seed: int) -> Schedule:
    """Days were sorted by their energy, chance included, and a plan adds its own chance to that."""
    if not schedule.days.borders.size:
        return schedule
    trial, variances = goal.trial, []
    weights, factors = trial.recorded.mean(axis=1), day_factors(schedule.days, trial.days, trial.weather)
    for noise in (LEAST_NOISE, 1):
        noisy = replace(schedule, days=with_noise(schedule.days, noise))
        uses, profiles = goal.plan(noisy, seed, ENERGY_ROUNDS[0])
        uses = uses.select(uses.start >= 0)
        day = uses.profile * len(weights) + (trial.hours(uses.start) // HOURS).astype(np.int64)
        energy = totals(day, goal.program_w[uses.program] * uses.length, profiles * len(weights))
        variances.append(unexplained(energy, np.tile(factors, profiles), np.tile(weights, profiles)) ** 2)
    by_chance = min(variances[0] / max(goal.variation**2, 1e-9), MOST_BY_CHANCE)
    squared = np.interp(goal.variation**2, np.maximum.accumulate(variances), [LEAST_NOISE**2, 1])
    return replace(schedule, days=with_noise(schedule.days, float(squared**0.5), by_chance))


def _with_shares(schedule: Schedule, goal: Goal, uses: PlannedUses, kinds: Ints) -> Schedule:
    """Make each program as common as it was. `kinds` is (profiles, days).

    Where the weather decides the days, that must hold on each kind of day, or a mild one would get a cold
    one's programs.
    """
    day = (goal.trial.hours(uses.start) // HOURS).astype(np.int64).clip(0, kinds.shape[1] - 1)
    planned = np.zeros_like(goal.counts)
    np.add.at(planned, (kinds[uses.profile, day], uses.program), goal.trial.weights(uses.start))
    alike = kind_kernels(len(planned))[1] if schedule.days.scalable else np.ones((len(planned),) * 2)
    planned, recorded = alike @ planned, alike @ goal.counts
    lack = (recorded * (planned.sum(axis=1) / recorded.sum(axis=1))[:, None] + 1) / (planned + 1)
    chain = schedule.chain
    # A type that tends to follow itself is chosen again and again, so it needs less of a push.
    staying = np.diag(chain.after) / chain.after[:-1].sum(axis=1) * [not x.closes for x in chain.types]
    push = lack[:, [x.programs[0] for x in chain.types]] ** (0.8 * (1 - staying).clip(0.1))
    return replace(schedule, chain=replace(chain, by_kind=chain.by_kind * push))


def rounded(schedule: Schedule) -> Schedule:
    """With a chain whose rows each have a largest value of 1, to three digits."""
    chain = schedule.chain

    def tidy(table: Floats) -> Floats:
        return significant(table / table.max(axis=-1, keepdims=True))

    tables = {name: getattr(chain, name) for name in ("after", "by_time", "by_kind", "openings", "by_season")}
    tidied: dict[str, Any] = {name: tidy(table) for name, table in tables.items() if table is not None}
    return replace(schedule, chain=replace(chain, **tidied))
