"""Making a schedule keep its recording's totals.

Its tables are smoothed and fitted one use at a time, while a plan compounds them. So it is planned a few
times, and nudged until each program is as common, and the mean day is right. Its energy is then planned at a
range of settings, and the right one is read off.
"""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy.optimize import isotonic_regression

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.homes.climate import log_factors
from cag_runtime.homes.days import day_shifts
from cag_runtime.model.schedules import SURE, Cycle, Habit
from cag_training.diary import HOURS
from cag_training.homes.effects import LEAST_FACTOR
from cag_training.scheduling.chain import kind_kernels
from cag_training.scheduling.evidence import Evidence
from cag_training.scheduling.trial import Trial
from cag_training.uses.quantiles import significant

ROUNDS = 10
TRIAL_USES = 12_000  # In a small plan.
CHANGES = np.array([-1.5, -0.3, 0, 0.3, 1.5])  # The settings of `_busier` that are tried.
EXTREMES = np.array([-2, -1, 1, 2, 3, 4])  # Kinds of day below the quietest recorded, and above the busiest.

Schedule = TypeVar("Schedule", Habit, Cycle)


def calibrate(schedule: Schedule, evidence: Evidence, kinds: Ints) -> Schedule:
    """`kinds` are those of the diary's days."""
    if not evidence.usage.led:  # A follower's own uses give way to its parent's, which a trial does not have.
        trial = Trial(evidence, schedule.days, kinds)
        for turn, size in enumerate(np.geomspace(TRIAL_USES / 3, 4 * TRIAL_USES, ROUNDS)):
            planned = trial.plan(schedule, evidence.seed + turn, int(size))
            schedule = _with_shares(schedule, trial.real.counts, planned.counts)
            schedule = _with_mean_day(schedule, trial.hourly_lack(planned), evidence)
        if schedule.days.effects:
            schedule = _with_shifts(_with_extreme_kinds(schedule, trial), trial)
        schedule = _with_energy(schedule, trial)
    names = "after", "by_time", "by_kind", "by_season"
    tables = {name: table for name in names if (table := getattr(schedule.chain, name)) is not None}
    return _with_chain(
        schedule, **{k: significant(x / x.max(axis=-1, keepdims=True)) for k, x in tables.items()}
    )


def _with_chain(schedule: Schedule, **tables: Any) -> Schedule:
    return replace(schedule, chain=replace(schedule.chain, **tables))


def _with_shares(schedule: Schedule, recorded: Floats, planned: Floats) -> Schedule:
    """Make each program as common as it was on each kind of day, from the uses by (kind, program)."""
    chain, alike = schedule.chain, kind_kernels(len(planned))[1]
    if isinstance(schedule, Habit) and not schedule.days.scalable:  # Its kinds differ mostly by their rates.
        alike = np.ones_like(alike)
    wanted, made = alike @ recorded, alike @ planned
    lack = (wanted * (made.sum(axis=1) / wanted.sum(axis=1))[:, None] + 1) / (made + 1)
    # A type that tends to follow itself is chosen again and again, so it needs less of a push.
    staying = np.diag(chain.after) / chain.after[:-1].sum(axis=1) * [not x.closes for x in chain.types]
    push = lack[:, [x.programs[0] for x in chain.types]] ** (0.8 * (1 - staying).clip(0.1))
    return _with_chain(schedule, by_kind=chain.by_kind * push)


def _with_mean_day(schedule: Schedule, lack: Floats, evidence: Evidence) -> Schedule:
    """Favour a habit's starts, or a cycle's programs of much energy, in the hours that lack energy."""
    if isinstance(schedule, Habit):
        usual_s = np.average(evidence.cut.lengths, weights=evidence.energies) * evidence.recording.period_s
        during_h = (schedule.borders_s[:-1, None] + np.linspace(0, usual_s, HOURS)) / 3600
        by_start = lack[during_h.astype(np.int64) % HOURS].mean(axis=1)
        return replace(schedule, hazard=significant(schedule.hazard * np.exp(by_start)))
    chain = schedule.chain
    by_slot = lack[np.arange(chain.slots) * HOURS // chain.slots, None]
    return _with_chain(schedule, by_time=chain.by_time * np.exp(2 * by_slot * evidence.surplus))


def _with_energy(schedule: Schedule, trial: Trial) -> Schedule:
    """Small plans show how the energy responds, and a large one how far off their chance has put it."""

    def excess(change: float, size: int) -> float:
        planned = trial.plan(_busier(schedule, change, trial.evidence), trial.evidence.seed, size)
        return float(np.log(max(planned.energy_wh.sum(), 1e-9) / max(trial.real.energy_wh.sum(), 1e-9)))

    # The slight slope keeps a schedule that hardly responds, such as a timer's, from changing for nothing.
    response = np.maximum.accumulate([excess(change, TRIAL_USES) for change in CHANGES]) + 0.02 * CHANGES
    guess = float(np.interp(0, response, CHANGES))
    wanted = np.interp(guess, CHANGES, response) - excess(guess, 10 * TRIAL_USES)
    return _busier(schedule, float(np.interp(wanted, response, CHANGES)), trial.evidence)


def _busier(schedule: Schedule, change: float, evidence: Evidence) -> Schedule:
    """With more energy for a change above 0, and less below."""
    days = schedule.days
    if days.shifts is not None:  # Each day expects more.
        return replace(schedule, days=replace(days, shifts=(days.shifts - np.c_[[change, 0]]).round(3)))
    if isinstance(schedule, Cycle):  # It has no count of uses to raise.
        return _with_chain(schedule, by_kind=schedule.chain.by_kind * np.exp(change * evidence.surplus))
    # More sessions in a day, and fewer empty days. A weekday that is always or never empty stays so.
    days = replace(days, empty=(days.empty - change / 2 * (np.abs(days.empty) < SURE)).round(3))
    return replace(schedule, days=days, rates=significant(schedule.rates * np.exp(change)))


def _with_shifts(schedule: Schedule, trial: Trial) -> Schedule:
    """Measure the energy that each shift of the days' draws gives, so that a day gets what it expects.

    The recorded days are planned with their shifts moved ever further. Those moved least count most, since
    a day's energy may also depend on the hours of its season.
    """
    days, seen = schedule.days, trial.recorded.any(axis=1)
    hours = trial.recorded[seen].sum(axis=1)
    assert days.effects and days.shifts is not None
    moves = np.arange(-6, 7) * np.abs(np.arange(-6, 7)) / 2
    moved = (replace(schedule, days=replace(days, shifts=days.shifts + np.c_[[0, move]])) for move in moves)
    daily_wh = [trial.plan(x, trial.evidence.seed, TRIAL_USES).energy_wh[seen].sum(axis=1) for x in moved]
    shifts = day_shifts(days, trial.days, trial.temperature_c)[seen] + moves[:, None]
    group, trust = np.unique(shifts.ravel().round(), return_inverse=True)[1], np.exp(-np.abs(moves))[:, None]
    weights = totals(group, (trust * hours).ravel())
    knots, mean_w = (totals(group, (trust * x).ravel()) / weights for x in (shifts * hours, daily_wh))
    expected = np.exp(log_factors(days.effects, trial.days, trial.temperature_c))[seen] @ hours
    factors = isotonic_regression(mean_w, weights=weights).x * expected / trial.real.energy_wh.sum()
    # Where further shifts change nothing, the nearest will do.
    logs, nearest = np.unique(np.log(factors.clip(LEAST_FACTOR)).round(2), return_index=True)
    return replace(schedule, days=replace(days, shifts=np.array([logs, knots[nearest].round(3)])))


def _with_extreme_kinds(schedule: Schedule, trial: Trial) -> Schedule:
    """Add kinds of day beyond the recorded ones, for other weather and for larger and smaller homes.

    The busier have more starts, stronger programs and shorter gaps, until the appliance never stops.
    """
    days, chain, evidence = schedule.days, schedule.chain, trial.evidence
    if days.effects is None or days.effects.by_temperature is None or not days.borders.size:
        return schedule
    recorded, quieter = day_shifts(days, trial.days, trial.temperature_c), EXTREMES < 0
    edges = days.borders[:, np.where(quieter, 0, -1)]
    beyond = np.where(quieter, recorded.min(), recorded.max()) - edges.mean(axis=0)
    added = edges + beyond * (beyond * EXTREMES > 0) + 3 * EXTREMES  # Out of reach of chance alone.
    days = replace(days, borders=np.sort(np.hstack([days.borders, added])).round(3))

    def extended(table: Floats, factors: Floats) -> Floats:
        """Its first row is for empty days, and its last for days away."""
        return np.insert(table, np.where(quieter, 1, -1), table[np.where(quieter, 1, -2)] * factors, axis=0)

    surplus = evidence.surplus[[x.programs[0] for x in chain.types]]
    tilts = np.exp(np.outer(2.0**EXTREMES * ~quieter, 2 * surplus))
    same, gaps = np.ones(len(chain.by_kind)), np.where(quieter, 3.0**-EXTREMES, 1 - EXTREMES / EXTREMES.max())
    chain = replace(chain, by_kind=extended(chain.by_kind, tilts), gaps=extended(same, gaps))
    if isinstance(schedule, Cycle):
        return replace(schedule, days=days, chain=chain)
    # A habit's uses also grow, as far as their lengths differ at all. A timer's stay as they are.
    growth = min(evidence.cut.lengths.std() / evidence.cut.lengths.mean(), 0.5) / 3
    chain = replace(chain, lengths=extended(same, (1 + growth * EXTREMES.clip(0)).round(3)))
    return replace(schedule, days=days, chain=chain, rates=extended(schedule.rates, 2.0**EXTREMES))
