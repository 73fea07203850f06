"""Stages: the runs of phases that a program's timers hold to their lengths, however they are segmented."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, running_sums, totals, unroll
from cag_runtime.draws import derive, normal
from cag_runtime.model.programs import Program
from cag_runtime.planning.plans import PlannedUses

WHOLE_USE = np.array([[np.inf, 0, 1, 0]])  # The one stage of a program that has no timers.
PURPOSE = -(2**40)  # Keeps the stages' draws apart from the segments'.


def as_weights(steps: Floats) -> Ints:
    """In 64ths of a step. Whole numbers add up exactly, whichever uses are laid out together."""
    return np.ceil(steps * 64).astype(np.int64)


class Runs(NamedTuple):
    """The segments of each stage of each use, which lie together."""

    of_segment: Ints
    firsts: Ints  # Each run's first segment.
    begin: Ints  # Counted from the start of its use.
    length: Ints


class Stages:
    def __init__(self, programs: tuple[Program, ...]) -> None:
        tables = [WHOLE_USE if x.stages is None else x.stages for x in programs]
        self._counts = np.array([len(table) for table in tables])
        self._firsts = self._counts.cumsum() - self._counts
        _, self._bases, self._slopes, self._sds = np.vstack(tables).T
        self._of_state = np.concatenate(
            [x[:, 0].searchsorted(y.phases) for x, y in zip(tables, programs, strict=True)]
        )
        self._any = any(x.stages is not None for x in programs)
        self._shortest, self._longest = np.array([x.length[[0, -1]] for x in programs]).T

    def runs(
        self, uses: PlannedUses, use: Ints, turn: Ints, state: Ints, factors: Floats | None = None
    ) -> Runs:
        """`use`, `turn` and `state` are per segment, and so are a home's own `factors` on their lengths."""
        if not self._any:
            return Runs(use, (turn == 0).nonzero()[0], uses.length * 0, uses.length)
        counts = self._counts[uses.program]
        cell = (counts.cumsum() - counts).take(use) + self._of_state.take(state)
        opens = np.append(True, cell[1:] != cell[:-1])
        firsts = opens.nonzero()[0]
        owner = use[firsts]
        lasts = np.append(owner[1:] != owner[:-1], True).nonzero()[0]

        # A stage that a use skips leaves its time to the next one, or at the end to the last.
        sums, reach = self._lengths(uses, counts).cumsum(), cell[firsts]
        reach[lasts] = counts.cumsum() - 1
        weights = np.diff(sums[reach], prepend=0)
        if factors is not None:
            of_run = np.add.reduceat(factors, firsts) / np.diff(firsts, append=len(use))
            weights = np.ceil(weights * of_run).astype(np.int64)
        so_far, whole = running_sums(weights, np.append(0, lasts[:-1] + 1), owner)
        ends = np.rint(so_far * (uses.length / whole)[owner]).astype(np.int64)
        begins = np.append(0, ends[:-1])
        begins[lasts[:-1] + 1] = 0
        return Runs(opens.cumsum() - 1, firsts, begins, ends - begins)

    def _lengths(self, uses: PlannedUses, counts: Ints) -> Ints:
        """Of every stage of every use, as weights. What chance adds to one stage, the loose ones give up."""
        use, place = unroll(counts)
        stage = self._firsts[uses.program][use] + place
        whole = uses.length.clip(self._shortest[uses.program], self._longest[uses.program])
        sds = self._sds[stage]
        chance = sds * normal(derive(uses.key[use], PURPOSE + place)).clip(-2.5, 2.5)
        chance -= sds**2 * (totals(use, chance) / (totals(use, sds**2) + 1e-9))[use]
        lengths = self._bases[stage] + self._slopes[stage] * whole[use] + chance
        return as_weights(lengths.clip(0.5))
