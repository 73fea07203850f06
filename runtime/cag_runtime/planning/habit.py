"""Planning an appliance that people, or a timer, switch on."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys, firsts_of, padded, select, stacked
from cag_runtime.clock import DAY_MS, HOUR_MS, SATURDAY, weekdays
from cag_runtime.draws import derive
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.days import DayKinds
from cag_runtime.homes.demand import more_arrivals, more_days
from cag_runtime.homes.home import Home, Occupancy
from cag_runtime.homes.span import Span
from cag_runtime.model.programs import Program, longest_use
from cag_runtime.model.schedules import Habit
from cag_runtime.planning.blocks import BlockPlanner, Blocks, BlockUses
from cag_runtime.planning.chains import Calendar, Chains
from cag_runtime.planning.hazards import Arrivals, DayShapes
from cag_runtime.planning.plans import NEVER, PlannedUses

# In a house, a habit's own hours count too, so that a shower stays mostly a thing of the morning. The house
# has the shape of the day already, so they count by their root, and no hour is ruled out.
OWN_FLOOR = 0.15
LONGEST_LOOK_AHEAD = 0.25  # Of a day.


class HabitPlanner:
    """Plans blocks of days: wait for a session by the hazard, run its uses, rest, and wait again.

    A block is first planned as if the appliance were free at its start. Where that clashes with the
    block before, it is planned again from the time at which that one leaves the appliance free. So a
    span needs only its own blocks and two more: one whose uses may run into it, and the one before that.
    """

    def __init__(self, habits: Sequence[Habit], programs: Sequence[tuple[Program, ...]]) -> None:
        """The habits have blocks of the same length."""
        self._chains = Chains([x.chain for x in habits], programs, [x.rest for x in habits])
        self._kinds = DayKinds([x.days for x in habits])
        self._row_counts = np.array([len(x.hazard) for x in habits])
        # The rows of all the hazards, and the arrivals that each part of a day expects at a rate of 1.
        borders_ms = padded([x.borders_s * 1000 for x in habits for _ in x.hazard], DAY_MS)
        expected = padded([row for x in habits for row in x.hazard], 0) * np.diff(borders_ms) / HOUR_MS
        self._shapes, self._per_day = DayShapes(borders_ms, expected), expected.sum(axis=1)
        self._block_days, self._rates = habits[0].block_days, padded([habit.rates for habit in habits], 0)
        self._usual_rates = np.array([[habit.rates[1:-1].mean()] for habit in habits])
        self._stops_when_away = np.array([not habit.rates[-1] for habit in habits])
        self._longest = np.array([longest_use(own) for own in programs])
        self._usual = [float(np.mean([program.length.mean() for program in own])) for own in programs]

    def plan(self, span: Span, keys: Keys, schedule: Ints, home: Home) -> PlannedUses:
        """Each profile has a key, and the number of its habit."""
        per_block, step_ms = self._block_days, span.clock.step
        touched = span.clock.days(span.lo, span.hi) // per_block
        numbers = np.arange(touched[0] - 2, touched[-1] + 1)
        days = np.arange(numbers[0] * per_block, (numbers[-1] + 2) * per_block)
        shapes, rows = self._shapes, self._rows(schedule, days)
        calendar, expected = self._days(span, schedule, home, days, self._per_day[rows])
        if home.housing and home.led:  # Each day has as many arrivals as ever, at times of its own.
            shapes, rows = self._led(span, home.housing, calendar, rows), np.arange(rows.size)
        arrivals = Arrivals(shapes, rows, expected, days, keys, step_ms)
        blocks = self._blocks(span, keys, schedule, numbers)
        planner = BlockPlanner(self._chains, calendar, step_ms, home.parameters, arrivals)
        uses, kept = _without_clashes(planner, blocks)
        if home.housing:  # A session that runs into a day away ends there, also once its routine is shifted.
            profile = blocks.profile[uses.block]
            shift_ms = home.parameters.shift_steps(step_ms)[profile] * step_ms if home.parameters else 0
            kind = calendar.kinds.take(calendar.cells(profile, uses.start + shift_ms))
            kept &= kind != np.where(self._stops_when_away, self._kinds.away, -1)[schedule[profile]]
        return _on_steps(uses.by_block(kept), blocks, span, per_block * DAY_MS)

    def _blocks(self, span: Span, keys: Keys, schedule: Ints, numbers: Ints) -> Blocks:
        """Each profile's blocks. They are planned no further than the span needs."""
        block_ms, profile = self._block_days * DAY_MS, np.arange(span.n).repeat(len(numbers))
        begin = np.tile(numbers * block_ms, span.n)
        # A session may run on into the next block, for as long as leaves the longest use time to end there.
        spill = np.maximum(block_ms - self._longest * span.clock.step, 0)
        end = span.clock.latest(span.hi)
        return Blocks(
            profile=profile,
            begin=begin,
            last_session=np.minimum(begin + block_ms, end),
            last_use=np.minimum(begin + block_ms + spill[schedule[profile]], end),
            key=derive(keys[:, None], numbers).ravel(),
        )

    def _rows(self, schedule: Ints, days: Ints) -> Ints:
        """(profiles, days): the row of the hazards that holds on each day."""
        season = (time_of_year(days) * (self._row_counts[schedule, None] // 2)).astype(np.int64)
        return np.asarray(
            firsts_of(self._row_counts)[schedule, None] + 2 * season + (weekdays(days) >= SATURDAY)
        )

    def _days(
        self, span: Span, schedule: Ints, home: Home, days: Ints, per_day: Floats
    ) -> tuple[Calendar, Floats]:
        """The kind of each profile's each day, and its expected arrivals, from those at a rate of 1."""
        habit, demand = schedule[:, None], home.demand(span, days)
        if demand is None:
            kinds = self._kinds.draw(schedule, home, span, days)
            return Calendar(days, kinds, schedule), self._rates[habit, kinds] * per_day
        demand = np.where(self._kinds.scalable[habit], 1, demand)  # Their kinds of day meet it.
        empty_below = self._kinds.empty_below(schedule, home, span, days)
        more = more_days(demand, self._usual_rates[schedule] * per_day, empty_below)
        kinds = self._kinds.draw(schedule, home, span, days, more)
        expected = self._rates[habit, kinds] * per_day
        return Calendar(days, kinds, schedule), expected * more_arrivals(expected, demand / more)

    def _led(self, span: Span, housing: Occupancy, calendar: Calendar, rows: Ints) -> DayShapes:
        """A row for each profile's each day: sessions start when its house draws much, as people are about.

        A long use starts where the house stays busy for about as long.
        """
        days, steps = calendar.days, housing.house.steps
        activity = housing.activity(span, np.arange(days[0], days[-1] + 2))
        borders_ms, weights = np.arange(steps + 1) * (DAY_MS // steps), np.empty((*rows.shape, steps))
        for habit, first in zip(*np.unique(calendar.schedule, return_index=True), strict=True):
            own = np.diff(self._shapes.share_by(rows[first, :, None], borders_ms)).clip(0)
            theirs, use_days = calendar.schedule == habit, self._usual[habit] * span.clock.step / DAY_MS
            ahead, house = max(round(min(use_days, LONGEST_LOOK_AHEAD) * steps), 1), activity[theirs]
            busy = sum((house[:, at : at + own.size] for at in range(1, ahead)), house[:, : own.size])
            weights[theirs] = busy.reshape(-1, *own.shape) * (np.sqrt(own * steps) + OWN_FLOOR)
        return DayShapes(borders_ms.astype(float), weights.reshape(-1, steps))


def _without_clashes(planner: BlockPlanner, blocks: Blocks) -> tuple[BlockUses, Bools]:
    """The uses of every block, then those of the blocks that were made again; and which of them all count."""
    leading = blocks.begin == blocks.begin[0]  # Planned only for the time at which they end.
    uses = planner.plan(blocks)
    free, clashing = _clashes(uses, len(leading))
    kept = ~(leading | clashing)[uses.block]
    if not len(again := (clashing & ~leading & (free < blocks.last_session)).nonzero()[0]):
        return uses, kept
    redone = planner.plan(select(blocks._replace(begin=free), again))
    uses = stacked(uses, redone._replace(block=again[redone.block]))
    return uses, np.append(kept, np.ones(len(redone.block), bool))


def _clashes(uses: BlockUses, blocks: int) -> tuple[Ints, Bools]:
    """Per block: when the block before leaves the appliance free, and whether a use starts before that."""
    free, first = np.full(blocks + 1, -NEVER), np.full(blocks, NEVER)
    np.maximum.at(free, uses.block + 1, uses.free)
    np.minimum.at(first, uses.block, uses.start)
    return free[:-1], first < free[:-1]


def _on_steps(uses: BlockUses, blocks: Blocks, span: Span, block_ms: int) -> PlannedUses:
    """A block that was planned twice may still run into the next, whose first use then ends it."""
    profile, start = blocks.profile[uses.block], span.clock.steps(uses.start)
    latest = span.clock.steps(blocks.begin[uses.block] + 2 * block_ms)
    planned = PlannedUses(
        profile, start, uses.length, np.minimum(start + uses.length, latest), uses.program, uses.key, uses.key
    )
    return planned.cut_by_next().within(span)
