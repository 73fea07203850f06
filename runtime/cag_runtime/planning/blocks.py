"""Planning blocks of time: from the start of each, which uses follow one another, and when.

Times are wall-clock milliseconds since 1970. Each block belongs to one profile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.clock import DAY_MS
from cag_runtime.draws import derive, uniforms
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.planning.chains import FOR_WAIT, OPENING, Calendar, Chains, Terms

DRAWS_AT_ONCE = 1024  # Few blocks draw for several turns at once, since NumPy's calls then cost the most.
MOST_TURNS_AT_ONCE = 24

# From the cells of `Calendar.kinds`, the times from which blocks wait there, and a uniform draw for each:
# when each starts a session, or the next midnight if it starts none that day; and whether it starts one.
Waiting = Callable[[Ints, Ints, Floats], tuple[Ints, Bools]]


class Blocks(NamedTuple):
    profile: Ints
    begin: Ints
    last_session: Ints  # No session starts from this time on,
    last_use: Ints  # and no use from this one on.
    key: Keys

    def select(self, which: Bools | Ints) -> "Blocks":
        return Blocks._make([column[which] for column in self])


class BlockUses(NamedTuple):
    """Uses. Those of one block are in order of time."""

    block: Ints
    start: Ints
    length: Ints  # In steps.
    free: Ints  # When its gap, or the rest after its session, is over.
    program: Ints  # Counted within its make.
    key: Keys

    def select(self, which: Bools | Ints) -> "BlockUses":
        return BlockUses._make([column[which] for column in self])

    def by_block(self, which: Bools) -> "BlockUses":
        """Some of them, with each block's together."""
        chosen = which.nonzero()[0]
        return self.select(chosen[self.block[chosen].argsort(kind="stable")])


class _Position(NamedTuple):
    """Of each block."""

    block: Ints
    now: Ints
    state: Ints
    going: Bools  # Whether it may have another use.


@dataclass(frozen=True)
class BlockPlanner:
    chains: Chains
    calendar: Calendar
    step_ms: int
    parameters: HomeParameters | None
    wait: Waiting | None = None  # Without it they are cycles, whose uses follow on without end.

    def plan(self, blocks: Blocks) -> BlockUses:
        """Take all blocks forward together, a use at a turn. Each must begin before its `last_session`."""
        terms = self.chains.terms(blocks.profile, self.calendar, self.parameters, cycle=not self.wait)
        block, state = np.arange(len(blocks.key)), np.full(len(blocks.key), OPENING)
        if not self.wait:  # A cycle is in mid-run at any time, so its chain first settles.
            state = self.chains.settled(terms, blocks.begin, uniforms(derive(blocks.key, -1)))
        position, found, done = _Position(block, blocks.begin, state, np.ones(len(block), bool)), [], 0
        while len(blocks.key):  # A round of turns. The blocks that are over are dropped after it.
            at_once = min(DRAWS_AT_ONCE // len(blocks.key) + 1, MOST_TURNS_AT_ONCE)
            keys = derive(blocks.key, np.arange(done, done + at_once)[:, None])
            for use_keys, draws in zip(keys, uniforms(keys).swapaxes(0, 1), strict=True):
                uses, position = self._turn(blocks, terms, position, use_keys, draws)
                found.append(uses)
                if not np.count_nonzero(position.going):
                    break
            left, done = position.going.nonzero()[0], done + at_once
            if len(left) < len(blocks.key):
                blocks, terms = blocks.select(left), terms.select(left)
                position = _Position._make(column[left] for column in position)
        uses = BlockUses._make(map(np.concatenate, zip(*found, strict=True)))
        return uses.select((uses.block >= 0).nonzero()[0])

    def _turn(
        self, blocks: Blocks, terms: Terms, position: _Position, keys: Keys, draws: Floats
    ) -> tuple[BlockUses, _Position]:
        """Each block's next use, and where that leaves it. One that is over, or only waits, has block -1."""
        block, start, state, real = position
        if self.wait:
            opening, opens = self.wait(terms.origins + start // DAY_MS, start, draws[FOR_WAIT])
            waiting = position.going & (state == OPENING)
            start, real = np.where(waiting, opening, start), np.where(waiting, opens, real)
        use = self.chains.next_use(terms, start, state, draws)
        if self.parameters and (resizing := self.parameters.resizing):
            drawn = blocks.profile, use.program, use.length
            gap = use.gap if self.wait else resizing.gap(*drawn, use.gap, keys)
            use = use._replace(length=resizing.length(*drawn, keys), gap=gap)
        free = start + (use.length + use.gap) * self.step_ms
        if self.wait:
            now, state = np.where(real, free, start), np.where(real, use.state, state)
            limit = np.where(state == OPENING, blocks.last_session, blocks.last_use)
        else:
            now, state, limit = free, use.state, blocks.last_use
        # A block that is over stays at its end, which lies within the calendar.
        after = _Position(block, np.minimum(now, blocks.last_use), state, now < limit)
        return BlockUses(np.where(real, block, -1), start, use.length, free, use.program, keys), after
