"""Finding the phases of a program, by lining up the segments of its uses.

Uses are lined up as a profile hidden Markov model does it. Phases come in order, a use may skip one,
and a phase holds one segment or several. Each use is lined up with what the other occasions show.
"""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, unroll
from cag_training.uses.occasions import support

MOST_PHASES = 24
ROUNDS = 4


@dataclass(frozen=True)
class ProgramSegments:
    """The segments of one program's uses, end to end."""

    labels: Ints
    lengths: Ints
    sizes: Ints  # Per use: its number of segments.
    occasions: Ints  # Per use, numbered from 0.

    @property
    def owners(self) -> Ints:
        return unroll(self.sizes)[0]


def find_phases(sequences: ProgramSegments, similarity: Floats, fewest: int) -> Ints:
    """The phase of each segment. `similarity` is (clusters, clusters), with rows that add up to 1."""
    template = int(np.argsort(sequences.sizes, kind="stable")[len(sequences.sizes) // 2])
    size = int(sequences.sizes[template])
    if size == 1:
        return np.zeros_like(sequences.labels)
    # Start from one use of middling size, whose first and last segment are phases of their own.
    count, phases = min(size, MOST_PHASES), np.full(len(sequences.labels), -1)
    inner = 1 + np.arange(size - 2) * (count - 2) // max(size - 2, 1)
    phases[sequences.owners == template] = np.r_[0, inner, count - 1]
    for _ in range(ROUNDS):
        phases = _line_up(sequences, phases, similarity)
        # A phase with too few occasions joins the one before.
        kept = support(phases, sequences.occasions[sequences.owners]) >= fewest
        phases = (kept.cumsum() - 1).clip(0)[phases]
    return phases


def _line_up(sequences: ProgramSegments, phases: Ints, similarity: Floats) -> Ints:
    """New phases from the old, in which -1 is unknown."""
    known, owner, count = phases >= 0, sequences.owners, int(phases.max()) + 1
    occasion, first_round = sequences.occasions[owner], not known.all()
    counts = np.zeros((occasion.max() + 1, count, len(similarity)))
    np.add.at(counts, (occasion[known], phases[known], sequences.labels[known]), 1)
    others = counts.sum(axis=0) - counts * (not first_round)
    # A phase's clusters are smoothed by one more segment, which is like those of the whole program.
    overall = np.bincount(sequences.labels, minlength=len(similarity)) @ similarity / len(phases)
    chances = (others @ similarity + overall) / (others.sum(axis=2, keepdims=True) + 1)
    fits = np.log(chances[occasion, :, sequences.labels])  # (segments, phases)

    held, present = np.bincount(phases[known]), support(phases[known], owner[known])
    stay = (held - present + 0.5) / (held + 1)
    presence = (present + 1) / (len(np.unique(owner[known])) + 1.5)
    return _viterbi(fits, sequences.sizes, stay, presence)


def _viterbi(fits: Floats, sizes: Ints, stay: Floats, presence: Floats) -> Ints:
    """The likeliest phase of each segment, for all uses at once."""
    count, firsts = fits.shape[1], sizes.cumsum() - sizes
    skipped = np.r_[0, np.log1p(-presence).cumsum()]  # The cost of skipping all phases before each.
    enter, leave = np.log(presence) + skipped[:-1], np.log1p(-stay) - skipped[1:]
    scores, came_from = fits[firsts] + enter, np.zeros(fits.shape, np.int8)
    for turn in range(1, sizes.max()):
        going = np.flatnonzero(sizes > turn)
        leaving = scores[going] + leave
        best = np.maximum.accumulate(leaving, axis=1)
        source = np.maximum.accumulate(np.where(leaving == best, np.arange(count), 0), axis=1)
        moving = np.column_stack([np.full(len(going), -np.inf), best[:, :-1]]) + enter
        staying = scores[going] + np.log(stay)
        moves: Bools = moving > staying
        came_from[firsts[going] + turn] = np.where(moves, np.roll(source, 1, axis=1), np.arange(count))
        scores[going] = np.maximum(moving, staying) + fits[firsts[going] + turn]
    scores += leave + skipped[-1]
    path = np.empty(len(fits), np.int64)
    path[firsts + sizes - 1] = scores.argmax(axis=1)
    for turn in range(sizes.max() - 1, 0, -1):
        at = firsts[sizes > turn] + turn
        path[at - 1] = came_from[at, path[at]]
    return path
