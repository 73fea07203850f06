"""Walking the chain: from the start of a block, which uses follow one another, and when.

Times are wall-clock milliseconds since 1970. A walk is one block of one profile.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys, firsts_of
from cag_runtime.draws import Choices, Laws, derive, uniforms
from cag_runtime.homes.manner import Manner
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Chain
from cag_runtime.planning.calendar import DAY_MS, SATURDAY, weekdays

DRAWS_AT_ONCE = 1024  # Few walks draw for several turns at once, since NumPy's calls then cost the most.
MOST_TURNS_AT_ONCE = 24
FOR_WAIT, FOR_TYPE, FOR_LENGTH, FOR_GAP = range(4)  # The uniform draws of a turn.
OPENING = 0  # The state before a bout. After a use of its chain's type t, the state is t + 1.

# From the cells of `Calendar.kinds`, the times from which walks wait there, and a uniform draw for each:
# when each starts a bout, or the next midnight if it starts none that day; and whether it starts one.
Waiting = Callable[[Ints, Ints, Floats], tuple[Ints, Bools]]


class Calendar(NamedTuple):
    days: Ints  # Consecutive local days.
    kinds: Ints  # (profiles, days)
    schedule: Ints  # Per profile: the number of its schedule, and so of its chain.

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
    program: Ints  # Counted within its make.
    key: Keys

    def select(self, which: Bools | Ints) -> "Walked":
        return Walked._make([column[which] for column in self])

    def by_walk(self, which: Bools) -> "Walked":
        """Some of them, with each walk's together."""
        chosen = which.nonzero()[0]
        return self.select(chosen[self.walk[chosen].argsort(kind="stable")])


class _Terms(NamedTuple):
    """What holds for a whole round of turns. Each array has a row per walk."""

    step_ms: int
    contexts: Ints  # As `Walker._contexts` gives them, for all profiles.
    origins: Ints  # Of the calendar's cells,
    slot_origins: Ints  # and of the contexts.
    first_types: Ints
    factors: Floats | None  # (2, walks): on lengths and on gaps.
    tastes: Floats | None  # (walks, types): the factors on the types' chances.


class _Turn(NamedTuple):
    """A value for each walk."""

    real: Bools  # Whether it has a use. It may be over, or only have waited until midnight.
    start: Ints
    length: Ints
    free: Ints
    option: Ints


class Walker:
    """For chains with the same slots of the day. Their types are numbered in a row."""

    def __init__(
        self, chains: Sequence[Chain], programs: Sequence[tuple[Program, ...]], rests: Sequence[int]
    ) -> None:
        self._slots = chains[0].by_time.shape[1]
        tables = [_chances(chain) for chain in chains]
        self._types, self._first_rows = Choices(*tables), firsts_of([len(table) for table in tables])
        self._type_counts = np.array([len(chain.types) for chain in chains])
        self._first_types = firsts_of(self._type_counts)
        self._states = np.array(
            [OPENING if x.closes else t + 1 for chain in chains for t, x in enumerate(chain.types)]
        )
        # An option is a program as one type runs it. A type's options lie together.
        self._counts = np.array([len(x.programs) for chain in chains for x in chain.types], float)
        self._firsts = self._counts.cumsum() - self._counts
        self._programs = np.concatenate([x.programs for chain in chains for x in chain.types])
        lengths, gaps = [], []
        for chain, own, rest in zip(chains, programs, rests, strict=True):
            for use_type in chain.types:
                for program in (own[number] for number in use_type.programs):
                    gap = np.zeros(1) if program.gap is None else program.gap
                    lengths.append(program.length)
                    gaps.append(np.array([rest]) if use_type.closes else gap)
        self._steps = Laws([*lengths, *gaps])  # Every option's length, and then every option's gap.

    def walk(
        self,
        walks: Walks,
        calendar: Calendar,
        step_ms: int,
        wait: Waiting | None = None,
        manner: Manner | None = None,
    ) -> Walked:
        """Take all walks forward together, a use at a turn. Without `wait`, a bout starts at once.

        There must be a walk, and each must begin before its `last_bout`.
        """
        terms = self._terms(walks.profile, calendar, step_ms, manner, cycle=not wait)
        walk, now, state = np.arange(len(walks.key)), walks.begin, np.full(len(walks.key), OPENING)
        if not wait:  # A cycle is in mid-run at any time, so its chain first settles to that time's state.
            rows = self._rows(terms, now)
            for uniform in uniforms(derive(walks.key, -1)):
                state = self._types.draw(rows + state, uniform) + 1
        found, done = [], 0
        while len(walk):
            at_once = min(DRAWS_AT_ONCE // len(walk) + 1, MOST_TURNS_AT_ONCE)
            keys = derive(walks.key, np.arange(done, done + at_once)[:, None])
            turns, going = [], np.ones(len(walk), bool)
            for draws in uniforms(keys).swapaxes(0, 1):
                turn, now, state = self._turn(terms, wait, now, state, draws, going)
                turns.append(turn)
                going = now < (
                    np.where(state == OPENING, walks.last_bout, walks.last_use) if wait else walks.last_use
                )
                now = np.minimum(now, walks.last_use)  # Keeps a walk that is over within the calendar.
                if not np.count_nonzero(going):
                    break
            real, *columns = (np.concatenate(column) for column in zip(*turns, strict=True))
            at = real.nonzero()[0]
            found.append((walk.take(at % len(walk)), *(x.take(at) for x in columns), keys.take(at)))
            left, done = going.nonzero()[0], done + at_once
            walk, now, state = walk.take(left), now.take(left), state.take(left)
            walks, terms = walks.select(left), _only(terms, left)
        uses = Walked._make(map(np.concatenate, zip(*found, strict=True)))
        return uses._replace(program=self._programs.take(uses.program))

    def _turn(
        self, terms: _Terms, wait: Waiting | None, now: Ints, state: Ints, draws: Floats, going: Bools
    ) -> tuple[_Turn, Ints, Ints]:
        """Each walk's next use, and its time and state after that."""
        real = going
        if wait:
            opening, opens = wait(terms.origins + now // DAY_MS, now, draws[FOR_WAIT])
            waiting = (state == OPENING) & going
            now, real = np.where(waiting, opening, now), np.where(waiting, opens, going)
        rows = self._rows(terms, now) + state
        if terms.tastes is None:
            types = self._types.draw(rows, draws[FOR_TYPE])
        else:
            types = self._types.draw_tilted(rows, draws[FOR_TYPE], terms.tastes)
        types += terms.first_types
        option, length, gap = self._use_of(types, draws, terms.factors)
        free = now + (length + gap) * terms.step_ms
        turn = _Turn(real, now, length, free, option)
        if not wait:
            return turn, free, self._states.take(types)
        return turn, np.where(real, free, now), np.where(real, self._states.take(types), state)

    def _terms(
        self, profile: Ints, calendar: Calendar, step_ms: int, manner: Manner | None, cycle: bool
    ) -> _Terms:
        origins, first_types = calendar.origins(profile), self._first_types.take(calendar.schedule)
        factors = tastes = None
        if manner:
            on_gaps = 1 / manner.rate if cycle else np.ones_like(manner.rate)
            factors = np.array([manner.length, on_gaps])[:, profile]
        if manner and not cycle and manner.variety.any():
            # Beyond a chain's own types these are another's, which have no chance anyway.
            options = self._firsts.take(
                first_types[:, None] + np.arange(self._type_counts.max()), mode="clip"
            )
            tastes = manner.tastes(self._programs[options.astype(int)])[profile]
        contexts = self._contexts(calendar)
        return _Terms(
            step_ms, contexts, origins, origins * self._slots, first_types[profile], factors, tastes
        )

    def _contexts(self, calendar: Calendar) -> Ints:
        """(profiles, days, slots): the first of the rows of chances that hold in each slot."""
        rows_per_slot = self._type_counts.take(calendar.schedule)[:, None] + 1
        days = calendar.kinds * 2 + (weekdays(calendar.days) >= SATURDAY)
        first_rows = days * (self._slots * rows_per_slot) + self._first_rows.take(calendar.schedule)[:, None]
        return np.asarray(first_rows[..., None] + (np.arange(self._slots) * rows_per_slot)[:, None])

    def _rows(self, terms: _Terms, now: Ints) -> Ints:
        """The context of each walk at its time."""
        rows: Ints = terms.contexts.take(terms.slot_origins + now * self._slots // DAY_MS)
        return rows

    def _use_of(self, types: Ints, draws: Floats, factors: Floats | None) -> tuple[Ints, Ints, Ints]:
        """The option, length and gap of a use of each type."""
        # The draw for the length first picks the option. What is left of it is still uniform.
        place = self._counts.take(types) * draws[FOR_LENGTH] + self._firsts.take(types)
        option = place.astype(np.int64)
        steps = self._steps.at(np.array([place, draws[FOR_GAP] + (option + len(self._programs))]))
        if factors is not None:
            steps *= factors
        whole = np.rint(steps).astype(np.int64)
        return option, np.maximum(whole[0], 1), whole[1]


def _chances(chain: Chain) -> Floats:
    """The weights of the next type. There is a row per kind of day, weekend or not, slot, and state."""
    by_context = chain.by_kind[:, None, None] * chain.by_time
    weights = by_context[..., None, :] * np.roll(chain.after, 1, axis=0)
    if chain.openings is not None:
        weights[..., OPENING, :] = by_context * chain.openings[:, None, None]
    return np.asarray(weights.reshape(-1, len(chain.types)))


def _only(terms: _Terms, walks: Ints) -> _Terms:
    return terms._replace(
        origins=terms.origins.take(walks),
        slot_origins=terms.slot_origins.take(walks),
        first_types=terms.first_types.take(walks),
        factors=None if terms.factors is None else terms.factors[:, walks],
        tastes=None if terms.tastes is None else terms.tastes[walks],
    )
