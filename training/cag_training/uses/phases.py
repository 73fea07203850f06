"""Finding the phases of a program, by lining up the segments of its uses.

Uses are lined up as a profile hidden Markov model does it. Phases come in order, a use may skip one,
and a phase holds one segment or several. Each use is lined up with what the other witnesses show, so
the score of a line-up is a likelihood of data left out, and it chooses the number of phases.
"""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals, unroll
from cag_training.uses.witnesses import support

PHASE_COUNTS = (3, 6, 12, 24, 48)
ROUNDS = 3
BORROWED = 1.0  # A phase's clusters are smoothed as if it had so many more segments, from the whole program.
PLACE_SD = 0.12  # How far through its use a phase may stray, as a share of the use.
MOST_CELLS = 2**24  # Segments times phases, which bounds the work.


@dataclass(frozen=True)
class Sequences:
    """The segments of one program's uses, end to end."""

    labels: Ints
    lengths: Ints
    sizes: Ints  # Per use: its number of segments.
    witnesses: Ints  # Per use, numbered from 0.

    @property
    def owners(self) -> Ints:
        return unroll(self.sizes)[0]

    @property
    def places(self) -> Floats:
        """How far through its use the middle of each segment lies."""
        whole = totals(self.owners, self.lengths)
        middles = self.lengths.cumsum() - self.lengths / 2 - (whole.cumsum() - whole)[self.owners]
        places: Floats = middles / whole[self.owners]
        return places


def find_phases(sequences: Sequences, likeness: Floats, fewest: int) -> Ints:
    """The phase of each segment. `likeness` is (clusters, clusters), with rows that add up to 1."""
    best, best_score = _line_up(sequences, np.zeros_like(sequences.labels), likeness)
    model = int(np.argsort(sequences.sizes, kind="stable")[len(sequences.sizes) // 2])
    size = int(sequences.sizes[model])
    counts = sorted({min(count, size) for count in PHASE_COUNTS} - {1})
    for count in (count for count in counts if count * len(sequences.labels) <= MOST_CELLS):
        # Start from one use of middling size, whose first and last segment are phases of their own.
        phases = np.full(len(sequences.labels), -1)
        inner = 1 + np.arange(size - 2) * (count - 2) // max(size - 2, 1)
        phases[sequences.owners == model] = np.r_[0, inner, count - 1]
        for _ in range(ROUNDS + 1):
            phases, score = _line_up(sequences, phases, likeness)
            phases = _supported(phases, sequences.witnesses[sequences.owners], fewest)
        # Where chance could not tell two line-ups apart, the finer one keeps more of the order.
        if score > best_score - np.sqrt(len(phases)):
            best, best_score = phases, max(score, best_score)
    return best


def _supported(phases: Ints, witnesses: Ints, fewest: int) -> Ints:
    """A phase with too few witnesses joins the one before."""
    kept = support(phases, witnesses) >= fewest
    return np.asarray((kept.cumsum() - 1).clip(0)[phases])


def _line_up(sequences: Sequences, phases: Ints, likeness: Floats) -> tuple[Ints, float]:
    """New phases from the old, in which -1 is unknown; and the log-likelihood of the clusters under them."""
    known, owner, count = phases >= 0, sequences.owners, int(phases.max()) + 1
    witness, first_round = sequences.witnesses[owner], not known.all()
    counts = np.zeros((witness.max() + 1, count, len(likeness)))
    np.add.at(counts, (witness[known], phases[known], sequences.labels[known]), 1)
    others = counts.sum(axis=0) - counts * (not first_round)
    overall = np.bincount(sequences.labels, minlength=len(likeness)) @ likeness / len(phases)
    chances = (others @ likeness + BORROWED * overall) / (others.sum(axis=2, keepdims=True) + BORROWED)
    fits = np.log(chances[witness, :, sequences.labels])  # (segments, phases)

    held = np.bincount(phases[known])
    present = support(phases[known], owner[known])
    stay = (held - present + 0.5) / (held + 1)
    presence = (present + 1) / (len(np.unique(owner[known])) + 1.5)
    # Where a segment lies guides the line-up, but is left out of the score: any order would predict it.
    usual_place = totals(phases[known], sequences.places[known]) / held
    strays = (sequences.places[:, None] - usual_place) / PLACE_SD
    guide = -np.log1p(strays**2) * (1 - stay)
    path, score = _viterbi(fits + guide, sequences.sizes, stay, presence)
    return path, score - float(guide[np.arange(len(path)), path].sum())


def _viterbi(fits: Floats, sizes: Ints, stay: Floats, presence: Floats) -> tuple[Ints, float]:
    """The likeliest phase of each segment, for all uses at once; and the sum of their log-likelihoods."""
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
    return path, float(scores.max(axis=1).sum())
