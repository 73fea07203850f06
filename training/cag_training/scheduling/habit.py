"""Fitting the schedule of an appliance that people, or a timer, switch on."""

import math

import numpy as np
from scipy.special import xlogy

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import LONGEST_BLOCK_DAYS, Habit
from cag_runtime.times import DAY_S
from cag_training.diary import LEAST_COVERAGE, Diary, local_days
from cag_training.homes.effects import LEAST_GAIN
from cag_training.scheduling.calibration import calibrate
from cag_training.scheduling.chain import fit_chain
from cag_training.scheduling.days import sort_days
from cag_training.scheduling.evidence import Evidence
from cag_training.scheduling.hazard import Exposure, as_parts, fit_hazards, likeliest_rate, partition
from cag_training.uses.occasions import FEWEST_OCCASIONS, held_out
from cag_training.uses.quantiles import fit_quantiles, log_likelihood, significant

RESTS_S = (0, 1800, 3600, 7500, 4 * 3600)  # A use within the rest after another belongs to its session.
MOST_FOLLOWING = 0.7  # Of the uses. With more in sessions, the clock would have too little say.
CELL_S = 60
NEARLY_WHOLE = 0.95


def fit_habit(evidence: Evidence) -> tuple[Habit, tuple[Program, ...]]:
    """The schedule, and the programs with their gaps."""
    rest = _choose_rest(evidence)
    followed, exposure = _followed(evidence, rest), _exposure(evidence, rest)
    evidence = evidence.with_gaps(followed)
    day_model, kinds = sort_days(evidence, *_daily_energy(evidence, followed, exposure))

    active = exposure.active
    at_home = active & (kinds < day_model.kinds - 1)
    hazards = fit_hazards(exposure.select(at_home if at_home.any() else active), evidence.seasonal)
    # What a habit does in hours that were never recorded cannot be guessed.
    hours = (np.arange(hazards.shape[1]) * exposure.cell_s // 3600).astype(np.int64)
    hazards *= (evidence.diary.recorded.sum(axis=0)[hours] > 0) | exposure.free.any(axis=0)
    rates = np.zeros(day_model.kinds)
    for kind in range(1, day_model.kinds):
        # Only a timer runs on while the home is away.
        if kind < day_model.kinds - 1 or ((kinds == kind).any() and active[kinds == kind].mean() > 0.5):
            rates[kind] = likeliest_rate(exposure.select(active & (kinds == kind)), hazards, prior_sd=1)
    longest = max(program.length.max() for program in evidence.programs)
    block_days = math.ceil(1.5 * (longest + rest) * evidence.recording.period_s / DAY_S)
    borders_s, per_hour = as_parts(hazards, exposure.cell_s)
    habit = Habit(
        days=day_model,
        chain=fit_chain(evidence, ~followed, day_model, kinds, evidence.hourly_slots),
        rates=significant(rates),
        borders_s=borders_s,
        hazard=significant(per_hour),
        rest=rest,
        block_days=min(block_days * (1 + (block_days > 2)), LONGEST_BLOCK_DAYS),
        by_hand=evidence.usage.by_hand and not day_model.scalable,
    )
    return calibrate(habit, evidence, kinds), evidence.programs


def _followed(evidence: Evidence, rest: int) -> Bools:
    """Per use: whether the next one belongs to its session. Too few such uses to learn from count as none."""
    followed = (
        np.array([use.followed for use in evidence.cut.uses]) & (evidence.gaps >= 0) & (evidence.gaps < rest)
    )
    return np.asarray(followed & (len(np.unique(evidence.cut.occasions[followed])) >= FEWEST_OCCASIONS))


def _choose_rest(evidence: Evidence) -> int:
    """The rest, in steps, under which the starts are likeliest."""
    period_s, gaps = evidence.recording.period_s, evidence.gaps

    def score(rest: int) -> float:
        followed, exposure = _followed(evidence, rest), _exposure(evidence, rest)
        unexplained = (gaps >= 0) & (gaps < rest) & ~followed
        if followed.mean() > MOST_FOLLOWING or unexplained.sum() > 0.02 * len(gaps):
            return -np.inf
        whether = xlogy(followed.sum(), followed.mean()) + xlogy((~followed).sum(), (~followed).mean())
        lengths, occasions = gaps[followed], evidence.cut.occasions[followed]
        when = math.log(exposure.cell_s / period_s) * followed.sum()  # Gaps are counted in steps.
        for out in held_out(occasions):
            when += log_likelihood(fit_quantiles(lengths[~out], occasions[~out]), lengths[out])
        return float(partition(exposure)[1] + whether + when)

    rests = sorted({max(round(seconds / period_s), evidence.usage.pause + 1) for seconds in RESTS_S})
    return max(rests, key=lambda rest: score(rest) - LEAST_GAIN * (rest > rests[0]))


def _exposure(evidence: Evidence, rest: int) -> Exposure:
    """An appliance is free where it was recorded, outside any use and the rest after it."""
    recording, usage, days = evidence.recording, evidence.usage, evidence.diary.days
    cell_s = max(CELL_S, recording.period_s)
    width = math.ceil(DAY_S / cell_s)

    def cells(steps: list[int]) -> Ints:
        """The cells of the steps in order of time, counted through the diary's days."""
        day, time = np.divmod(local_days(recording, np.sort(steps).astype(np.int64)), 1)
        row = days.searchsorted(day)
        in_day = (time * DAY_S / cell_s).astype(np.int64) * (days.take(row, mode="clip") == day)
        return np.asarray(row * width + in_day)

    def covered(first: Ints, end: Ints) -> Bools:
        size = len(days) * width
        rises, falls = (np.bincount(x.clip(max=size), minlength=size + 1) for x in (first, end))
        return ((rises - falls).cumsum()[:-1] > 0).reshape(-1, width)

    stretches, found = recording.stretches, usage.found
    free = covered(cells([x.start for x in stretches]), cells([x.stop - 1 for x in stretches]) + 1)
    free &= ~covered(cells([x.start for x in found]), cells([x.start + x.length + rest for x in found]))
    free &= ~covered(cells([x.start for x in usage.led]), cells([x.stop for x in usage.led]))
    opens = np.r_[True, ~_followed(evidence, rest)[:-1]]
    openers = [use for use, opened in zip(evidence.cut.uses, opens, strict=True) if opened]
    # A use that is set aside because a gap cut its end has still been seen to start.
    known = {use.start for use in usage.uses}
    unended = [use for use in found if use.cut_end and not use.cut_start and use.start not in known]
    first = cells([use.start for use in openers + unended])
    started = covered(first, first + 1)
    return Exposure(days, free | started, started, cell_s)


def _daily_energy(evidence: Evidence, followed: Bools, exposure: Exposure) -> tuple[Floats, Bools]:
    """Each day's energy, and whether that is known. A session's counts for the day on which it starts."""
    diary, opens = evidence.diary, np.r_[True, ~followed[:-1]]
    opened: Floats = evidence.starts[opens][opens.cumsum() - 1]
    seen = _share_seen(diary, evidence.usage.idle_w)
    known = seen >= LEAST_COVERAGE * seen.max()
    energy = evidence.by_day(opened, evidence.energies) / np.where(known, seen, 1)
    known &= ~exposure.active | (energy > 0)  # A use that a gap cut shows too little of its day.
    return energy, known


def _share_seen(diary: Diary, idle_w: float) -> Floats:
    """Per day: the share of the usual energy that the recording could have seen.

    Where enough days were seen nearly whole, those count as whole and the others not at all.
    """
    above_standby = (diary.mean_w - idle_w).clip(0) * diary.recorded
    usual = above_standby.sum(axis=0) / (diary.recorded.sum(axis=0) + 1e-9)
    seen = diary.recorded.clip(max=1) @ usual / usual.sum() if usual.any() else diary.coverage
    whole = seen >= NEARLY_WHOLE * seen.max()
    return whole * 1.0 if whole.sum() >= max(FEWEST_OCCASIONS, len(seen) / 4) else seen
