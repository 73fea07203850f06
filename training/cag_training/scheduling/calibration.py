"""Correcting a schedule until what it plans in the long run is what was recorded.

The tables are fitted one at a time and shrunk, and the planner makes bouts wait and cuts them, so
the whole is a little off. Here the runtime's own planner is run, and the tables are nudged.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.stats import wasserstein_distance

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.model.manifest import QUARTERS, Chain, Cycle, Habit, Uses
from cag_training.homes.diary import HOURS
from cag_training.scheduling.trial import Target, Trial, run_trial

ROUNDS = 26
HOUR_ROUNDS = 20  # The last rounds leave the hours alone, so that the energy can settle.
KIND_ROUNDS = 10  # A kind's energy may be out of reach, and pushing for it to the end would skew the whole.
DRAFTS = (1, 2, 3, 4)
CLOSE_ENOUGH = 0.04  # An hour's share of the energy is not chased any closer than this.
CROWDED = 0.15  # In use for this share of a busy day, bouts often collide, and need drafts to choose from.
LOOSENESS = (0.0, 1.0, 1.5, 2.0, 3.0, 5.0)
TOLERATED_SPREAD = 1.1  # Of the days' energy, over the real one, before a day gets one more draft.

Schedule = TypeVar("Schedule", Habit, Cycle)


def calibrate(schedule: Schedule, uses: Uses, target: Target, seed: int) -> Schedule:
    lengths = target.lengths / target.day_steps
    hours = _hourly(target.times, lengths, target.energies) / target.coverage.clip(0.01)
    fitted, scale = schedule, 1.0
    # What makes a day busy: a habit's large uses, and a cycle's uses of high mean power.
    spans = (
        lengths + schedule.chain.gaps / target.day_steps if isinstance(schedule, Cycle) else lengths * 0 + 1
    )
    if isinstance(schedule, Habit):
        schedule = _with_looseness(_with_drafts(schedule, uses, target, seed), uses, target, seed)
    for turn in range(ROUNDS):
        trial = run_trial(schedule, uses, target, seed, turn)
        if not len(trial.type):
            continue
        gain = min(1, 6 / (turn + 1))  # Falling, so that the last rounds average out the noise of each.
        chain = _match_types(schedule.chain, trial, _type_shares(schedule, target, spans, scale), gain)
        credit = gain * (turn < HOUR_ROUNDS) * _credit(trial, hours, target.coverage > 0)
        chain = _match_hours(chain, trial, credit)
        if turn < KIND_ROUNDS:
            chain = _match_kinds(chain, trial, target, spans, gain)
        shortfall = target.daily_energy / trial.day_energies.mean()
        scale = float(np.clip(scale * shortfall ** min(1, 5 / (turn + 1)), 0.4, 2.5))
        if isinstance(schedule, Habit) and isinstance(fitted, Habit):
            quarter = (trial.start % 1 * QUARTERS).astype(int)
            schedule = replace(
                schedule,
                bouts=_scaled_counts(fitted.bouts, scale),
                times=schedule.times
                * np.exp(_mean_by(quarter, credit, QUARTERS, trial.energy / trial.energy.mean())),
                daily_energies=(fitted.daily_energies * scale).round(4),
            )
        schedule = replace(schedule, chain=chain)
    chain = replace(schedule.chain, after=_tidy(schedule.chain.after), by_time=_tidy(schedule.chain.by_time))
    if isinstance(schedule, Habit):
        schedule = replace(schedule, times=_tidy(schedule.times), bouts=_tidy(schedule.bouts))
    return replace(schedule, chain=chain)


def _with_drafts(habit: Habit, uses: Uses, target: Target, seed: int) -> Habit:
    """The fewest drafts of a day with which the days differ no more than the real ones."""
    busiest = target.days.energy.max() / target.energies.sum() * target.lengths.sum()
    crowded = busiest > CROWDED * target.day_steps
    for drafts in DRAFTS[-2:] if crowded else DRAFTS:
        habit = replace(habit, drafts=drafts)
        energies = run_trial(habit, uses, target, seed, ROUNDS).day_energies
        if energies.std() <= TOLERATED_SPREAD * target.days.variation * energies.mean():
            break
    return habit


def _with_looseness(habit: Habit, uses: Uses, target: Target, seed: int) -> Habit:
    """The looseness with which a day's idle times are most like the real ones."""

    def rests(start: Floats, length: Floats) -> Floats:
        """In days: before a day's first use, between its uses, and after its last."""
        day, stop = np.floor(start), start + length
        same = (np.diff(day) == 0) & (np.diff(start) > 0)
        before, after = (start - day)[np.r_[True, ~same]], (day + 1 - stop)[np.r_[~same, True]]
        roots: Floats = np.sqrt(np.r_[before, (start[1:] - stop[:-1])[same], after].clip(0))
        return roots

    def distance(candidate: Habit) -> float:
        trial = run_trial(candidate, uses, target, seed, ROUNDS)
        return (
            float(wasserstein_distance(real, rests(trial.start, trial.length))) if len(trial.start) else 0.0
        )

    real = rests(target.times, target.lengths / target.day_steps)
    return min((replace(habit, looseness=looseness) for looseness in LOOSENESS), key=distance)


def _type_shares(schedule: Habit | Cycle, target: Target, spans: Floats, scale: float) -> Floats:
    """As recorded; but a cycle has no count of uses to scale, so its shares are tilted to its energy."""
    types, days = schedule.chain.types, target.days
    shares = np.bincount(types) / len(types)
    if isinstance(schedule, Habit):
        return shares
    excess = target.energies - spans * scale * target.daily_energy / days.mix[days.energy > 0].sum()
    excess = np.bincount(types, excess) / np.bincount(types)
    tilted = shares * np.exp(np.linspace(-1, 1, 2001)[:, None] * (excess / (excess.std() + 1e-9)).clip(-3, 3))
    tilted /= tilted.sum(axis=1, keepdims=True)
    best: Floats = tilted[np.abs(tilted @ excess).argmin()]
    return best


def _match_types(chain: Chain, trial: Trial, shares: Floats, gain: float) -> Chain:
    wanted = shares * len(trial.type)
    seen = np.bincount(trial.type, minlength=len(wanted))
    return replace(chain, after=chain.after * ((wanted + 2) / (seen + 2)) ** min(0.7, 2 * gain))


def _credit(trial: Trial, hours: Floats, recorded: Bools) -> Floats:
    """Per use: by what log factor the hours that it covers fall short of their share of the energy."""
    floor = 0.1 / HOURS
    wanted, planned = (x * recorded for x in (hours, _hourly(trial.start, trial.length, trial.energy)))
    lack = np.log((wanted / (wanted.sum() + 1e-9) + floor) / (planned / (planned.sum() + 1e-9) + floor))
    lack -= lack.clip(-CLOSE_ENOUGH, CLOSE_ENOUGH)
    sums = np.r_[0, lack.cumsum()] / HOURS

    def integral(time: Floats) -> Floats:
        within: Floats = np.interp(time % 1, np.linspace(0, 1, HOURS + 1), sums)
        return within + np.floor(time) * float(sums[-1])

    credit: Floats = (integral(trial.start + trial.length) - integral(trial.start)) / trial.length
    return credit


def _match_hours(chain: Chain, trial: Trial, credit: Floats) -> Chain:
    """Favour large uses where they fill hours that lack energy."""
    _, slots, count = chain.by_time.shape
    if slots == 1:
        return chain
    cell = (trial.start % 1 * slots).astype(int) * count + trial.type
    tilt = _mean_by(
        cell, credit * np.minimum(trial.energy / trial.energy.mean(), 3), slots * count, np.ones(len(cell))
    )
    return replace(chain, by_time=chain.by_time * np.exp(tilt / 2).reshape(slots, count))


def _match_kinds(chain: Chain, trial: Trial, target: Target, spans: Floats, gain: float) -> Chain:
    """Favour the types of much energy per span on the kinds of day that lack energy."""
    days, kinds = target.days, trial.day_kinds
    if days.variation == 0:
        return chain
    planned = np.bincount(kinds, trial.day_energies, len(days.mix)) / np.bincount(
        kinds, None, len(days.mix)
    ).clip(1)
    lack = np.where(planned > 0, days.energy / (days.mix @ days.energy) - planned / (days.mix @ planned), 0)
    power = np.bincount(chain.types, target.energies) / np.bincount(chain.types, spans)
    mean, spread = power[trial.type].mean(), power[trial.type].std() + 1e-9
    tilt = (lack * mean / spread).clip(-0.3, 0.3)[:, None] * ((power - mean) / spread).clip(-3, 3)
    return replace(chain, by_time=chain.by_time * np.exp(gain / 2 * tilt)[:, None])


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
    """Per row: the distribution of a count times `scale`, rounded up or down at random."""
    counts = np.arange(chances.shape[1]) * scale
    scaled: Floats = chances @ (1 - np.abs(counts[:, None] - np.arange(np.ceil(counts[-1]) + 1))).clip(0)
    return scaled


def _mean_by(group: Ints, values: Floats, size: int, weights: Floats) -> Floats:
    """Drawn towards 0 for a group of little weight."""
    means: Floats = totals(group, values * weights, size) / (totals(group, weights, size) + 3)
    return means


def _tidy(table: Floats) -> Floats:
    """Rows that sum to 1, to four significant digits."""
    shares = table / table.sum(axis=-1, keepdims=True)
    return np.array([float(f"{share:.4g}") for share in shares.ravel()]).reshape(table.shape)
