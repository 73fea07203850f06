"""Laying out planned uses: drawing each one's sequence of states, and fitting that into its length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, firsts_of, running_sums, select, stacked, totals, unroll
from cag_runtime.draws import FEW_ROWS, Distributions, advance, derive, root, uniform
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


class Laid(NamedTuple):
    """Segments, by use and then by time."""

    use: Ints
    turn: Ints  # Its number in its use.
    state: Ints
    end: Ints  # Counted from the start of its use.

    def lengths(self) -> Ints:
        """Each begins where the one before it in its use ends."""
        return np.asarray(self.end - np.append(0, self.end[:-1]) * (self.turn > 0))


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
        length, end = laid.lengths(), uses.start.take(laid.use) + laid.end
        start, stop = end - length, np.minimum(end, uses.stop.take(laid.use))
        seen = ((start < stop) & (start < span.hi) & (stop > span.lo)).nonzero()[0]
        use = laid.use.take(seen)
        return Segments(
            profile=uses.profile.take(use),
            start=start.take(seen),
            length=length.take(seen),
            stop=stop.take(seen),
            cluster=self.clusters.take(laid.state.take(seen)),
            key=derive(uses.key.take(use), -2 - laid.turn.take(seen)),
            use_key=uses.level_key.take(use),
        )

    def lay(self, uses: PlannedUses, parameters: HomeParameters | None = None, tries: int = TRIES) -> Laid:
        """Each use takes the first of its tries that fits well, or else the last."""
        if len(uses.key) <= FEW_ROWS:
            return self._lay_side_by_side(uses, parameters, tries)
        laid, poor = self._try(uses, parameters)
        if tries == 1 or not len(again := poor.nonzero()[0]):
            return laid
        redone = self.lay(_later_try(uses.select(again), 1), parameters, tries - 1)
        both = stacked(select(laid, ~poor[laid.use]), redone._replace(use=again[redone.use]))
        return select(both, both.use.argsort(kind="stable"))

    def _lay_side_by_side(self, uses: PlannedUses, parameters: HomeParameters | None, tries: int) -> Laid:
        """All the tries at once, which saves a fifth of the time of one home."""
        use, number = np.divmod(np.arange(len(uses.key) * tries), tries)
        laid, poor = self._try(_later_try(uses.select(use), number), parameters)
        acceptable = ~poor | (number == tries - 1)
        taken = number == acceptable.reshape(-1, tries).argmax(axis=1)[use]
        return select(laid._replace(use=use[laid.use]), taken[laid.use])

    def _lay_resized(self, uses: PlannedUses, parameters: HomeParameters | None) -> Laid:
        """Lay each use out as it was before it was resized, and then resize its segments one by one."""
        assert parameters and parameters.resizing
        resizing = parameters.resizing
        factors = resizing.of_uses(uses.profile, self._within_make.take(uses.program), uses.key)
        usual_length = np.rint(uses.length / factors).astype(np.int64).clip(1)
        laid = self.lay(uses._replace(length=usual_length), parameters)

        profile, keys = uses.profile.take(laid.use), uses.key.take(laid.use)
        factors = resizing.of_segments(profile, self.clusters.take(laid.state), keys, laid.turn)
        weights = as_weights(laid.lengths() * factors)
        elapsed, whole = running_sums(weights, (laid.turn == 0).nonzero()[0], laid.use)
        return laid._replace(end=whole_steps(elapsed * (uses.length / whole).take(laid.use), derive(keys, 0)))

    def _try(self, uses: PlannedUses, parameters: HomeParameters | None) -> tuple[Laid, Bools]:
        """Draw states and lengths for each use, and say whether they fit it poorly."""
        use, state = self._sequences.draw(uses)
        turn = unroll(np.bincount(use))[1]
        drawn, factors = self._lengths.draw(state, uniform(derive(uses.key.take(use), turn + 1), 1)), None
        if parameters:
            by_cluster = parameters.segment_lengths(self.clusters.max() + 1)
            factors = by_cluster[uses.profile.take(use), self.clusters.take(state)]
            drawn *= factors
        runs = self._stages.runs(uses, use, turn, state, factors)
        end = _fitted(np.maximum(drawn, 0.5), self._fixed.take(state), runs)

        natural, owner = np.add.reduceat(drawn, runs.firsts), use[runs.firsts]
        poor = totals(owner, np.abs(natural - runs.length)) > LARGEST_MISFIT * uses.length + SLIGHT_MISFIT
        poor[owner[runs.length > LARGEST_STRETCH * natural + SLIGHT_MISFIT]] = True
        return Laid(use, turn, state, end), poor


def _later_try(uses: PlannedUses, later: Ints | int) -> PlannedUses:
    key, level_key = (advance(keys, later, TRIES_APART) for keys in (uses.key, uses.level_key))
    return uses._replace(key=key, level_key=level_key)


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
