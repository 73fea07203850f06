"""Fitting the schedule of an appliance that runs by itself."""

from dataclasses import replace
from functools import partial

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle
from cag_runtime.model.schema import LONGEST_STEPS
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.times import DAY_S
from cag_training.diary import HOURS, LEAST_COVERAGE
from cag_training.scheduling.calibration import LARGEST_CHANGE, Levers, calibrate
from cag_training.scheduling.days import one_kind, sort_days
from cag_training.scheduling.evidence import Evidence
from cag_training.uses.grouping import group_means

USES_PER_BLOCK = 16  # A block is stretched by up to half a use, so it should hold many.
MOST_SLOTS = 96
HOURLY_GAIN = 2.0


def fit_cycle(evidence: Evidence) -> tuple[Cycle, tuple[Program, ...]]:
    """The schedule, and the programs with their gaps."""
    count, cycles = len(evidence.gaps), evidence.cut.lengths + evidence.gaps
    evidence = evidence.with_gaps(np.ones(count, bool))
    day_model, kinds, days = one_kind(evidence.recording.name), np.zeros(0, np.int64), None
    slots = evidence.hourly_slots
    if evidence.usage.clock:
        diary = evidence.diary
        plugged_in = evidence.by_day(evidence.starts, np.ones(count)) > 0
        # A day on which no use starts is empty only if it is also idle: a long use may run through it.
        idle = ~plugged_in & (diary.mean_w.max(axis=1) <= evidence.usage.on_above_w)
        known = diary.coverage >= LEAST_COVERAGE * diary.coverage.max()
        days = evidence.recorded_days((diary.daily_w - evidence.usage.idle_w).clip(1e-6) * ~idle, known)
        day_model, kinds = sort_days(days, evidence.setting)
        if cycles.max() == 1:  # Each step is a use of its own, and can keep to its own time of day.
            slots = int(np.clip(DAY_S // evidence.recording.period_s, 1, MOST_SLOTS))
    chain = evidence.fit_chain(np.zeros(count, bool), day_model, kinds, slots)
    block = int(np.clip(USES_PER_BLOCK * np.average(cycles, weights=cycles**0.5), 2, LONGEST_STEPS))
    unplugged = [0] if day_model.empty.max() > day_model.empty.min() or (kinds == 0).any() else []
    cycle = Cycle(day_model, chain, np.array(unplugged, np.int64), block)
    # Per program: its energy beyond what the mean power would give over its length and gap.
    excess = evidence.energies - cycles * evidence.energies.sum() / cycles.sum()
    tilt = group_means(excess[:, None], evidence.program_of)[:, 0] / (excess.std() + 1e-9)
    tilt = tilt.clip(-3, 3) / 3
    levers = Levers(partial(_busier, tilt), partial(_shifted, tilt))
    return calibrate(cycle, evidence.goal(day_model, days, kinds), levers, evidence.seed), evidence.programs


def _busier(tilt: Floats, cycle: Cycle, change: float) -> Cycle:
    """A cycle has no count of uses to raise, so it favours its programs of much energy."""
    factors = np.exp(np.clip(change, -LARGEST_CHANGE, LARGEST_CHANGE) * tilt)
    return replace(cycle, chain=replace(cycle.chain, by_kind=cycle.chain.by_kind * factors))


def _shifted(tilt: Floats, cycle: Cycle, lack: Floats, uses: PlannedUses) -> Cycle:
    slots = cycle.chain.by_time.shape[1]
    middles_h = (np.arange(slots) + 0.5) * HOURS / slots
    changes = np.interp(middles_h, np.arange(HOURS) + 0.5, lack, period=HOURS)
    by_time = cycle.chain.by_time * np.exp(HOURLY_GAIN * changes[:, None] * tilt)
    return replace(cycle, chain=replace(cycle.chain, by_time=by_time))
