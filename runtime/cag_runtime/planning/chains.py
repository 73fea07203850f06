"""Chains: which type of use comes next, and with what program, length and gap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, firsts_of
from cag_runtime.clock import DAY_MS, SATURDAY, weekdays
from cag_runtime.draws import Choices, Distributions
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Chain

FOR_WAIT, FOR_TYPE, FOR_LENGTH, FOR_GAP = range(4)  # The uniform draws of a use.
OPENING = 0  # The state before a session. After a use of its chain's type t, the state is t + 1.


class Calendar(NamedTuple):
    days: Ints  # Consecutive local days.
    kinds: Ints  # (profiles, days)
    schedule: Ints  # Per profile: the number of its schedule, and so of its chain.

    def origins(self, profile: Ints) -> Ints:
        """What to add to a day's number to get its cell in `kinds`, flattened."""
        return np.asarray(profile * len(self.days) - self.days[0])


class Terms(NamedTuple):
    """What the next use of some blocks depends on, besides their times and states."""

    contexts: Ints  # (profiles, days, slots): the first of the rows of chances that hold in each slot.
    origins: Ints  # Per block, as `Calendar.origins` gives them.
    chain: Ints  # Per block: the number of its chain.
    factors: Floats | None  # (2, blocks): on lengths and on gaps.
    tastes: Floats | None  # (blocks, types): the factors on the types' chances.

    def select(self, blocks: Ints) -> "Terms":
        factors = None if self.factors is None else self.factors[:, blocks]
        tastes = None if self.tastes is None else self.tastes[blocks]
        return Terms(self.contexts, self.origins[blocks], self.chain[blocks], factors, tastes)


class NextUse(NamedTuple):
    """A value for each block."""

    program: Ints  # Counted within its make.
    length: Ints  # In steps,
    gap: Ints  # as is the gap, or the rest after a session.
    state: Ints  # After it.


class _SeasonTables:
    """The factors of several chains' `by_season`, which are 1 for a chain that has none."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        tables = [np.ones((1, 1, 1)) if x.by_season is None else x.by_season for x in chains]
        self._seasons, self._slots, _ = np.array([table.shape for table in tables]).T
        self._firsts = firsts_of(self._seasons * self._slots)
        self._factors = np.ones((self._seasons @ self._slots, max(len(x.types) for x in chains)))
        for first, table in zip(self._firsts, tables, strict=True):
            rows = table.reshape(-1, table.shape[2])
            self._factors[first : first + len(rows), : rows.shape[1]] = rows

    def at(self, chain: Ints, now: Ints) -> Floats:
        """(times, types)."""
        day, time = np.divmod(now, DAY_MS)
        season, slots = (time_of_year(day) * self._seasons[chain]).astype(np.int64), self._slots[chain]
        row: Ints = self._firsts[chain] + season * slots + time * slots // DAY_MS
        return self._factors.take(row, axis=0)


class Chains:
    """Several that have the same slots of the day. Their types are numbered in a row."""

    def __init__(
        self, chains: Sequence[Chain], programs: Sequence[tuple[Program, ...]], rests: Sequence[int]
    ) -> None:
        self._slots = chains[0].slots
        tables = [_chances(chain) for chain in chains]
        self._types, self._first_rows = Choices(*tables), firsts_of([len(table) for table in tables])
        self._by_season = _SeasonTables(chains) if any(x.by_season is not None for x in chains) else None
        self._by_kind = None  # (2, rows of chances): the factors on the length and on the gap.
        if any(x.gaps is not None or x.lengths is not None for x in chains):
            self._by_kind = np.hstack([_factors(x, len(y)) for x, y in zip(chains, tables, strict=True)])
        self._type_counts = np.array([len(chain.types) for chain in chains])
        self._first_types = firsts_of(self._type_counts)
        self._states = np.array(
            [OPENING if x.closes else t + 1 for chain in chains for t, x in enumerate(chain.types)]
        )
        # An option is a program as one type runs it. A type's options lie together.
        self._counts = np.array([len(x.programs) for chain in chains for x in chain.types], float)
        self._firsts = self._counts.cumsum() - self._counts
        self._programs = np.concatenate([x.programs for chain in chains for x in chain.types])
        self._usual_programs = np.array([x.programs[0] for chain in chains for x in chain.types])
        lengths, gaps = [], []
        for chain, own, rest in zip(chains, programs, rests, strict=True):
            for use_type in chain.types:
                for program in (own[number] for number in use_type.programs):
                    gap = np.zeros(1) if program.gap is None else program.gap
                    lengths.append(program.length)
                    gaps.append(np.array([rest]) if use_type.closes else gap)
        self._steps = Distributions([*lengths, *gaps])  # Every option's length, and then every option's gap.

    def terms(
        self, profile: Ints, calendar: Calendar, parameters: HomeParameters | None, cycle: bool
    ) -> Terms:
        """For blocks of these profiles."""
        first_types, factors, tastes = self._first_types[calendar.schedule], None, None
        if parameters:
            on_gaps = 1 / parameters.rate if cycle else np.ones_like(parameters.rate)
            factors = np.array([parameters.length, on_gaps])[:, profile]
        if parameters and not cycle and parameters.variety.any():
            # Beyond a chain's own types these are another's, which have no chance anyway.
            types = first_types[:, None] + np.arange(self._type_counts.max())
            tastes = parameters.tastes(self._usual_programs.take(types, mode="clip"))[profile]
        chain = calendar.schedule[profile]
        return Terms(self._contexts(calendar), calendar.origins(profile), chain, factors, tastes)

    def settled(self, terms: Terms, now: Ints, draws: Floats) -> Ints:
        """The state after a use for each row of `draws`, with the time standing still."""
        rows, state = self._rows(terms, now), np.full(len(now), OPENING)
        for uniform in draws:
            state = self._draw(terms, now, rows + state, uniform) + 1
        return state

    def next_use(self, terms: Terms, now: Ints, state: Ints, draws: Floats) -> NextUse:
        rows = self._rows(terms, now) + state
        types = self._first_types.take(terms.chain) + self._draw(terms, now, rows, draws[FOR_TYPE])
        # The draw for the length first picks the option. What is left of it is still uniform.
        place = self._counts[types] * draws[FOR_LENGTH] + self._firsts[types]
        option = place.astype(np.int64)
        steps = self._steps.at(np.array([place, draws[FOR_GAP] + (option + len(self._programs))]))
        if self._by_kind is not None:
            steps *= self._by_kind.take(rows, axis=1)
        if terms.factors is not None:
            steps *= terms.factors
        whole = np.rint(steps).astype(np.int64)
        return NextUse(self._programs[option], np.maximum(whole[0], 1), whole[1], self._states[types])

    def _draw(self, terms: Terms, now: Ints, rows: Ints, uniform: Floats) -> Ints:
        """The next type of each, counted within its chain."""
        factors = terms.tastes
        if self._by_season:
            seasonal = self._by_season.at(terms.chain, now)
            factors = seasonal if factors is None else seasonal * factors
        if factors is None:
            return self._types.draw(rows, uniform)
        return self._types.draw_tilted(rows, uniform, factors)

    def _contexts(self, calendar: Calendar) -> Ints:
        rows_per_slot = self._type_counts.take(calendar.schedule)[:, None] + 1
        days = calendar.kinds * 2 + (weekdays(calendar.days) >= SATURDAY)
        first_rows = days * (self._slots * rows_per_slot) + self._first_rows.take(calendar.schedule)[:, None]
        return np.asarray(first_rows[..., None] + (np.arange(self._slots) * rows_per_slot)[:, None])

    def _rows(self, terms: Terms, now: Ints) -> Ints:
        """The context of each block at its time."""
        rows: Ints = terms.contexts.take(terms.origins * self._slots + now * self._slots // DAY_MS)
        return rows


def _factors(chain: Chain, rows: int) -> Floats:
    return np.array(
        [np.ones(rows) if x is None else x.repeat(rows // len(x)) for x in (chain.lengths, chain.gaps)]
    )


def _chances(chain: Chain) -> Floats:
    """The weights of the next type. There is a row per kind of day, weekend or not, slot, and state."""
    by_context = chain.by_kind[:, None, None] * chain.by_time
    weights = by_context[..., None, :] * np.roll(chain.after, 1, axis=0)
    if chain.openings is not None:
        weights[..., OPENING, :] = by_context * chain.openings[:, None, None]
    return np.asarray(weights.reshape(-1, len(chain.types)))
