"""State sequences: which states of its program a use runs through, a segment at each."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, unroll
from cag_runtime.draws import RaggedChoices, derive, turns_at_once, uniform
from cag_runtime.model.programs import Program
from cag_runtime.planning.plans import PlannedUses

MOST_SEGMENTS = 2**16  # Of one use, which bounds the work that a damaged manifest can ask for.
# Factors on the chance of leaving a phase before it is due, and after.
EARLY, LATE = 0.002, 30.0
EARLIEST_END = 0.5  # A sequence that could go on seldom ends before this share of its use.
LEAST_AFFINITY = 1e-6  # So that no state is a dead end.


class StateSequences:
    """The states of all programs are numbered in a row. Then comes each program's start, and the end."""

    def __init__(
        self,
        by_make: Sequence[tuple[Program, ...]],
        affinities: Sequence[Floats | None],
        mean_lengths: Floats,
    ) -> None:
        programs = [program for own in by_make for program in own]
        self._first_start = len(mean_lengths)
        self._end = self._first_start + len(programs)
        source, target, weight = self._transitions(programs)
        weight *= _affinities(by_make, affinities, source, target)

        def by_state(values: Sequence[Floats | Ints]) -> Floats:
            """With zeros for the starts and the end."""
            return np.concatenate([*values, np.zeros(len(programs) + 1)])

        phases, self._mean_lengths = by_state([x.phases for x in programs]), by_state([mean_lengths])
        self._due = by_state([x.phases * 0 if x.due is None else x.due[x.phases - 1] for x in programs])
        leaves_when_due = (self._due[source] > 0) & (phases[source] != phases[target])
        ends_by_choice = (target == self._end) & (np.bincount(source)[source] > 1)
        self._due[source[ends_by_choice & ~leaves_when_due]] = EARLIEST_END
        early = weight * np.where(leaves_when_due | ends_by_choice, EARLY, 1)
        late = weight * np.where(leaves_when_due, LATE, 1)
        rows = np.r_[_row(source, False), _row(source, True)]
        self._next = RaggedChoices(rows, np.r_[early, late], np.tile(target, 2))

    def _transitions(self, programs: Sequence[Program]) -> tuple[Ints, Ints, Floats]:
        """Their sources, targets and weights. A move leads from each state of a phase to each of another."""
        # For each phase of each program, its start and its end included: the first state, and how many.
        phases: list[list[int]] = []
        moves, first_state = [], 0
        for number, program in enumerate(programs):
            moves.append(program.moves + np.array([len(phases), len(phases), 0]))
            sizes = np.bincount(program.phases)[1:]
            inner = np.column_stack([first_state + sizes.cumsum() - sizes, sizes]).tolist()
            phases += [[self._first_start + number, 1], *inner, [self._end, 1]]
            first_state += len(program.phases)
        stay_at_end = [len(phases) - 1, len(phases) - 1, 1]
        from_phase, to_phase, move_weight = np.vstack([*moves, stay_at_end]).T
        from_first, from_size = np.array(phases)[from_phase.astype(np.int64)].T
        to_first, to_size = np.array(phases)[to_phase.astype(np.int64)].T

        move, pair = unroll(from_size * to_size)
        source, target = from_first[move] + pair // to_size[move], to_first[move] + pair % to_size[move]
        state_weight = np.concatenate([*(x.weights for x in programs), np.ones(len(programs) + 1)])
        return source, target, move_weight[move] * state_weight[target]

    def draw(self, uses: PlannedUses) -> tuple[Ints, Ints]:
        """Each segment's use and state, by use and then by time. All uses go forward a segment at a turn."""
        use, state = np.arange(len(uses.key)), uses.program + self._first_start
        elapsed, found = np.zeros(len(use)), list[tuple[Ints, Ints]]()
        while len(use) and len(found) < MOST_SEGMENTS:
            turns = np.arange(len(found), min(len(found) + turns_at_once(len(use)), MOST_SEGMENTS))
            draws = uniform(derive(uses.key.take(use), turns[:, None] + 1))
            if not found:  # Uses that share their level also begin alike.
                draws[0] = uniform(derive(uses.level_key, 1))
            length = uses.length.take(use).astype(float)
            for turn_draws in draws:
                elapsed += self._mean_lengths[state]
                state = self._next.draw(_row(state, elapsed > self._due[state] * length), turn_draws)
                found.append((use, state))
            going = (state < self._end).nonzero()[0]
            use, state, elapsed = use[going], state[going], elapsed[going]
        use, state = map(np.concatenate, zip(*found, strict=True))
        real = (state < self._end).nonzero()[0]
        by_use = real[use[real].argsort(kind="stable")]
        return use[by_use], state[by_use]


def _row(state: Ints, late: Bools | bool) -> Ints:
    """Each state has two rows of chances: for before its phase is due to end, and for after."""
    return np.asarray(state + state + late)  # NumPy adds two arrays sooner than it doubles one.


def _affinities(
    by_make: Sequence[tuple[Program, ...]], affinities: Sequence[Floats | None], source: Ints, target: Ints
) -> Floats:
    """Of each transition. An affinity's last row is for the start, and its last column for the end."""
    clusters = [program.clusters for own in by_make for program in own]
    make_of_program = np.arange(len(by_make)).repeat([len(own) for own in by_make])
    make = np.r_[make_of_program.repeat([len(own) for own in clusters]), make_of_program, -1][source]
    cluster, factors = np.concatenate([*clusters, np.full(len(clusters) + 1, -1)]), np.ones(len(source))
    for number, affinity in enumerate(affinities):
        if affinity is not None:
            own = (make == number).nonzero()[0]
            factors[own] = affinity[cluster[source[own]], cluster[target[own]]].clip(LEAST_AFFINITY)
    return factors
