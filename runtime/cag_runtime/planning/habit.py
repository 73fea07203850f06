"""Planning an appliance that people switch on."""

import numpy as np

from cag_runtime.arrays import Ints, Keys, unroll
from cag_runtime.draws import Choices, derive, uniforms
from cag_runtime.manifest import Habit, Uses
from cag_runtime.planning.bouts import NEVER, Walker
from cag_runtime.planning.calendar import calendar
from cag_runtime.planning.days import DayKinds
from cag_runtime.planning.spans import PlannedUses, Span


class HabitPlanner:
    """Each day draws its number of bouts and their times. A bout that finds the appliance busy waits.

    A day's uses may run on through the next day but no further, so two days back is all that a span
    needs to know: one for the uses that reach into it, and one for the wait that those had.
    """

    def __init__(self, habit: Habit, uses: Uses) -> None:
        self._kinds, self._walker = DayKinds(habit.days), Walker(habit.chain, uses)
        self._bouts, self._times, self._rest = Choices(habit.bouts), Choices(habit.times), habit.rest

    def plan(self, span: Span, keys: Keys) -> PlannedUses:
        days = calendar(span.clock, span.lo, span.hi, 2)
        kinds = self._kinds.draw(span, days)
        width = len(days.days) - 1  # The last day only lends its kind to bouts that run into it.
        kind, day_keys = kinds[:, :-1].ravel(), derive(keys[:, None], days.days[:-1]).ravel()
        counts = self._bouts.draw(kind, uniforms(day_keys)[0])
        home_day, turn = unroll(counts)
        if not len(turn):
            return PlannedUses.none()
        profile, day = np.divmod(home_day, width)
        bout_keys = derive(day_keys[home_day], turn)
        when, within, pause, _ = uniforms(bout_keys)
        # The n-th bout of a day falls in the n-th part of the day's habits: breakfast comes once.
        quarter = self._times.draw(kind[home_day], (turn + when) / counts[home_day])
        wish, limit = days.steps(day, quarter + within), days.midnights[day + 2]
        uses = self._walker.walk(days, kinds, profile, wish, limit, bout_keys)

        last = np.searchsorted(uses.bout, np.arange(len(wish)), side="right") - 1
        busy = uses.start[last] + uses.length[last] - wish + (self._rest * (1 + pause)).astype(np.int64)
        free = np.full(len(counts) + 1, -NEVER)  # Per home and day: when the day before lets go.
        np.maximum.at(free, home_day + 1, _queue(wish, busy, turn) + busy)
        free[::width] = -NEVER
        begin = _queue(np.maximum(wish, free[home_day]), busy, turn)

        opening = np.full(len(counts) + 1, NEVER)
        opening[home_day[turn == 0]] = begin[turn == 0]
        opening[::width] = NEVER
        start = uses.start + (begin - wish)[uses.bout]
        stop = np.minimum(start + uses.length, np.minimum(limit, opening[home_day + 1])[uses.bout])
        return PlannedUses(profile[uses.bout], start, uses.length, stop, uses.use, uses.key).within(span)


def _queue(wish: Ints, busy: Ints, turn: Ints) -> Ints:
    """When each bout begins, if it waits for the earlier ones of its day."""
    begin = wish.copy()
    for place in range(1, turn.max() + 1):
        these = np.flatnonzero(turn == place)
        begin[these] = np.maximum(wish[these], begin[these - 1] + busy[these - 1])
    return begin
