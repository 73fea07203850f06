"""Paths through programs: which states a use runs through, a segment at each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, unroll
from cag_runtime.draws import RaggedChoices, as_shares, derive, whole_draws
from cag_runtime.model.programs import Program
from cag_runtime.planning.spans import PlannedUses

DRAWS_AT_ONCE = 4096  # Few uses draw for many segments at once, since NumPy's calls then cost the most.
LONGEST_ROUND = 32
MOST_SEGMENTS = 2**16  # Of one use, which bounds the work that a damaged manifest can ask for.
# Factors on the chance of leaving a phase before it is due, and after. They keep a path near its use's
# length.
EARLY, LATE = 0.002, 30.0
EARLIEST_END = 0.5  # A path that could go on seldom ends before this share of its use.
LEAST_AFFINITY = 1e-6  # So that no state is a dead end.
FOR_STATE, FOR_LENGTH = range(2)  # The draws of a turn.


class Paths(NamedTuple):
    counts: Ints  # Per use: its number of segments.
    state: Ints  # Per segment, by use and then by time.
    for_length: Floats  # And a uniform draw for each.


class PathFinder:
    """The states of all programs are numbered in a row.

    After them comes each program's start, then the end.
    """

    def __init__(
        self,
        by_make: Sequence[tuple[Program, ...]],
        affinities: Sequence[Floats | None],
        mean_lengths: Floats,
    ) -> None:
        programs = [program for own in by_make for program in own]
        self._states = len(mean_lengths)
        self._end = self._states + len(programs)
        source, target, weights = self._steps(programs)
        weights *= self._affinities(by_make, affinities, source, target)

        others = np.zeros(len(programs) + 1)  # For the starts and the end.
        phases = np.concatenate([*(x.phases for x in programs), others])
        self._mean_lengths = np.append(mean_lengths, others)
        self._due = np.concatenate(
            [*(x.phases * 0 if x.due is None else x.due[x.phases - 1] for x in programs), others]
        )
        paced = (self._due[source] > 0) & (phases[source] != phases[target])
        ending = (target == self._end) & (np.bincount(source)[source] > 1)
        self._due[source[ending & ~paced]] = EARLIEST_END
        # Each state has two rows of chances: for before its phase is due to end, and for after.
        self._next = RaggedChoices(
            rows=np.r_[2 * source, 2 * source + 1],
            weights=np.r_[weights * np.where(paced | ending, EARLY, 1), weights * np.where(paced, LATE, 1)],
            outcomes=np.tile(target, 2),
        )

    def _steps(self, programs: Sequence[Program]) -> tuple[Ints, Ints, Floats]:
        """Every step that a move allows: from which state, to which, and its weight."""
        # Per phase of each program, its start and end included: the first state and their number.
        nodes: list[list[int]] = []
        moves, first = [], 0
        for number, program in enumerate(programs):
            sizes = np.bincount(program.phases)[1:]
            moves.append(program.moves + np.array([len(nodes), len(nodes), 0]))
            inner = np.column_stack([first + sizes.cumsum() - sizes, sizes]).tolist()
            nodes += [[self._states + number, 1], *inner, [self._end, 1]]
            first += len(program.phases)
        table, every = np.array([*nodes, [self._end, 1]]), np.vstack([*moves, [len(nodes), len(nodes), 1]])
        (from_first, from_size), (to_first, to_size) = (table[every[:, x].astype(np.int64)].T for x in (0, 1))
        move, pair = unroll(from_size * to_size)
        source, target = from_first[move] + pair // to_size[move], to_first[move] + pair % to_size[move]
        weights = np.concatenate([*(program.weights for program in programs), np.ones(len(programs) + 1)])
        return source, target, every[move, 2] * weights[target]

    def _affinities(
        self,
        by_make: Sequence[tuple[Program, ...]],
        affinities: Sequence[Floats | None],
        source: Ints,
        target: Ints,
    ) -> Floats:
        """Of each step. An affinity's last row is for the start, and its last column for the end."""
        clusters = [program.clusters for own in by_make for program in own]
        make = np.arange(len(by_make)).repeat([len(own) for own in by_make])  # Of each program.
        make_of_step = np.r_[make.repeat([len(own) for own in clusters]), make, -1][source]
        cluster, factors = np.concatenate([*clusters, np.full(len(make) + 1, -1)]), np.ones(len(source))
        for number, affinity in enumerate(affinities):
            if affinity is not None:
                own = (make_of_step == number).nonzero()[0]
                factors[own] = affinity[cluster[source[own]], cluster[target[own]]].clip(LEAST_AFFINITY)
        return factors

    def find(self, uses: PlannedUses) -> Paths:
        """Take all uses forward together, a segment at a turn."""
        use, state, done = np.arange(len(uses.key)), uses.program + self._states, 0
        elapsed, counts, rounds = np.zeros(len(use)), np.zeros(len(use), np.int64), []
        while len(use) and done < MOST_SEGMENTS:
            at_once = min(max(DRAWS_AT_ONCE // len(use), done // 4, 1), LONGEST_ROUND)
            turns = np.arange(done + 1, done + at_once + 1)[:, None]
            draws = whole_draws(derive(uses.key.take(use), turns))
            states = self._round(
                state, elapsed, uses.length.take(use).astype(float), draws[FOR_STATE].astype(np.int64)
            )
            real = states < self._end
            counts[use] = done + real.sum(axis=0)
            rounds.append((use, turns[: len(states)], real, states, draws[FOR_LENGTH, : len(states)]))
            going = real[-1].nonzero()[0]
            use, state, elapsed, done = use[going], states[-1][going], elapsed[going], done + at_once
        firsts = counts.cumsum() - counts
        in_order, for_length = np.empty(counts.sum() + 1, np.int64), np.empty(counts.sum() + 1, np.uint16)
        for use, turns, real, states, draws in rounds:
            places = (firsts.take(use) + turns) * real  # Place 0 takes the turns after a path's end.
            in_order[places], for_length[places] = states, draws
        return Paths(counts, in_order[1:], as_shares(for_length[1:]))

    def _round(self, state: Ints, elapsed: Floats, length: Floats, draws: Ints) -> Ints:
        """(turns, uses): the next states, up to a turn by which all have ended. It adds to `elapsed`."""
        states = []
        for turn, for_state in enumerate(draws):
            elapsed += self._mean_lengths[state]
            late = elapsed > self._due[state] * length
            states.append(state := self._next.draw(state + state + late, for_state))
            if turn % 8 == 3 and state.min() == self._end:
                break
        return np.array(states)
