"""Planning blocks of time: from the start of each, which uses follow one another, and when.

Times are wall-clock milliseconds since 1970. Each block belongs to one profile.
"""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys, select, stacked
from cag_runtime.draws import derive, turns_at_once, uniforms
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.planning.chains import OPENING, Calendar, Chains
from cag_runtime.planning.hazards import Arrivals


class Blocks(NamedTuple):
    profile: Ints
    begin: Ints
    last_session: Ints  # No session starts from this time on,
    last_use: Ints  # and no use from this one on.
    key: Keys


class BlockUses(NamedTuple):
    """Uses. Those of one block are in order of time."""

    block: Ints
    start: Ints
    length: Ints  # In steps.
    free: Ints  # When its gap, or the rest after its session, is over.
    program: Ints  # Counted within its make.
    key: Keys

    def by_block(self, which: Bools) -> "BlockUses":
        """Some of them, with each block's together."""
        chosen = which.nonzero()[0]
        return select(self, chosen[self.block[chosen].argsort(kind="stable")])


class _Position(NamedTuple):
    """Of each block."""

    block: Ints
    now: Ints
    state: Ints
    going: Bools  # Whether it may have another use.


class BlockPlanner:
    def __init__(
        self,
        chains: Chains,
        calendar: Calendar,
        step_ms: int,
        parameters: HomeParameters | None,
        arrivals: Arrivals | None,
    ) -> None:
        """Without `arrivals` they are cycles, whose uses follow on without end."""
        self._chains, self._terms = chains, chains.terms(calendar, parameters, cycle=not arrivals)
        self._step_ms, self._resizing, self._arrivals = step_ms, parameters and parameters.resizing, arrivals

    def plan(self, blocks: Blocks) -> BlockUses:
        """Take all blocks forward together, a use at a turn. Each must begin before its `last_session`."""
        block, state = np.arange(len(blocks.key)), np.full(len(blocks.key), OPENING)
        if not self._arrivals:  # A cycle is in mid-run at any time, so its chain first settles.
            for draws in uniforms(derive(blocks.key, -1))[:, None].repeat(3, axis=1):  # Only the type counts.
                state = self._chains.next_use(self._terms, blocks.profile, blocks.begin, state, draws).state
        position, found = _Position(block, blocks.begin, state, np.ones(len(block), bool)), list[BlockUses]()
        while len(blocks.key):  # A round of turns. The blocks that are over are dropped after it.
            keys = derive(blocks.key, len(found) + np.arange(turns_at_once(len(blocks.key)))[:, None])
            for use_keys, draws in zip(keys, uniforms(keys).swapaxes(0, 1), strict=True):
                uses, position = self._turn(blocks, position, use_keys, draws)
                found.append(uses)
                if not np.count_nonzero(position.going):
                    break
            left = position.going.nonzero()[0]
            blocks, position = select(blocks, left), select(position, left)
        uses = stacked(*found)
        return select(uses, (uses.block >= 0).nonzero()[0])

    def _turn(
        self, blocks: Blocks, position: _Position, keys: Keys, draws: Floats
    ) -> tuple[BlockUses, _Position]:
        """Each block's next use, and where that leaves it. One that is over, or only waits, has block -1."""
        block, start, state, real = position
        if self._arrivals:
            cell = self._terms.calendar.cells(blocks.profile, start)
            opening, opens = self._arrivals.next(cell, start, draws[0])
            waiting = position.going & (state == OPENING)
            start, real = np.where(waiting, opening, start), np.where(waiting, opens, real)
        use = self._chains.next_use(self._terms, blocks.profile, start, state, draws[1:])
        if self._resizing:
            drawn = blocks.profile, use.program, use.length
            gap = use.gap if self._arrivals else self._resizing.gap(*drawn, use.gap, keys)
            use = use._replace(length=self._resizing.length(*drawn, keys), gap=gap)
        free = start + (use.length + use.gap) * self._step_ms
        if self._arrivals:
            now, state = np.where(real, free, start), np.where(real, use.state, state)
            limit = np.where(state == OPENING, blocks.last_session, blocks.last_use)
        else:
            now, state, limit = free, use.state, blocks.last_use
        # A block that is over stays at its end, which lies within the calendar.
        after = _Position(block, np.minimum(now, blocks.last_use), state, now < limit)
        return BlockUses(np.where(real, block, -1), start, use.length, free, use.program, keys), after
