"""When cars leave."""

from dataclasses import replace
from math import ceil

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.batches import plan
from cag_runtime.clock import DAY_MS, HOUR_MS
from cag_runtime.control.queue import opens_a_use
from cag_runtime.draws import derive, uniform
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.model.parking import LONGEST_IDLE_H, SOON_H


class Departures:
    """Of one load, in some homes. They follow from the uses as planned, so control never moves them."""

    def __init__(self, load: Load, span: Span) -> None:
        self._load, self._planned = load, replace(load.own_steps(span), lo=0, hi=0)
        self._profile = self._time_ms = np.zeros(0, np.int64)

    def within(self, span: Span) -> tuple[Ints, Ints]:
        """Of each departure: its profile's row, and the column of the last step in which the car is there."""
        if not self._planned.covers(own := self._load.own_steps(span)):
            self._plan(own.wider(0, DAY_MS // self._load.period_ms))
        column = (self._time_ms - 1) // span.clock.step - span.lo
        inside = (column >= 0) & (column < span.hi - span.lo)
        return self._profile[inside], column[inside]

    def _plan(self, span: Span) -> None:
        load, hour = self._load, HOUR_MS / self._load.period_ms
        assert load.learned.parking
        parts = plan(load, span.wider(ceil(LONGEST_IDLE_H * hour), ceil(SOON_H * hour) + 1))
        parts = parts.select(~load.minor(parts))
        opens = opens_a_use(parts)
        profile, start, charged = parts.profile[opens], parts.start[opens], parts.stop[np.roll(opens, -1)]
        until_next = np.where(np.diff(profile, append=-1) == 0, np.roll(start, -1) - charged, np.inf)
        draws = uniform(derive(span.keys(load.appliance, load.instance, "departure")[profile], charged))
        idle_h = load.learned.parking.draw_idle_h(
            span.clock.wall_times(charged) // 1000, until_next / hour, draws
        )
        self._planned, self._profile = span, profile
        self._time_ms = (charged + np.rint(idle_h * hour).astype(np.int64)) * load.period_ms
