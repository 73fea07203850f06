"""Laying out planned uses: finding each one's path through its program, and fitting it into its length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, firsts_of, totals, unroll
from cag_runtime.draws import Laws, advance, derive
from cag_runtime.homes.manner import Manner
from cag_runtime.model.programs import Program
from cag_runtime.planning.paths import PathFinder
from cag_runtime.planning.spans import PlannedUses, Segments, Span
from cag_runtime.planning.stages import Runs, Stages

WEIGHT_UNIT = 64  # Whole-numbered weights add up exactly, whichever uses are laid out together.
# A path fits poorly if it is too long or too short by this share of its use, or if a stage of it has to be
# stretched to so many times its length. A few steps never matter.
LARGEST_MISFIT, LARGEST_STRETCH, SLIGHT_MISFIT = 0.6, 2.0, 6
TRIES = 3
TRIES_APART = 2**32  # In the counters of a use's draws: more than one try takes.
FEW_USES = 200  # So few make all their tries side by side, since the turns then cost more than their width.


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
    poor: Bools  # Per use: whether its path fits poorly.


class Layout:
    """For the programs of several makes, which are numbered in a row, as are their states."""

    def __init__(self, by_make: Sequence[tuple[Program, ...]], affinities: Sequence[Floats | None]) -> None:
        programs = tuple(program for own in by_make for program in own)
        self.clusters = np.concatenate([program.clusters for program in programs])
        self._lengths = Laws([law for program in programs for law in program.lengths])
        self._paths, self._stages = PathFinder(by_make, affinities, self._lengths.means), Stages(programs)
        self._stiff, self._smooth = np.zeros((2, len(self.clusters)), bool)
        for program, first in zip(programs, firsts_of([len(x.phases) for x in programs]), strict=True):
            self._stiff[first + program.stiff] = self._smooth[first + program.smooth] = True

    def segments(self, uses: PlannedUses, span: Span, manner: Manner | None = None) -> Segments:
        """The segments that overlap `span`, with their clusters counted within their makes."""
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
            tried = self._try(copies._replace(key=advance(copies.key, numbers, TRIES_APART)), stretches)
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
        """Find a path for each use, and fit its segments. `by_cluster` is as `Manner.stretches` gives it."""
        counts, state, for_length = self._paths.find(uses)
        use, turn = unroll(counts)
        drawn = self._lengths.draw(state, for_length)
        stretches = None
        if by_cluster is not None:
            stretches = by_cluster.take(
                (uses.profile * by_cluster.shape[1]).take(use) + self.clusters.take(state)
            )
            drawn *= stretches
        runs = self._stages.runs(uses, use, turn, state, stretches)
        ends = _fitted(np.maximum(drawn, 0.5), self._stiff.take(state), runs)

        natural, owner = np.add.reduceat(drawn, runs.firsts), use[runs.firsts]
        poor = totals(owner, np.abs(natural - runs.length)) > LARGEST_MISFIT * uses.length + SLIGHT_MISFIT
        poor[owner[runs.length > LARGEST_STRETCH * natural + SLIGHT_MISFIT]] = True
        return _Try(counts, state, ends, poor)


def _fitted(drawn: Floats, stiff: Bools, runs: Runs) -> Ints:
    """Where each segment ends within its use, once the segments of each run add up to its length.

    Stiff segments keep the length that they drew, and elastic ones share the rest by theirs. In a run
    that has no elastic segment, or no time left for one, all segments are elastic.
    """
    whole, weights = np.rint(drawn).astype(np.int64), np.ceil(drawn * WEIGHT_UNIT).astype(np.int64)
    borders, run = np.append(runs.firsts, len(drawn)), runs.of_segment
    fits = (_sums(whole * stiff, borders).totals < runs.length) & (_sums(~stiff, borders).totals > 0)
    stiff = stiff & fits.take(run)
    kept, shared = _sums(whole * stiff, borders), _sums(weights * ~stiff, borders)
    per_weight = (runs.length - kept.totals) / shared.totals
    elastic = np.rint((shared.running - shared.before.take(run)) * per_weight.take(run)).astype(np.int64)
    ends: Ints = (runs.begin - kept.before).take(run) + kept.running + elastic
    return ends


class _Sums(NamedTuple):
    running: Ints  # Per value, through all the groups.
    before: Ints  # Per group: the sum of those before it,
    totals: Ints  # and its own.


def _sums(values: Ints | Bools, borders: Ints) -> _Sums:
    sums = np.zeros(len(values) + 1, np.int64)
    values.cumsum(out=sums[1:])
    at_borders = sums.take(borders)
    return _Sums(sums[1:], at_borders[:-1], at_borders[1:] - at_borders[:-1])
