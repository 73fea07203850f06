"""When cars leave. That follows from the uses as planned, so control never moves it."""

from math import ceil

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.clock import HOUR_MS
from cag_runtime.draws import derive, uniform
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.model.parking import LONGEST_IDLE_H, SOON_H
from cag_runtime.planning.plans import PlannedUses


def with_parking(load: Load, span: Span) -> Span:
    """The steps whose uses decide the departures within `span`."""
    hour = HOUR_MS / load.period_ms
    return span.wider(ceil(LONGEST_IDLE_H * hour), ceil(SOON_H * hour) + 1) if load.learned.parking else span


def departures(load: Load, span: Span, uses: PlannedUses) -> Ints:
    """(2, departures), within `span` or at its ends: each one's profile, and its milliseconds from step 0."""
    if not load.learned.parking:
        return np.zeros((2, 0), np.int64)
    profile, charged, hour = uses.profile, uses.stop, HOUR_MS / load.period_ms
    until_next_h = (
        np.where(np.diff(profile, append=-1) == 0, np.roll(uses.start, -1) - charged, np.inf) / hour
    )
    draws = uniform(derive(load.keys(span, "departure")[profile], charged))
    idle_h = load.learned.parking.draw_idle_h(span.clock.wall_times(charged) // 1000, until_next_h, draws)
    gone = charged + np.rint(idle_h * hour).astype(np.int64)
    return np.array([profile, gone * load.period_ms])[:, (gone >= span.lo) & (gone <= span.hi)]
