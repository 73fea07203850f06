"""Chains: which type of use comes next, and with what program, length and gap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, firsts_of, padded
from cag_runtime.clock import DAY_MS, SATURDAY, weekdays
from cag_runtime.draws import Choices, Distributions
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Chain

OPENING = 0  # The state before a session. After a use of its chain's type t, the state is t + 1.


class Calendar(NamedTuple):
    days: Ints  # Consecutive local days.
    kinds: Ints  # (profiles, days)
    schedule: Ints  # Per profile: the number of its schedule, and so of its chain.

    def cells(self, profile: Ints, now: Ints, slots: int = 1) -> Ints:
        """The places of these times in a table shaped (profiles, days, `slots` of the day), flattened."""
        return np.asarray((profile * len(self.days) - self.days[0]) * slots + now * slots // DAY_MS)


class Terms(NamedTuple):
    """What the next use of some profiles depends on, besides the time and the state."""

    calendar: Calendar
    contexts: Ints  # (profiles, days, slots): the first of the rows of chances that hold in each slot.
    factors: Floats  # (2, cells of the calendar): on lengths and on gaps.
    tastes: Floats | None  # (profiles, types): the factors on the types' chances.


class NextUse(NamedTuple):
    """A value for each block."""

    program: Ints  # Counted within its make.
    length: Ints  # In steps,
    gap: Ints  # as is the gap, or the rest after a session.
    state: Ints  # After it.


class Chains:
    """Several that have the same slots of the day. Their types are numbered in a row."""

    def __init__(
        self, chains: Sequence[Chain], programs: Sequence[tuple[Program, ...]], rests: Sequence[int]
    ) -> None:
        self._slots = chains[0].slots
        tables = [_chances(chain) for chain in chains]
        self._types, self._first_rows = Choices(*tables), firsts_of([len(table) for table in tables])
        seasons = [np.ones((1, 1, len(x.types))) if x.by_season is None else x.by_season for x in chains]
        self._by_season = padded(seasons, 1) if any(x.by_season is not None for x in chains) else None
        self._season_shapes = np.array([table.shape for table in seasons])
        self._lengths_by_kind = padded([_by_kind(x, x.lengths) for x in chains], 1)
        self._gaps_by_kind = padded([_by_kind(x, x.gaps) for x in chains], 1)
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

    def terms(self, calendar: Calendar, parameters: HomeParameters | None, cycle: bool) -> Terms:
        chain, tastes = calendar.schedule[:, None], None
        on_lengths, on_gaps = (x[chain, calendar.kinds] for x in (self._lengths_by_kind, self._gaps_by_kind))
        if parameters:
            on_lengths *= parameters.length[:, None]
            if cycle:
                on_gaps *= 1 / parameters.rate[:, None]
            elif parameters.variety.any():
                # Beyond a chain's own types these are another's, which have no chance anyway.
                types = self._first_types[chain] + np.arange(self._type_counts.max())
                tastes = parameters.tastes(self._usual_programs.take(types, mode="clip"))
        days = calendar.kinds * 2 + (weekdays(calendar.days) >= SATURDAY)
        slots = days[..., None] * self._slots + np.arange(self._slots)
        contexts = self._first_rows[chain, None] + slots * (self._type_counts[chain, None] + 1)
        return Terms(calendar, contexts, np.array([on_lengths.ravel(), on_gaps.ravel()]), tastes)

    def next_use(self, terms: Terms, profile: Ints, now: Ints, state: Ints, draws: Floats) -> NextUse:
        """`draws` has a row for the type, one for the length and one for the gap."""
        cell, chain = terms.calendar.cells(profile, now, self._slots), terms.calendar.schedule[profile]
        factors = None if terms.tastes is None else terms.tastes.take(profile, axis=0)
        if self._by_season is not None:
            (seasons, slots, _), (day, time) = self._season_shapes[chain].T, np.divmod(now, DAY_MS)
            season, slot = (time_of_year(day) * seasons).astype(np.int64), time * slots // DAY_MS
            factors = self._by_season[chain, season, slot] * (1 if factors is None else factors)
        types = self._first_types[chain] + self._types.draw(
            terms.contexts.take(cell) + state, draws[0], factors
        )
        # The draw for the length first picks the option. What is left of it is still uniform.
        place = self._counts[types] * draws[1] + self._firsts[types]
        option = place.astype(np.int64)
        steps = self._steps.at(np.array([place, draws[2] + (option + len(self._programs))]))
        steps *= terms.factors.take(cell // self._slots, axis=1)
        whole = np.rint(steps).astype(np.int64)
        return NextUse(self._programs[option], np.maximum(whole[0], 1), whole[1], self._states[types])


def _by_kind(chain: Chain, factors: Floats | None) -> Floats:
    return np.ones(len(chain.by_kind)) if factors is None else factors


def _chances(chain: Chain) -> Floats:
    """The weights of the next type. There is a row per kind of day, weekend or not, slot, and state."""
    by_context = chain.by_kind[:, None, None] * chain.by_time
    weights = by_context[..., None, :] * np.roll(chain.after, 1, axis=0)
    if chain.openings is not None:
        weights[..., OPENING, :] = by_context * chain.openings[:, None, None]
    return np.asarray(weights.reshape(-1, len(chain.types)))
