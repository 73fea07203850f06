"""The manifest's entries on uses: programs, and the states that they run through."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import require
from cag_runtime.model.schema import (
    LONGEST_STEPS,
    QUANTILE_COUNTS,
    Counts,
    Matrix,
    Quantiles,
    SignedMatrix,
    Vector,
)


@dataclass(frozen=True, eq=False)
class Program:
    """One way in which an appliance is used: phases in order, each of one segment or several.

    A state is one cluster in one phase, and a use is a sequence of states, a segment at each. The
    chance of the next state is proportional to its weight, to the move between the two phases, and to the
    appliance's transition weight (`affinity`) between the two clusters.
    """

    length: Quantiles  # Of a whole use. Its segments are stretched to fit.
    phases: Counts  # Per state, rising from 1. Phase 0 is the start, and the one after the last is the end.
    clusters: Counts  # Per state.
    weights: Vector  # Per state.
    lengths: Matrix  # (states, knots): the quantiles of each one's segments.
    stiff: Counts  # The states of fixed duration, such as timers and switching transients.
    moves: Matrix  # (moves, 3): from which phase, to which, and the weight.
    # Per phase from 1: the share of its use after which it is due to end, or 0 to leave that to chance.
    due: Vector | None = None
    # (stages, 4): runs of phases whose borders are timed. Per stage: its last phase; then its length, as so
    # many steps plus a share of the use's length; and that length's standard deviation.
    stages: SignedMatrix | None = None
    gap: Quantiles | None = None  # The idle steps before the next use, where that follows on from this one.
    minor: bool = False  # Nobody would call it a use: a fridge's lamp, or a look for updates.

    def __post_init__(self) -> None:
        count = len(self.phases)
        require(count and len(self.clusters) == len(self.weights) == len(self.lengths) == count, "bad states")
        require(self.stiff.max(initial=0) < count, "a state is not there")
        require(
            self.lengths.shape[1] in QUANTILE_COUNTS and self.lengths.max() <= LONGEST_STEPS, "bad lengths"
        )
        require(self.length.min() >= 0.5 and self.weights.min() > 0, "a length or a weight is too small")
        phases = sorted(set(self.phases.tolist()))
        require(self.phases.tolist() == sorted(self.phases.tolist()), "phases must rise")
        require(phases == list(range(1, len(phases) + 1)) and self.moves.shape[1] == 3, "bad phases or moves")
        require(self.due is None or len(self.due) == len(phases), "due needs a value per phase")
        if self.stages is not None:
            lasts = self.stages[:, 0].tolist() if self.stages.shape[1] == 4 else []
            require(
                lasts == sorted(lasts) and lasts[-1:] == phases[-1:], "stages must rise to the last phase"
            )
        moves, end = self.moves.tolist(), len(phases) + 1
        require(
            all(
                a % 1 == b % 1 == 0 and a <= b <= end and b and a < end and (a or b < end)
                for a, b, _ in moves
            ),
            "a move goes back, or to no phase",
        )
        require(
            {a for a, b, weight in moves if b > a and weight} == set(range(end)), "a phase cannot be left"
        )


def longest_use(programs: tuple[Program, ...]) -> int:
    """More steps than any use of these programs is drawn to last."""
    return max(int(program.length.max()) + 1 for program in programs)


def one_path(length: Floats, clusters: Ints, lengths: Floats) -> Program:
    """A program that always runs through these clusters in order. `lengths` is (segments, knots)."""
    phases, none = np.arange(len(clusters) + 1), np.zeros(0, np.int64)
    moves = np.column_stack([phases, phases + 1, np.ones(len(phases))]).astype(float)
    return Program(length, phases[1:], clusters, np.ones(len(clusters)), lengths, none, moves)
