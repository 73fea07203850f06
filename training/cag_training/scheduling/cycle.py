"""Fitting the schedule of an appliance that runs by itself."""

import numpy as np

from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle
from cag_runtime.model.schema import LONGEST_STEPS
from cag_runtime.times import DAY_S
from cag_training.diary import LEAST_COVERAGE
from cag_training.scheduling.calibration import calibrate
from cag_training.scheduling.chain import fit_chain
from cag_training.scheduling.days import one_kind, sort_days
from cag_training.scheduling.evidence import Evidence
from cag_training.uses.rhythm import STEPWISE_S

USES_PER_BLOCK = 16  # A block is stretched by up to half a use, so it should hold many.


def fit_cycle(evidence: Evidence) -> tuple[Cycle, tuple[Program, ...]]:
    """The schedule, and the programs with their gaps."""
    count, cycles = len(evidence.gaps), evidence.cut.lengths + evidence.gaps
    evidence = evidence.with_gaps(np.ones(count, bool))
    day_model, kinds = one_kind({evidence.recording.name: 1}), np.zeros(0, np.int64)
    slots = evidence.hourly_slots
    if evidence.usage.clock:
        diary = evidence.diary
        plugged_in = evidence.by_day(evidence.starts, np.ones(count)) > 0
        # A day on which no use starts is empty only if it is also idle: a long use may run through it.
        idle = ~plugged_in & (diary.mean_w.max(axis=1) <= evidence.usage.on_above_w)
        known = diary.coverage >= LEAST_COVERAGE * diary.coverage.max()
        energy = (diary.daily_w - evidence.usage.idle_w).clip(1e-6) * ~idle
        day_model, kinds = sort_days(evidence, energy, known)
        if cycles.max() == 1:  # Each step is a use of its own, and can keep to its own time of day.
            slots = max(int(DAY_S // max(evidence.recording.period_s, STEPWISE_S)), 1)
    chain = fit_chain(evidence, np.zeros(count, bool), day_model, kinds, slots)
    block = int(np.clip(USES_PER_BLOCK * np.average(cycles, weights=cycles**0.5), 2, LONGEST_STEPS))
    unplugged = [0] if day_model.empty.max() > day_model.empty.min() or (kinds == 0).any() else []
    cycle = Cycle(day_model, chain, np.array(unplugged, np.int64), block)
    return calibrate(cycle, evidence, kinds), evidence.programs
