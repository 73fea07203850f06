"""Walking the chain: from the start of a block, which uses follow one another, and when.

Times are wall-clock milliseconds since 1970. A walk is one block of one profile.
"""

from collections.abc import Callable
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
    """Uses, by walk and then by time."""

    walk: Ints
    start: Ints
    length: Ints  # In steps.
    free: Ints  # When its gap, or the rest after its bout, is over.
    program: Ints
    key: Keys

    def select(self, which: Bools | Ints) -> "Walked":
        return Walked._make([column[which] for column in self])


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
        self._lengths = Laws([programs[number].length for _, number in options])
        gaps = [np.array([rest]) if closes else programs[number].gap for closes, number in options]
        self._gaps = Laws([np.zeros(1) if gap is None else gap for gap in gaps])

    def walk(
        self,
        walks: Walks,
        calendar: Calendar,
        step_ms: int,
        wait: Waiting | None = None,
        manner: Manner | None = None,
    ) -> Walked:
        """Take all walks forward together, a use at a turn. Without `wait`, a bout starts at once."""
        contexts = (calendar.kinds * 2 + (weekdays(calendar.days) >= SATURDAY)) * self._slots
        origins, turns = calendar.origins(walks.profile), _Turns(walks.key)
        walk = (walks.begin < walks.last_bout).nonzero()[0]
        now, state = walks.begin[walk], np.full(len(walk), self._opening)
        found: list[tuple[Any, ...]] = []
        begun, factors = [], np.ones((2, len(walks.key)))  # Per walk: on its lengths, and on its gaps.
        tastes = None
        if manner:
            factors[0] = manner.length[walks.profile]
            if not wait:
                factors[1] = 1 / manner.rate[walks.profile]
            elif manner.variety:
                tastes = manner.tastes(self._programs.max() + 1)[:, self._programs[self._firsts.astype(int)]]
        if not wait:  # A cycle is in mid-run at any time, so its chain first settles to that time's state.
            row = self._rows(contexts, origins[walk] + now // DAY_MS, now)
            for uniform in uniforms(derive(walks.key[walk], -1)):
                state = self._types.draw(row + state, uniform)
        while len(walk) or not found:
            keys, (for_wait, for_type, for_length, for_gap) = turns.draw(walk)
            cell = origins[walk] + now // DAY_MS
            if wait:
                opening, opens = wait(cell, now, for_wait)
                waiting = state == self._opening
                now = np.where(waiting, opening, now)
                begun.append(opens | ~waiting)
            row = self._rows(contexts, cell, now) + state
            if tastes is None:
                drawn = self._types.draw(row, for_type)
            else:
                drawn = self._types.draw_tilted(row, for_type, tastes[walks.profile[walk]])
            program, length, gap = self._use_of(drawn, for_length, for_gap, factors.take(walk, axis=1))
            free = now + (length + gap) * step_ms
            found.append((walk, now, length, free, program, keys))
            if wait:
                now, state = np.where(begun[-1], free, now), np.where(begun[-1], self._states[drawn], state)
                limit = np.where(state == self._opening, walks.last_bout[walk], walks.last_use[walk])
            else:
                now, state, limit = free, drawn, walks.last_use[walk]
            going = (now < limit).nonzero()[0]
            walk, now, state = walk[going], now[going], state[going]
        uses = Walked._make(map(np.concatenate, zip(*found, strict=True)))
        real = np.concatenate(begun).nonzero()[0] if wait else np.arange(len(uses.walk))
        return uses.select(real[uses.walk[real].argsort(kind="stable")])

    def _rows(self, contexts: Ints, cell: Ints, now: Ints) -> Ints:
        """The first of the rows of chances that hold at these times."""
        return np.asarray((contexts.take(cell) + now % DAY_MS * self._slots // DAY_MS) * (self._opening + 1))

    def _use_of(
        self, types: Ints, for_length: Floats, for_gap: Floats, factors: Floats
    ) -> tuple[Ints, Ints, Ints]:
        """The program, length and gap of a use of each type."""
        # The draw for the length first picks the option. What is left of it is still uniform.
        place = self._counts[types] * for_length + self._firsts[types]
        option = place.astype(np.int64)
        length = np.maximum(self._lengths.steps(option, place - option, factors[0]), 1)
        return self._programs[option], length, self._gaps.steps(option, for_gap, factors[1])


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
