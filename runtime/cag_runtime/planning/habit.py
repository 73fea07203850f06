"""Planning an appliance that people switch on."""

import numpy as np

from cag_runtime.arrays import Ints, Keys, unroll
from cag_runtime.draws import Choices, derive, uniforms
from cag_runtime.manifest import Habit, Uses
from cag_runtime.planning.bouts import NEVER, Walked, Walker
from cag_runtime.planning.calendar import calendar
from cag_runtime.planning.days import DayKinds
from cag_runtime.planning.spans import PlannedUses, Span


class HabitPlanner:
    """Each day draws its number of bouts and their times. A bout that finds the appliance busy waits.

    A day's uses may run on through the next day but no further, so two days back is all that a span
    needs to know: one for the uses that reach into it, and one for the wait that those had.
    """

    def __init__(self, habit: Habit, uses: Uses) -> None:
        self._habit, self._kinds, self._walker = habit, DayKinds(habit.days), Walker(habit.chain, uses)
        self._bouts, self._times = Choices(habit.bouts), Choices(habit.times)

    def plan(self, span: Span, keys: Keys) -> PlannedUses:
        days, drafts = calendar(span.clock, span.lo, span.hi, 2), self._habit.drafts
        kinds = self._kinds.draw(span, days)
        width = len(days.days) - 1  # The last day only lends its kind to bouts that run into it.
        kind = kinds[:, :-1].ravel()
        draft_keys = derive(
            keys[:, None], (days.days[:-1, None] * drafts + np.arange(drafts)).ravel()
        ).ravel()
        counts = self._bouts.draw(kind.repeat(drafts), uniforms(draft_keys)[0])
        draft, turn = unroll(counts)
        home_day = draft // drafts
        profile, day = np.divmod(home_day, width)
        bout_keys = derive(draft_keys[draft], turn)
        when, within, pause, _ = uniforms(bout_keys)
        # The n-th bout of a day falls in the n-th part of the day's habits: breakfast comes once.
        quarter = self._times.draw(kind[home_day], (turn + when) / counts[draft])
        wish, limit = days.steps(day, quarter + within), days.midnights[day + 2]
        uses = self._walker.walk(days, kinds, profile, wish, limit, bout_keys)
        last = uses.lasts(len(wish))
        busy = uses.start[last] + uses.length[last] - wish + (self._habit.rest * (1 + pause)).astype(np.int64)

        kept = self._best_drafts(uses, draft, kind)[draft]
        begin = np.full(len(wish), NEVER)
        begin[kept], opening = _wait(wish[kept], busy[kept], turn[kept], home_day[kept], span.n, width)
        start = uses.start + (begin - wish)[uses.bout]
        stop = np.minimum(start + uses.length, np.minimum(limit, opening[home_day + 1])[uses.bout])
        return PlannedUses(profile[uses.bout], start, uses.length, stop, uses.use, uses.key).within(span)

    def _best_drafts(self, uses: Walked, draft: Ints, kind: Ints) -> np.ndarray:
        """Per draft: whether it is its day's nearest in energy to what that kind of day uses."""
        habit = self._habit
        energy = np.bincount(draft[uses.bout], habit.energies[uses.use], len(kind) * habit.drafts)
        miss = np.abs(energy.reshape(-1, habit.drafts) - habit.daily_energies[kind, None])
        best: np.ndarray = (miss.argmin(axis=1)[:, None] == np.arange(habit.drafts)).ravel()
        return best


def _wait(wish: Ints, busy: Ints, turn: Ints, home_day: Ints, homes: int, width: int) -> tuple[Ints, Ints]:
    """When each bout begins, and when each home's each day has its first. A home has `width` days."""
    later = [np.flatnonzero(turn == place) for place in range(1, turn.max(initial=0) + 1)]

    def queue(earliest: Ints) -> Ints:
        begin = earliest.copy()
        for these in later:
            begin[these] = np.maximum(begin[these], begin[these - 1] + busy[these - 1])
        return begin

    free = np.full(homes * width + 1, -NEVER)  # When the day before lets go, had it not waited itself.
    np.maximum.at(free, home_day + 1, queue(wish) + busy)
    free[::width] = -NEVER
    begin = queue(np.maximum(wish, free[home_day]))
    opening = np.full(homes * width + 1, NEVER)
    opening[home_day[turn == 0]] = begin[turn == 0]
    opening[::width] = NEVER
    return begin, opening
