"""Planning an appliance that people switch on."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys, totals, unroll
from cag_runtime.draws import Choices, derive, uniforms
from cag_runtime.model.manifest import QUARTERS, Habit, Uses
from cag_runtime.planning.bouts import NEVER, Walker
from cag_runtime.planning.calendar import calendar
from cag_runtime.planning.days import DayKinds
from cag_runtime.planning.spans import PlannedUses, Span

WAIT_COST = 2  # An hour of waiting counts as missing the day's energy by a twelfth.


class HabitPlanner:
    """Each day draws its number of bouts and their times. A bout that finds the appliance busy waits.

    A day's uses may run on past its end, but only so far. So a span needs only the
    days that can reach into it, and the one before, for the wait that those had.
    """

    def __init__(self, habit: Habit, uses: Uses) -> None:
        self._habit, self._kinds, self._walker = habit, DayKinds(habit.days), Walker(habit.chain, uses)
        self._bouts, self._times = Choices(habit.bouts), Choices(habit.times)

    def plan(self, span: Span, keys: Keys) -> PlannedUses:
        spill = self._habit.spill
        days, drafts = calendar(span.clock, span.lo - spill, span.hi, 1), self._habit.drafts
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
        when, within, pause, stray = uniforms(bout_keys)
        share = (turn + when + self._habit.looseness * (stray - 0.5)) / counts[draft] % 1
        quarter = self._times.draw(kind[home_day], share.clip(1e-6, 1 - 1e-6))
        fine = np.sort(((draft * QUARTERS + quarter) << 16) + (within * 2**16).astype(np.int64))
        fine %= QUARTERS << 16  # Sorting as whole numbers has put each draft's bouts in order.
        wish, limit = days.steps(day, fine / 2**16), days.midnights[day + 1] + spill
        # A day none of whose drafts begins within the span can be left out whole.
        needed = np.flatnonzero(totals(home_day, wish < span.hi)[home_day])
        draft, turn, home_day, profile = (x[needed] for x in (draft, turn, home_day, profile))
        bout_keys, pause, wish, limit = bout_keys[needed], pause[needed], wish[needed], limit[needed]
        uses = self._walker.walk(days, kinds, profile, wish, limit, bout_keys)
        last = uses.lasts(len(wish))
        rest = (self._habit.rest * (1 + pause / 2)).astype(np.int64)
        busy = uses.start[last] + uses.length[last] - wish + rest
        queued = _queue(wish, busy, turn)

        waits = totals(draft, queued - wish, len(counts)) * (span.clock.step / span.clock.quarter / QUARTERS)
        energies = totals(draft[uses.bout], self._habit.energies[uses.use], len(counts))
        kept = np.flatnonzero(self._best_drafts(kind, energies, waits)[draft])
        home_day, turn, busy = home_day[kept], turn[kept], busy[kept]
        free = np.full(len(kind) + 1, -NEVER)  # When the day before lets go, had it not waited itself.
        np.maximum.at(free, home_day + 1, queued[kept] + busy)
        free[::width] = -NEVER
        begin = np.full(len(wish), NEVER)
        begin[kept] = _queue(np.maximum(wish[kept], free[home_day]), busy, turn)
        # A later day's first bout ends whatever is still running.
        opening = np.full((span.n, width + 1), NEVER)
        opening[np.divmod(home_day[turn == 0], width)] = begin[kept[turn == 0]]
        following = np.minimum.accumulate(opening[:, :0:-1], axis=1)[:, ::-1].ravel()

        limit = np.minimum(limit, following[draft // drafts])[uses.bout]
        start = uses.start + (begin - wish)[uses.bout]
        stop = np.minimum(start + uses.length, limit)
        return PlannedUses(profile[uses.bout], start, uses.length, stop, uses.use, uses.key).within(span)

    def _best_drafts(self, kind: Ints, energies: Floats, waits: Floats) -> Bools:
        """Per draft: whether it is its day's best, by its energy and by how long, in days, its bouts wait."""
        drafts, usual = self._habit.drafts, self._habit.daily_energies[kind, None]
        miss = np.abs(energies.reshape(-1, drafts) - usual) + WAIT_COST * usual * waits.reshape(-1, drafts)
        best: Bools = (miss.argmin(axis=1)[:, None] == np.arange(drafts)).ravel()
        return best


def _queue(wish: Ints, busy: Ints, turn: Ints) -> Ints:
    """When each bout begins, if it waits for the earlier ones of its day."""
    before = busy.cumsum() - busy
    before -= before[np.arange(len(turn)) - turn]
    apart = (turn == 0).cumsum() * NEVER  # Keeps the running maximum within each day.
    begin: Ints = np.maximum.accumulate(wish - before + apart) - apart + before
    return begin
