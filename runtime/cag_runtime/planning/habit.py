"""Planning an appliance that people, or a timer, switch on."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.draws import derive, uniforms
from cag_runtime.homes.days import day_kinds, effects
from cag_runtime.homes.home import Home
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Habit
from cag_runtime.planning.activity import ActiveHazard
from cag_runtime.planning.calendar import DAY_MS, HOUR_MS, SATURDAY, weekdays
from cag_runtime.planning.demand import more_days, more_wishes
from cag_runtime.planning.spans import NEVER, PlannedUses, Span
from cag_runtime.planning.walker import Calendar, Walked, Walker, Walks


class Wishes(NamedTuple):
    """When the wish to use the appliance comes, on the scale of the summed hazard.

    Both are (profiles, days).
    """

    first: Floats
    spacing: Floats  # The mean from one to the next, after the first.


class HabitPlanner:
    """Walks blocks of days: wait for a bout by the hazard, run its uses, rest, and wait again.

    A block is first walked as if the appliance were free at its start. Where that clashes with the
    block before, it is walked again from the time at which that one leaves the appliance free. So a
    span needs only its own blocks and two more: one whose uses may run into it, and the one before that.
    """

    def __init__(self, habit: Habit, programs: tuple[Program, ...]) -> None:
        self._habit, self._walker = habit, Walker(habit.chain, programs, habit.rest)
        self._longest = max(int(program.length.max()) + 1 for program in programs)
        self._usual = float(np.mean([program.length.mean() for program in programs]))
        # The hazard, summed over the week from Monday's midnight to each border.
        borders_ms = habit.borders_s * 1000
        self._borders_ms = np.append(np.arange(7)[:, None] * DAY_MS + borders_ms[:-1], 7 * DAY_MS)
        by_weekday = habit.hazard[(np.arange(7) >= SATURDAY).astype(int)]
        self._summed = np.r_[0, (by_weekday * np.diff(borders_ms) / HOUR_MS).cumsum()]
        self._at_midnight = self._summed[:: habit.hazard.shape[1]]

    def plan(self, span: Span, keys: Keys, home: Home) -> PlannedUses:
        per_block, step_ms = self._habit.block_days, span.clock.step
        touched = span.clock.days(span.lo, span.hi) // per_block
        blocks = np.arange(touched[0] - 2, touched[-1] + 1)
        days = np.arange(blocks[0] * per_block, (blocks[-1] + 2) * per_block)
        calendar, rates = self._days(span, home, days)
        wait = partial(
            self._wait, self._wishes(calendar, rates, keys), self._active(span, home, days), step_ms
        )
        walk = partial(self._walker.walk, calendar=calendar, step_ms=step_ms, wait=wait, manner=home.manner)
        block_ms = per_block * DAY_MS
        begin = np.tile(blocks * block_ms, span.n)
        spill = max(block_ms - self._longest * step_ms, 0)  # Leaves the longest use time to end.
        walks = Walks(
            profile=np.arange(span.n).repeat(len(blocks)),
            begin=begin,
            last_bout=begin + block_ms,
            last_use=begin + block_ms + spill,
            key=derive(keys[:, None], blocks).ravel(),
        )
        uses = walk(walks)
        leading = np.arange(len(begin)) % len(blocks) == 0  # Walked only for the time at which they end.
        free, clashing = _clashes(uses, len(begin))
        if len(again := (clashing & ~leading).nonzero()[0]):
            redone = walk(walks._replace(begin=free).select(again))
            both = zip(
                uses.select(~clashing[uses.walk]), redone._replace(walk=again[redone.walk]), strict=True
            )
            uses = Walked._make(map(np.concatenate, both))
        kept = ~leading[uses.walk]
        if home.housing and not self._habit.rates[-1]:  # A bout that runs into a day away ends there.
            cell = calendar.origins(walks.profile[uses.walk]) + uses.start // DAY_MS
            kept &= calendar.kinds.take(cell) != self._habit.days.kinds - 1
        return _on_steps(uses.by_walk(kept), walks, span, block_ms)

    def _days(self, span: Span, home: Home, days: Ints) -> tuple[Calendar, Floats]:
        """The kind of each profile's each day, and its factor on the hazard."""
        law, by_kind, demand = self._habit.days, self._habit.rates, home.demand(span, days)
        if demand is None:
            kinds = day_kinds(law, home, span, days)
            return Calendar(days, kinds), by_kind[kinds]
        per_day = np.diff(self._at_midnight)[weekdays(days)]
        empty_below = law.empty[weekdays(days)] - effects(law, days, home.temperature(span, days))
        more = more_days(demand, by_kind[1:-1].mean() * per_day, empty_below)
        kinds = day_kinds(law, home, span, days, more)
        return Calendar(days, kinds), by_kind[kinds] * more_wishes(by_kind[kinds] * per_day, demand / more)

    def _active(self, span: Span, home: Home, days: Ints) -> ActiveHazard | None:
        if not (home.housing and home.led):
            return None
        borders_ms = np.linspace(0, DAY_MS, home.housing.law.steps + 1) + np.array([[0], [SATURDAY * DAY_MS]])
        own = np.diff(np.interp(borders_ms, self._borders_ms, self._summed))
        activity = home.housing.activity(span, np.arange(days[0], days[-1] + 2))
        return ActiveHazard(activity, days, own, self._usual * span.clock.step / DAY_MS)

    def _wishes(self, calendar: Calendar, rates: Floats, keys: Keys) -> Wishes:
        """A Poisson process through each day, given that it brings at least one wish."""
        weekday = weekdays(calendar.days)
        spacing = 1 / np.maximum(rates, 1e-30)
        any_chance = -np.expm1(-rates * np.diff(self._at_midnight)[weekday])
        uniform = uniforms(derive(derive(keys, NEVER)[:, None], calendar.days))[0]
        first = self._at_midnight[weekday] - np.log1p(-uniform * any_chance) * spacing
        return Wishes(np.where(any_chance > 0, first, np.inf), spacing)

    def _wait(
        self,
        wishes: Wishes,
        active: ActiveHazard | None,
        step_ms: int,
        cell: Ints,
        now: Ints,
        uniform: Floats,
    ) -> tuple[Ints, Bools]:
        """The next wish after `now`, as `Waiting` describes."""
        day, time = np.divmod(now, DAY_MS)
        weekday, first = weekdays(day), wishes.first.take(cell)
        if active:  # The day has as many wishes as ever, at other times.
            before, daily = self._at_midnight[weekday], np.diff(self._at_midnight)[weekday].clip(1e-30)
            summed = before + daily * active.share_by(cell, time)
        else:
            summed = np.interp(weekday * DAY_MS + time, self._borders_ms, self._summed)
        due = np.where(summed < first, first, summed - np.log(uniform) * wishes.spacing.take(cell))
        if active:
            start, opens = active.time_of(cell, (due - before) / daily)
        else:
            start = np.interp(due, self._summed, self._borders_ms).astype(np.int64) - weekday * DAY_MS
            opens = start < DAY_MS
        return day * DAY_MS + np.where(opens, np.maximum(start - start % step_ms, time), DAY_MS), opens


def _clashes(uses: Walked, walks: int) -> tuple[Ints, Bools]:
    """Per walk: when the walk before leaves the appliance free, and whether a use starts before that."""
    free, first = np.full(walks + 1, -NEVER), np.full(walks, NEVER)
    np.maximum.at(free, uses.walk + 1, uses.free)
    np.minimum.at(first, uses.walk, uses.start)
    return free[:-1], first < free[:-1]


def _on_steps(uses: Walked, walks: Walks, span: Span, block_ms: int) -> PlannedUses:
    """A block that was walked twice may still run into the next, whose first use then ends it."""
    profile, start = walks.profile[uses.walk], span.clock.steps(uses.start)
    latest = span.clock.steps(walks.last_bout[uses.walk] + block_ms)
    planned = PlannedUses(
        profile, start, uses.length, np.minimum(start + uses.length, latest), uses.program, uses.key
    )
    return planned.cut_by_next().within(span)
