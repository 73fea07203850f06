"""Laying out planned uses: walking each one's program, and fitting the segments into its length."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals, unroll
from cag_runtime.draws import Laws, RaggedChoices, advance, derive, uniform
from cag_runtime.homes.manner import Manner
from cag_runtime.model.programs import Program
from cag_runtime.planning.spans import PlannedUses, Segments, Span
from cag_runtime.planning.stages import Stages

WEIGHT_UNIT = 64  # Whole-numbered weights add up exactly, whichever uses are laid out together.
DRAWS_AT_ONCE = 2048  # Few uses draw for many segments at once, since NumPy's calls then cost the most.
LONGEST_ROUND = 32
MOST_SEGMENTS = 2**16  # Of one use, which bounds the work that a damaged manifest can ask for.
# Factors on the chance of leaving a phase before it is due, and after. They keep a walk near its use's
# length.
EARLY, LATE = 0.002, 30.0
EARLIEST_END = 0.5  # A walk that could go on seldom ends before this share of its use.
# A walk fits poorly if it is too long or too short by this share of its use, or if a stage of it has to be
# stretched to so many times its length. A few steps never matter.
LARGEST_MISFIT, LARGEST_STRETCH, SLIGHT_MISFIT = 0.6, 2.0, 6
TRIES = 3
TRIES_APART = 2**32  # In the counters of a use's draws: more than one try takes.
FEW_USES = (
    200  # So few make all their tries side by side, since a walk's turns then cost more than its width.
)
LEAST_AFFINITY = 1e-6  # So that no state is a dead end.
FOR_STATE, FOR_LENGTH = range(2)  # The uniform draws of a turn.


class Laid(NamedTuple):
    """Segments, by use and then by time."""

    use: Ints
    state: Ints
    begin: Ints  # Counted from the start of its use.
    end: Ints
    turn: Ints  # Its number in its use.


class _Try(NamedTuple):
    counts: Ints  # Per use: its number of segments.
    state: Ints  # Per segment,
    ends: Ints  # and counted from the start of its use.
    poor: Bools  # Per use: whether its walk fits poorly.


class Layout:
    """The states of all programs are numbered in a row.

    After them comes each program's start, then the end.
    """

    def __init__(self, programs: tuple[Program, ...], affinity: Floats | None) -> None:
        sizes = np.array([len(program.phases) for program in programs])
        firsts, self._states = sizes.cumsum() - sizes, int(sizes.sum())
        self._end = self._states + len(programs)
        self.clusters = np.concatenate([program.clusters for program in programs])
        self._lengths = Laws([law for program in programs for law in program.lengths])
        self._stages = Stages(programs)
        self._stiff, self._smooth = np.zeros((2, self._states), bool)
        self._stiff[np.concatenate([x.stiff + first for x, first in zip(programs, firsts, strict=True)])] = (
            True
        )
        self._smooth[
            np.concatenate([x.smooth + first for x, first in zip(programs, firsts, strict=True)])
        ] = True

        source, self._targets, weights = self._steps(programs, firsts)
        if affinity is not None:  # Its last row is for the start, and its last column for the end.
            clusters = np.append(self.clusters, np.full(len(programs) + 1, -1))
            weights *= np.maximum(affinity[clusters[source], clusters[self._targets]], LEAST_AFFINITY)
        self._due = np.zeros(self._end + 1)
        self._due[: self._states] = np.concatenate(
            [x.phases * 0 if x.due is None else x.due[x.phases - 1] for x in programs]
        )
        self._mean_lengths = np.append(self._lengths.means, np.zeros(len(programs) + 1))
        # Each state has two rows of chances: for before its phase is due to end, and for after.
        phases = np.concatenate([*(x.phases for x in programs), np.zeros(len(programs) + 1, np.int64)])
        paced = (self._due[source] > 0) & (phases[source] != phases[self._targets])
        ending = (self._targets == self._end) & (np.bincount(source)[source] > 1)
        self._due[source[ending & ~paced]] = EARLIEST_END
        weights = np.r_[weights * np.where(paced | ending, EARLY, 1), weights * np.where(paced, LATE, 1)]
        self._next, self._targets = (
            RaggedChoices(weights, np.tile(np.bincount(source), 2)),
            np.tile(self._targets, 2),
        )
        self._late_rows = np.arange(self._end + 1) + self._end + 1
        self._paced = bool(self._due.any())

    def _steps(self, programs: tuple[Program, ...], firsts: Ints) -> tuple[Ints, Ints, Floats]:
        """Every step that a move allows, by the state that it leaves: from, to, and its weight."""
        nodes = []  # Per phase of each program, its start and end included: the first state and their number.
        moves, count = [], 0
        for number, (program, first) in enumerate(zip(programs, firsts.tolist(), strict=True)):
            sizes = np.bincount(program.phases)[1:]
            inner = np.column_stack([first + sizes.cumsum() - sizes, sizes]).tolist()
            moves.append(program.moves + np.array([count, count, 0]))
            nodes += [[self._states + number, 1], *inner, [self._end, 1]]
            count = len(nodes)
        table, every = np.array([*nodes, [self._end, 1]]), np.vstack([*moves, [count, count, 1]])
        (from_first, from_size), (to_first, to_size) = (table[every[:, x].astype(np.int64)].T for x in (0, 1))
        move, pair = unroll(from_size * to_size)
        source, target = from_first[move] + pair // to_size[move], to_first[move] + pair % to_size[move]
        weights = np.concatenate([*(program.weights for program in programs), np.ones(len(programs) + 1)])
        order = source.argsort(kind="stable")
        return source[order], target[order], (every[move, 2] * weights[target])[order]

    def segments(self, uses: PlannedUses, span: Span, manner: Manner | None = None) -> Segments:
        """The segments that overlap `span`."""
        laid = self.lay(uses, manner)
        origin = uses.start.take(laid.use)
        start, stop = origin + laid.begin, np.minimum(origin + laid.end, uses.stop.take(laid.use))
        seen = ((start < stop) & (start < span.hi) & (stop > span.lo)).nonzero()[0]
        use, state = laid.use.take(seen), laid.state.take(seen)
        use_key = uses.key.take(use)
        return Segments(
            profile=uses.profile.take(use),
            start=start.take(seen),
            length=(laid.end - laid.begin).take(seen),
            stop=stop.take(seen),
            cluster=self.clusters.take(state),
            key=derive(use_key, -2 - laid.turn.take(seen)),
            use_key=use_key,
            smooth=self._smooth.take(state),
        )

    def lay(self, uses: PlannedUses, manner: Manner | None = None) -> Laid:
        """Each use takes the first of its tries that fits well, or else the last."""
        stretches = manner.stretches(self.clusters.max() + 1) if manner else None
        counts, places = np.zeros((2, len(uses.key)), np.int64)  # Of each use's segments, among all tries'.
        unsettled, done, laid, tries = np.arange(len(uses.key)), 0, 0, []
        while len(unsettled) and done < TRIES:
            at_once = TRIES - done if len(unsettled) <= FEW_USES else 1
            copies = uses.select(unsettled.repeat(at_once))
            numbers = done + np.arange(len(copies.key)) % at_once
            tried = self._try(copies._replace(key=advance(copies.key, numbers * TRIES_APART)), stretches)
            poor = tried.poor.reshape(-1, at_once)
            taken = np.arange(0, poor.size, at_once) + poor[:, :-1].cumprod(axis=1).sum(axis=1)
            counts[unsettled] = tried.counts[taken]
            places[unsettled] = laid + (tried.counts.cumsum() - tried.counts)[taken]
            unsettled, done, laid = unsettled[tried.poor[taken]], done + at_once, laid + len(tried.state)
            tries.append((tried.state, tried.ends))
        state, ends = map(np.concatenate, zip(*tries, strict=True))
        use, turn = unroll(counts)
        at = places.take(use) + turn
        return Laid(use, state.take(at), ends.take(at - 1) * (turn > 0), ends.take(at), turn)

    def _try(self, uses: PlannedUses, by_cluster: Floats | None) -> _Try:
        """Walk each use once, and fit its segments. `by_cluster` is as `Manner.stretches` gives it."""
        counts, state = self._walk(uses)
        use, turn = unroll(counts)
        drawn = self._lengths.draw(state, uniform(derive(uses.key.take(use), turn + 1), FOR_LENGTH))
        stretches = None
        if by_cluster is not None:
            stretches = by_cluster.take(
                (uses.profile * by_cluster.shape[1]).take(use) + self.clusters.take(state)
            )
            drawn *= stretches
        runs = self._stages.runs(uses, use, turn, state, stretches)
        ends = _fitted(
            np.maximum(drawn, 0.5), self._stiff.take(state), runs.of_segment, runs.firsts, runs.length
        )
        ends += runs.begin.take(runs.of_segment)

        natural, owner = np.add.reduceat(drawn, runs.firsts), use[runs.firsts]
        poor = totals(owner, np.abs(natural - runs.length)) > LARGEST_MISFIT * uses.length + SLIGHT_MISFIT
        poor[owner[runs.length > LARGEST_STRETCH * natural + SLIGHT_MISFIT]] = True
        return _Try(counts, state, ends, poor)

    def _walk(self, uses: PlannedUses) -> tuple[Ints, Ints]:
        """How many segments each use has, and the state of each segment, by use and then by time."""
        use, state, done = np.arange(len(uses.key)), uses.program + self._states, 0
        elapsed, counts, rounds = np.zeros(len(use)), np.zeros(len(use), np.int64), []
        while len(use) and done < MOST_SEGMENTS:
            at_once = min(max(DRAWS_AT_ONCE // len(use), done // 4, 1), LONGEST_ROUND)
            turns = np.arange(done, done + at_once)[:, None]
            draws = uniform(derive(uses.key.take(use), turns + 1), FOR_STATE)
            states = self._round(state, elapsed, uses.length.take(use).astype(float), draws)
            real = states < self._end
            counts[use] = done + real.sum(axis=0)
            rounds.append((use, turns[: len(states)], real, states))
            going = real[-1].nonzero()[0]
            use, state, elapsed, done = use[going], states[-1][going], elapsed[going], done + at_once
        firsts, ordered = counts.cumsum() - counts, np.empty(counts.sum(), np.int64)
        for use, turns, real, states in rounds:
            ordered[(firsts.take(use) + turns)[real]] = states[real]
        return counts, ordered

    def _round(self, state: Ints, elapsed: Floats, length: Floats, draws: Floats) -> Ints:
        """(turns, uses): the next states, up to a turn by which all have ended. It adds to `elapsed`."""
        states = []
        for turn, for_state in enumerate(draws):
            if self._paced:
                elapsed += self._mean_lengths[state]
                state = np.where(elapsed > self._due[state] * length, self._late_rows[state], state)
            states.append(state := self._targets[self._next.draw(state, for_state)])
            if turn % 4 == 3 and state.min() == self._end:
                break
        return np.array(states)


def _fitted(drawn: Floats, stiff: Bools, use: Ints, firsts: Ints, lengths: Ints) -> Ints:
    """Where each segment ends within its use, once the segments add up to the use's length.

    Stiff segments keep the length that they drew, and elastic ones share the rest by theirs. In a use
    that has no elastic segment, or no time left for one, all segments are elastic.
    """
    whole = np.rint(drawn).astype(np.int64)
    fits = (np.add.reduceat(whole * stiff, firsts) < lengths) & ~np.logical_and.reduceat(stiff, firsts)
    stiff = stiff & fits.take(use)
    stiff_sums, stiff_totals = _sums_within(whole * stiff, firsts)
    weight_sums, weights = _sums_within(np.ceil(drawn * WEIGHT_UNIT).astype(np.int64) * ~stiff, firsts)
    per_weight = (lengths - stiff_totals) / weights
    ends: Ints = stiff_sums + np.rint(weight_sums * per_weight.take(use)).astype(np.int64)
    return ends


def _sums_within(values: Ints, firsts: Ints) -> tuple[Ints, Ints]:
    """Running sums that begin anew at each of `firsts`, in place; and the total of each group."""
    group_totals = np.add.reduceat(values, firsts)
    values[firsts[1:]] -= group_totals[:-1]
    return values.cumsum(out=values), group_totals
