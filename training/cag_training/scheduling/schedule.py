"""An appliance's schedule, from its uses."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.model.manifest import LONGEST_STEPS, QUARTERS, Chain, Cycle, Days, Habit, Uses
from cag_runtime.times import DAY_S
from cag_training.homes.diary import HOURS, Diary, local_days
from cag_training.recording import Recording
from cag_training.scheduling.calibration import calibrate
from cag_training.scheduling.chain import SLOTS, Observed, fit_factors, redraw_sd, sort_uses
from cag_training.scheduling.days import SortedDays, sort_days
from cag_training.scheduling.trial import Target
from cag_training.uses.finding import Usage
from cag_training.uses.mending import UNKNOWN, Use

REST_S = 3600  # A longer gap ends a bout: the next use comes at its own time of day.
SPILL_S = 22 * 3600  # Just under a day, so that a profile from midnight plans one day fewer.
USES_PER_BOUT = 24  # A cycle's bout is stretched by up to half a use, so it should hold many.
BORROWED_BOUTS = 4  # A kind of day takes its times partly from the other kinds, as if it had this many more.
USE_SD, GAP_SD = 0.1, 0.15  # The most by which the length of a use, and of a gap, is redrawn.


def fit_schedule(
    recording: Recording, usage: Usage, own: list[Use], uses: Uses, shared: dict[str, float], seed: int
) -> tuple[Habit | Cycle, Uses]:
    """The schedule of the `own` uses, which are the first of `uses`; and `uses` with their spreads."""
    idle_w = np.concatenate(usage.idle).mean(dtype=float) if usage.idle else 0.0
    lengths, step_h = np.array([use.length for use in own]), recording.period_s / 3600
    energies = np.array([max(use.watts.mean(dtype=float) - idle_w, 1e-6) for use in own]) * lengths * step_h
    gaps, day_steps = np.array([use.gap for use in own]), DAY_S / recording.period_s
    rest = max(round(REST_S / recording.period_s), 1)
    timed = _timed(gaps, rest)
    closing = ((gaps == UNKNOWN) | ((gaps > rest) & ~timed)) & (usage.rhythm == "habit")
    follows = np.r_[False, (np.array([use.followed for use in own]) & ~closing)[:-1]]
    opening = ~follows | (usage.rhythm == "cycle")

    if usage.clock:
        diary, started = Diary.of(recording), local_days(recording, np.array([use.start for use in own]))
        day = diary.days.searchsorted(np.floor(started))
        exposure = diary.exposure(idle_w) if usage.rhythm == "habit" else diary.coverage
        days = sort_days(diary, totals(day, energies, len(diary.days)), exposure, seed)
        kinds, times, coverage = days.kinds[day], started % 1, diary.recorded.sum(axis=0)
    else:
        one = np.ones(1)
        days = SortedDays(np.zeros(1, np.int64), np.ones((7, 1)), one, 0, one < 0, one, np.ones(7))
        kinds, times, coverage = np.zeros(len(own), np.int64), np.zeros(len(own)), np.ones(HOURS)
        day = kinds
        # Long enough for some of its longest cycles, and no longer: a short profile plans all of it.
        cycles = lengths + gaps
        day_steps = int(np.clip(8 * np.average(cycles, weights=cycles), QUARTERS, LONGEST_STEPS))

    observed = Observed(own, gaps * ~closing, closing, opening, kinds, times)
    types = sort_uses(observed, seed)
    after, by_time = fit_factors(observed, types, len(days.mix), SLOTS if usage.clock else 1)
    gap_sd = np.where(timed, 0, redraw_sd(observed.gaps, types, GAP_SD))
    chain = Chain(types, observed.gaps, gap_sd, np.unique(types[closing]), after, by_time)
    # A program of many segments gets its variety from theirs; stretching it whole would upset its timers.
    length_sd = np.minimum(redraw_sd(lengths, types, USE_SD), 3 * USE_SD / np.sqrt(uses.sizes[: len(own)]))
    uses = replace(uses, length_sd=np.r_[length_sd.round(3), uses.length_sd[len(own) :]])
    calendar = Days(days.by_weekday.round(5), shared)

    found = np.array([(use.watts.mean(dtype=float) - idle_w) * use.length * step_h for use in usage.found])
    daily_energy = found.sum() * day_steps / recording.steps
    if usage.rhythm == "habit":  # What a habit does in hours that went unrecorded cannot be guessed.
        begun = np.floor(local_days(recording, np.array([use.start for use in usage.found])))
        counted = found[days.kinds[diary.days.searchsorted(begun)] >= 0].sum()
        daily_energy = counted / exposure[days.kinds >= 0].sum() or daily_energy
    target = Target(energies, lengths, times + day, daily_energy, day_steps, days, coverage)
    if usage.rhythm == "habit":
        bouts = _bout_counts(np.bincount(day[opening], minlength=len(diary.days)) / exposure.clip(1e-9), days)
        starts = _bout_times(times[opening], kinds[opening], days)
        spill = int(min(max(SPILL_S / recording.period_s, 1.3 * lengths.max()), LONGEST_STEPS))
        habit = Habit(calendar, chain, bouts, starts, 0.0, rest, spill, 1, energies.round(4), days.energy)
        return calibrate(habit, uses, target, seed), uses
    per_day = int(np.clip(day_steps / (lengths + gaps).mean() / USES_PER_BOUT, 1, 24)) if usage.clock else 1
    cycle = Cycle(
        calendar, chain, per_day, np.flatnonzero(days.energy == 0), None if usage.clock else int(day_steps)
    )
    return calibrate(cycle, uses, target, seed), uses


def _timed(gaps: Ints, rest: int) -> Bools:
    """Gaps of a few hours that recur to within a percent: a timer that the use before has started."""
    long = np.sort(gaps[gaps > rest])
    alike = long.searchsorted(gaps * 1.01, side="right") - long.searchsorted(gaps * 0.99)
    timed: Bools = (alike >= max(5, len(long) / 5)) & (gaps < 4 * rest)
    # Several in a row are a clock's doing. Chained, they would drift off their hours.
    return timed & ~np.roll(timed, 1) & ~np.roll(timed, -1)


def _bout_counts(per_day: Floats, days: SortedDays) -> Floats:
    """(kinds, most + 1). A day recorded in part has a fractional count, shared between its neighbours."""
    known = days.kinds >= 0
    counts = np.arange(np.ceil(per_day[known].max()) + 1)
    nearness = (1 - np.abs(per_day[known, None] - counts)).clip(0)
    table = np.zeros((len(days.mix), len(counts)))
    np.add.at(table, days.kinds[known], nearness)
    if not table[:, 1:].any():  # Its only uses fell on days of which little was recorded.
        table = np.tile([1 - (share := min(1 / len(per_day), 1)), share], (len(table), 1))
    chances: Floats = table / table.sum(axis=1, keepdims=True)
    return chances


def _bout_times(times: Floats, kinds: Ints, days: SortedDays) -> Floats:
    """(kinds, 96). Each start is spread as widely as its neighbours lie, so a timer stays sharp."""
    quarters = times * QUARTERS
    ring = np.sort(np.r_[quarters - QUARTERS, quarters, quarters + QUARTERS])
    place, reach = ring.searchsorted(quarters), min(len(times), max(3, int(len(times) ** 0.5 / 2)))
    width = np.clip(np.minimum(ring[place + reach] - quarters, quarters - ring[place - reach]), 0.2, 5)
    distance = (np.arange(QUARTERS) + 0.5 - quarters[:, None] + QUARTERS / 2) % QUARTERS - QUARTERS / 2
    kernels = np.exp(-0.5 * (distance / width[:, None]) ** 2) * (np.abs(distance) <= 3 * width[:, None])
    kernels /= kernels.sum(axis=1, keepdims=True)
    rows = []
    for kind, weekend in enumerate(days.weekend):
        alike = (days.weekend[kinds] == weekend) & (kinds >= 0)
        borrowed = kernels[alike if alike.any() else slice(None)].mean(axis=0)
        rows.append(kernels[kinds == kind].sum(axis=0) + BORROWED_BOUTS * borrowed)
    return np.array(rows)
