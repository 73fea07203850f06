"""Walking the chain: from the start of a block, which uses follow one another, and when.

Times are wall-clock milliseconds since 1970. A walk is one block of one profile.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.draws import Choices, Laws, derive, uniforms
from cag_runtime.homes.manner import Manner
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Chain
from cag_runtime.planning.calendar import DAY_MS, SATURDAY, weekdays

DRAWS_AT_ONCE = 1024  # Few walks draw for several turns at once, since NumPy's calls then cost the most.
MOST_TURNS_AT_ONCE = 24
FOR_WAIT, FOR_TYPE, FOR_LENGTH, FOR_GAP = range(4)  # The uniform draws of a turn.

# From the cells of `Calendar.kinds`, the times from which walks wait there, and a uniform draw for each:
# when each starts a bout, or the next midnight if it starts none that day; and whether it starts one.
Waiting = Callable[[Ints, Ints, Floats], tuple[Ints, Bools]]


class Calendar(NamedTuple):
    days: Ints  # Consecutive local days.
    kinds: Ints  # (profiles, days)

    def origins(self, profile: Ints) -> Ints:
        """What to add to a day's number to get its cell in `kinds`, flattened."""
        return np.asarray(profile * len(self.days) - self.days[0])


class Walks(NamedTuple):
    profile: Ints
    begin: Ints
    last_bout: Ints  # No bout starts from this time on,
    last_use: Ints  # and no use from this one on.
    key: Keys

    def select(self, which: Bools | Ints) -> "Walks":
        return Walks._make([column[which] for column in self])


class Walked(NamedTuple):
    """Uses. Those of one walk are in order of time."""

    walk: Ints
    start: Ints
    length: Ints  # In steps.
    free: Ints  # When its gap, or the rest after its bout, is over.
    program: Ints
    key: Keys

    def select(self, which: Bools | Ints) -> "Walked":
        return Walked._make([column[which] for column in self])

    def by_walk(self, which: Bools) -> "Walked":
        """Some of them, with each walk's together."""
        chosen = which.nonzero()[0]
        return self.select(chosen[self.walk[chosen].argsort(kind="stable")])


class Walker:
    def __init__(self, chain: Chain, programs: tuple[Program, ...], rest: int = 0) -> None:
        self._slots, self._opening = chain.by_time.shape[1], len(chain.types)
        # A row per kind of day, weekend or not, slot of the day, and previous type.
        by_context = chain.by_kind[:, None, None] * chain.by_time
        weights = by_context[..., None, :] * chain.after
        if chain.openings is not None:
            weights[..., -1, :] = by_context * chain.openings[:, None, None]
        self._types = Choices(weights)
        # An option is a program as one type runs it. A type's options lie together.
        options = [(x.closes, int(number)) for x in chain.types for number in x.programs]
        self._counts = np.array([len(x.programs) for x in chain.types], float)
        self._firsts = self._counts.cumsum() - self._counts
        self._programs = np.array([number for _, number in options])
        self._states = np.array([self._opening if x.closes else i for i, x in enumerate(chain.types)])
        lengths = [programs[number].length for _, number in options]
        gaps = [np.array([rest]) if closes else programs[number].gap for closes, number in options]
        # Every option's length, and then every option's gap.
        self._steps = Laws([*lengths, *(np.zeros(1) if gap is None else gap for gap in gaps)])

    def walk(
        self,
        walks: Walks,
        calendar: Calendar,
        step_ms: int,
        wait: Waiting | None = None,
        manner: Manner | None = None,
    ) -> Walked:
        """Take all walks forward together, a use at a turn. Without `wait`, a bout starts at once."""
        origins, turns = calendar.origins(walks.profile), _Turns(walks.key)
        rows_at = partial(self._rows, self._contexts(calendar), origins * self._slots)
        walk = (walks.begin < walks.last_bout).nonzero()[0]
        now, state = walks.begin[walk], np.full(len(walk), self._opening)
        factors, tastes = self._of_manner(manner, walks.profile, cycle=not wait)
        if not wait:  # A cycle is in mid-run at any time, so its chain first settles to that time's state.
            rows = rows_at(walk, now)
            for uniform in uniforms(derive(walks.key[walk], -1)):
                state = self._types.draw(rows + state, uniform)
        found: list[tuple[Any, ...]] = []
        begun = []  # Per turn of a habit: which walks have a use, and did not only wait until midnight.
        while len(walk) or not found:
            keys, draws = turns.draw(walk)
            if wait:
                opening, opens = wait(origins[walk] + now // DAY_MS, now, draws[FOR_WAIT])
                waiting = state == self._opening
                now = np.where(waiting, opening, now)
                begun.append(opens | ~waiting)
            rows = rows_at(walk, now) + state
            if tastes is None:
                drawn = self._types.draw(rows, draws[FOR_TYPE])
            else:
                drawn = self._types.draw_tilted(rows, draws[FOR_TYPE], tastes[walks.profile[walk]])
            option, length, gap = self._use_of(drawn, draws, None if factors is None else factors[:, walk])
            free = now + (length + gap) * step_ms
            found.append((walk, now, length, free, option, keys))
            if wait:
                now, state = np.where(begun[-1], free, now), np.where(begun[-1], self._states[drawn], state)
                limit = np.where(state == self._opening, walks.last_bout[walk], walks.last_use[walk])
            else:
                now, state, limit = free, drawn, walks.last_use[walk]
            if len(going := (now < limit).nonzero()[0]) < len(walk):
                walk, now, state = walk[going], now[going], state[going]
        uses = Walked._make(map(np.concatenate, zip(*found, strict=True)))
        if wait:
            uses = uses.select(np.concatenate(begun).nonzero()[0])
        return uses._replace(program=self._programs[uses.program])

    def _of_manner(
        self, manner: Manner | None, profile: Ints, cycle: bool
    ) -> tuple[Floats | None, Floats | None]:
        """(2, walks): the factors on lengths and on gaps. (profiles, types): those on the types' chances."""
        if not manner:
            return None, None
        factors = np.array([manner.length, 1 / manner.rate if cycle else np.ones_like(manner.rate)])
        if cycle or not manner.variety:
            return factors[:, profile], None
        tastes = manner.tastes(self._programs.max() + 1)[:, self._programs[self._firsts.astype(int)]]
        return factors[:, profile], tastes

    def _contexts(self, calendar: Calendar) -> Ints:
        """(profiles, days, slots): the first of the rows of chances that hold in each slot."""
        days = calendar.kinds * 2 + (weekdays(calendar.days) >= SATURDAY)
        rows_per_slot = self._opening + 1
        first_rows: Ints = days[..., None] * (self._slots * rows_per_slot)
        return first_rows + np.arange(self._slots) * rows_per_slot

    def _rows(self, contexts: Ints, origins: Ints, walk: Ints, now: Ints) -> Ints:
        """The context of each of these walks at its time. `origins` counts slots."""
        rows: Ints = contexts.take(origins[walk] + now * self._slots // DAY_MS)
        return rows

    def _use_of(self, types: Ints, draws: Floats, factors: Floats | None) -> tuple[Ints, Ints, Ints]:
        """The option, length and gap of a use of each type."""
        # The draw for the length first picks the option. What is left of it is still uniform.
        place = self._counts[types] * draws[FOR_LENGTH] + self._firsts[types]
        option = place.astype(np.int64)
        steps = self._steps.at(np.array([place, draws[FOR_GAP] + (option + len(self._programs))]))
        if factors is not None:
            steps *= factors
        whole = np.rint(steps).astype(np.int64)
        return option, np.maximum(whole[0], 1), whole[1]


class _Turns:
    """Each walk's key and four uniform draws for one turn after another."""

    def __init__(self, keys: Keys) -> None:
        self._walk_keys, self._turn, self._drawn_until = keys, 0, 0

    def draw(self, walks: Ints) -> tuple[Keys, Floats]:
        """`walks` rises, and holds none that an earlier turn lacked."""
        if self._turn == self._drawn_until:
            self._drawn_until += min(DRAWS_AT_ONCE // (len(walks) + 1) + 1, MOST_TURNS_AT_ONCE)
            turns = np.arange(self._turn, self._drawn_until)[:, None]
            self._walks, self._keys = walks, derive(self._walk_keys[walks], turns)
            self._draws = uniforms(self._keys)
        row = self._turn - self._drawn_until  # Counted from the end.
        self._turn += 1
        if len(walks) == len(self._walks):
            return self._keys[row], self._draws[:, row]
        columns = self._walks.searchsorted(walks)
        return self._keys[row].take(columns), self._draws[:, row].take(columns, axis=1)
