"""Laying out planned uses: drawing each one's sequence of states, and fitting that into its length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, firsts_of, running_sums, totals, unroll
from cag_runtime.draws import Distributions, advance, derive, root
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.homes.resizing import whole_steps
from cag_runtime.homes.span import Span
from cag_runtime.model.programs import Program
from cag_runtime.planning.plans import PlannedUses, Segments
from cag_runtime.planning.sequences import StateSequences
from cag_runtime.planning.stages import Runs, Stages, as_weights

# A sequence fits poorly if it is too long or too short by this share of its use, or if a stage of it has to
# be stretched to so many times its length. A few steps never matter.
LARGEST_MISFIT, LARGEST_STRETCH, SLIGHT_MISFIT = 0.6, 2.0, 6
TRIES = 3
TRIES_APART = 2**32  # In the counters of a use's draws: more than one try takes.
FEW_USES = 200  # So few make all their tries side by side, which saves a sixth of the time of one home.


class Laid(NamedTuple):
    """Segments, by use and then by time."""

    use: Ints
    state: Ints
    begin: Ints  # Counted from the start of its use.
    end: Ints
    turn: Ints  # Its number in its use.

    @classmethod
    def of(cls, use: Ints, turn: Ints, state: Ints, end: Ints) -> "Laid":
        """Each segment begins where the one before it in its use ends."""
        return cls(use, state, np.roll(end, 1) * (turn > 0), end, turn)


class _Try(NamedTuple):
    counts: Ints  # Per use: its number of segments,
    poor: Bools  # and whether they fit poorly.
    state: Ints  # Per segment,
    end: Ints  # and counted from the start of its use.


class Layout:
    """For the programs of several makes, which are numbered in a row, as are their states."""

    def __init__(self, by_make: Sequence[tuple[Program, ...]], affinities: Sequence[Floats | None]) -> None:
        programs = tuple(program for own in by_make for program in own)
        self.clusters = np.concatenate([program.clusters for program in programs])  # By state.
        self._lengths = Distributions([quantiles for program in programs for quantiles in program.lengths])
        self._sequences = StateSequences(by_make, affinities, self._lengths.means)
        self._stages = Stages(programs)
        self._within_make = unroll(np.array([len(own) for own in by_make]))[1]  # By program: its number.
        self._fixed = np.zeros(len(self.clusters), bool)  # By state: whether it keeps its drawn length.
        for program, first in zip(programs, firsts_of([len(x.phases) for x in programs]), strict=True):
            self._fixed[first + program.stiff] = True

    def segments(self, uses: PlannedUses, span: Span, parameters: HomeParameters | None = None) -> Segments:
        """The segments that overlap `span`, with their clusters counted within their makes."""
        lay = self._lay_resized if parameters and parameters.resizing else self.lay
        laid = lay(uses, parameters)
        origin = uses.start.take(laid.use)
        start, stop = origin + laid.begin, np.minimum(origin + laid.end, uses.stop.take(laid.use))
        seen = ((start < stop) & (start < span.hi) & (stop > span.lo)).nonzero()[0]
        use = laid.use.take(seen)
        return Segments(
            profile=uses.profile.take(use),
            start=start.take(seen),
            length=(laid.end - laid.begin).take(seen),
            stop=stop.take(seen),
            cluster=self.clusters.take(laid.state.take(seen)),
            key=derive(uses.key.take(use), -2 - laid.turn.take(seen)),
            use_key=uses.level_key.take(use),
        )

    def lay(self, uses: PlannedUses, parameters: HomeParameters | None = None) -> Laid:
        """Each use takes the first of its tries that fits well, or else the last."""
        by_cluster = parameters.segment_lengths(self.clusters.max() + 1) if parameters else None
        # Per use: its number of segments, and where they begin among those of all the tries.
        counts, firsts = np.zeros((2, len(uses.key)), np.int64)
        tries: list[_Try] = []
        unsettled, done = np.arange(len(uses.key)), 0
        while len(unsettled) and done < TRIES:
            at_once = TRIES - done if len(unsettled) <= FEW_USES else 1
            copies, numbers = uses.select(unsettled.repeat(at_once)), np.arange(done, done + at_once)
            numbers = np.tile(numbers, len(unsettled))
            key, level_key = (advance(x, numbers, TRIES_APART) for x in (copies.key, copies.level_key))
            tried = self._try(copies._replace(key=key, level_key=level_key), by_cluster)
            taken = _first_acceptable(tried.poor.reshape(-1, at_once))
            counts[unsettled] = tried.counts[taken]
            ends = sum(len(x.state) for x in tries) + tried.counts.cumsum()
            firsts[unsettled] = ends[taken] - tried.counts[taken]
            unsettled, done = unsettled[tried.poor[taken]], done + at_once
            tries.append(tried)
        use, turn = unroll(counts)
        taken = firsts.take(use) + turn
        state, end = np.concatenate([x.state for x in tries]), np.concatenate([x.end for x in tries])
        return Laid.of(use, turn, state.take(taken), end.take(taken))

    def _lay_resized(self, uses: PlannedUses, parameters: HomeParameters | None) -> Laid:
        """Lay each use out as it was before it was resized, and then resize its segments one by one."""
        assert parameters and parameters.resizing
        resizing = parameters.resizing
        factors = resizing.of_uses(uses.profile, self._within_make.take(uses.program), uses.key)
        usual_length = np.rint(uses.length / factors).astype(np.int64).clip(1)
        laid = self.lay(uses._replace(length=usual_length), parameters)

        profile, keys = uses.profile.take(laid.use), uses.key.take(laid.use)
        factors = resizing.of_segments(profile, self.clusters.take(laid.state), keys, laid.turn)
        weights = as_weights((laid.end - laid.begin) * factors)
        elapsed, whole = running_sums(weights, (laid.turn == 0).nonzero()[0], laid.use)
        end = whole_steps(elapsed * (uses.length / whole).take(laid.use), derive(keys, 0))
        return Laid.of(laid.use, laid.turn, laid.state, end)

    def _try(self, uses: PlannedUses, by_cluster: Floats | None) -> _Try:
        """Draw states and lengths for each use. `by_cluster` is from `segment_lengths`."""
        counts, state, for_length = self._sequences.draw(uses)
        use, turn = unroll(counts)
        drawn, factors = self._lengths.draw(state, for_length), None
        if by_cluster is not None:
            factors = by_cluster[uses.profile.take(use), self.clusters.take(state)]
            drawn *= factors
        runs = self._stages.runs(uses, use, turn, state, factors)
        end = _fitted(np.maximum(drawn, 0.5), self._fixed.take(state), runs)

        natural, owner = np.add.reduceat(drawn, runs.firsts), use[runs.firsts]
        poor = totals(owner, np.abs(natural - runs.length)) > LARGEST_MISFIT * uses.length + SLIGHT_MISFIT
        poor[owner[runs.length > LARGEST_STRETCH * natural + SLIGHT_MISFIT]] = True
        return _Try(counts, poor, state, end)


def _first_acceptable(poor: Bools) -> Ints:
    """For (uses, tries): the flat index of each use's first try that is not poor, or else of its last."""
    uses, tries = poor.shape
    return np.asarray(np.arange(uses) * tries + np.where(poor.all(axis=1), tries - 1, poor.argmin(axis=1)))


def _fitted(drawn: Floats, fixed: Bools, runs: Runs) -> Ints:
    """Where each segment ends within its use, once the segments of each run add up to its length.

    Fixed segments keep the length that they drew, and the others share the rest by theirs. In a run that has
    no others, or no time left for them, no segment is fixed.
    """
    steps, run = np.rint(drawn).astype(np.int64), runs.of_segment
    has_room = np.add.reduceat(steps * fixed, runs.firsts) < runs.length
    fixed = fixed & (has_room & np.logical_or.reduceat(~fixed, runs.firsts)).take(run)
    fixed_so_far, all_fixed = running_sums(steps * fixed, runs.firsts, run)
    weight_so_far, all_weight = running_sums(as_weights(drawn) * ~fixed, runs.firsts, run)
    steps_per_weight = (runs.length - all_fixed) / all_weight
    shared_so_far = np.rint(weight_so_far * steps_per_weight.take(run)).astype(np.int64)
    return np.asarray(runs.begin.take(run) + fixed_so_far + shared_so_far)


def typical_uses(programs: tuple[Program, ...], each: int) -> PlannedUses:
    """So many uses of each program, spread evenly over its lengths, each in a profile of its own."""
    program, number = np.arange(len(programs)).repeat(each), np.arange(len(programs) * each)
    length = Distributions([x.length for x in programs]).steps(program, (number % each + 0.5) / each).clip(1)
    keys = derive(root(0, "programs"), number)
    return PlannedUses(number, length * 0, length, length, program, keys, keys)
