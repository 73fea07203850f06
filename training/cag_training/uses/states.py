"""The states of a program, and the chances of going from one to the next.

No chance is kept for a pair of states, which would retrace the recorded uses. It is a product of three
things that many uses agree on: which clusters follow which, which phases do, and how common each state is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.draws import Laws
from cag_runtime.model.programs import Program
from cag_training.uses.clustering import Clustering
from cag_training.uses.grouping import group_means
from cag_training.uses.laws import fit_law, significant
from cag_training.uses.phases import Sequences
from cag_training.uses.segmenting import CutUses, log_levels
from cag_training.uses.stages import fit_stages
from cag_training.uses.witnesses import FEWEST_WITNESSES, held_out, support

BLURS = (0.003, 0.03, 0.1, 0.3, 1.0)  # The share of a pair's evidence that goes to the pairs like it.
UNFORESEEN = 0.01  # In scoring a blur, the evidence that every pair gets.
KIN_APART = 0.25, 0.9  # The ratios of level and of length, as logarithms, by which kin may well differ.
CLOSE_KIN = 0.6
SWEEPS = 40
TRANSIENT_STEPS = 4  # A state whose segments are no longer than this never stretches,
TIMER_SPREAD = 0.03  # nor does one whose middle half of lengths lies within this share of each other.
PACED_SEGMENTS = 4
MOST_KNOTS = 9
BORROWED = 2  # A rare state's mean length is drawn towards its cluster's, as if by so many more segments.


@dataclass(frozen=True)
class Vocabulary:
    """What all of an appliance's programs know of its clusters."""

    likeness: Floats  # (clusters, clusters): how much each may stand in for another. Rows add up to 1.
    kinship: Floats  # The same by level and length alone, which is what makes a phase. 1 between equals.
    affinity: Floats  # As `Appliance` has it.
    lengths: list[Floats]  # Each one's law.

    @classmethod
    def of(cls, cut: CutUses, clustering: Clustering) -> "Vocabulary":
        labels, witnesses = clustering.labels, cut.witnesses[cut.owners]
        centres = group_means(clustering.features, labels)
        reach = ((clustering.features - centres[labels]) ** 2).sum(axis=1).mean() + 1e-6
        likeness = np.exp(-cdist(centres, centres, "sqeuclidean") / reach / 2) + 1e-9
        likeness /= likeness.sum(axis=1, keepdims=True)
        laws = [
            fit_law(cut.segments.lengths[labels == k], witnesses[labels == k]) for k in range(len(centres))
        ]
        looks = np.column_stack(
            [cut.segments.means(log_levels(cut.segments.watts)), np.log(cut.segments.lengths)]
        )
        outlines = group_means(looks / KIN_APART, labels)
        kinship = np.exp(-cdist(outlines, outlines, "sqeuclidean") / 2) + 1e-9
        return cls(likeness, kinship, _affinity(cut, labels, likeness), laws)


def _pairs(values: Ints, sizes: Ints, start: int, end: int) -> tuple[Ints, Ints]:
    """Each value with the next of its use, from before its first to after its last."""
    ends = sizes.cumsum()
    return np.insert(values, ends - sizes, start), np.insert(values, ends, end)


def _affinity(cut: CutUses, labels: Ints, likeness: Floats) -> Floats:
    """How much more often than by chance one cluster follows another, blurred as predicts other days best."""
    count = len(likeness)
    before, after = _pairs(labels, cut.sizes, count, count)
    alike = np.pad(likeness, (0, 1))
    alike[count, count] = 1

    def table(rows: Bools, blur: float) -> Floats:
        seen = np.zeros(alike.shape)
        np.add.at(seen, (before[rows], after[rows]), 1)
        return np.asarray((1 - blur) * seen + blur * alike.T @ seen @ alike + 1e-12)

    def score(blur: float) -> float:
        folds = [
            (table(~out, blur) + UNFORESEEN, out) for out in held_out(cut.witnesses.repeat(cut.sizes + 1))
        ]
        return sum(
            np.log(x / x.sum(axis=1, keepdims=True))[before[out], after[out]].sum() for x, out in folds
        )

    pairs = table(np.ones(len(before), bool), max(BLURS, key=score))
    ratios = pairs * pairs.sum() / np.outer(pairs.sum(axis=1), pairs.sum(axis=0))
    return significant(np.where(ratios < 0.003, 0, ratios), 2)


def fit_states(
    sequences: Sequences, phase_of: Ints, smooth: Bools, vocabulary: Vocabulary
) -> tuple[Program, Floats]:
    """A program, and the steps and the segments that its mean use has in each state.

    `smooth` is per segment.
    """
    count = len(vocabulary.lengths)
    pairs, state_of = np.unique((phase_of + 1) * count + sequences.labels, return_inverse=True)
    phases, clusters = np.divmod(pairs, count)
    visits, witnesses = np.bincount(state_of), sequences.witnesses[sequences.owners]
    known = support(state_of, witnesses) >= FEWEST_WITNESSES

    laws, stiff = [], []
    for state, cluster in enumerate(clusters.tolist()):
        lengths, law = sequences.lengths[state_of == state], vocabulary.lengths[cluster]
        kin = (phase_of + 1 == phases[state]) & (vocabulary.kinship[cluster, sequences.labels] > CLOSE_KIN)
        if known[state] or len(np.unique(witnesses[kin])) >= FEWEST_WITNESSES:
            alike = state_of == state if known[state] else kin
            law = fit_law(sequences.lengths[alike], witnesses[alike], most_knots=MOST_KNOTS)
        else:
            usual = Laws([law]).means[0]
            law = law * (lengths.sum() + BORROWED * usual) / (len(lengths) + BORROWED) / usual
        low, middle, high = np.quantile(law, [0.25, 0.5, 0.75])
        laws.append(law)
        stiff.append(middle <= TRANSIENT_STEPS or high - low <= TIMER_SPREAD * middle)
    places = np.linspace(0, 1, min(max(map(len, laws)), MOST_KNOTS))
    moves, weights = _fit_moves(
        phases, clusters, visits, _pairs(phase_of + 1, sequences.sizes, 0, phases[-1] + 1), vocabulary
    )
    program = Program(
        length=fit_law(totals(sequences.owners, sequences.lengths), sequences.witnesses).clip(1),
        phases=phases,
        clusters=clusters,
        weights=weights,
        lengths=np.array([np.interp(places, np.linspace(0, 1, len(law)), law) for law in laws]),
        stiff=np.flatnonzero(stiff),
        smooth=np.flatnonzero(totals(state_of, smooth) > visits / 2),
        moves=moves,
        stages=fit_stages(sequences, phase_of),
        due=_due(sequences, phase_of),
    )
    return program, np.array([totals(state_of, sequences.lengths), visits]) / len(sequences.sizes)


def _due(sequences: Sequences, phase_of: Ints) -> Floats | None:
    """A phase of many segments would vary too much in length if each could be its last."""
    time, held = totals(phase_of, sequences.lengths), np.bincount(phase_of)
    present = support(phase_of, sequences.owners)
    # Half a segment early, as the last runs over.
    due = (time.cumsum() - time / held * present / 2) / time.sum()
    paced = held >= PACED_SEGMENTS * present
    return (due * paced).round(4) if paced.any() else None


def _fit_moves(
    phases: Ints, clusters: Ints, visits: Ints, moved: tuple[Ints, Ints], vocabulary: Vocabulary
) -> tuple[Floats, Floats]:
    """The moves, and the states' weights, under which each move and each state is as common as it was."""
    end = int(phases[-1]) + 1
    made = np.zeros((end, end + 1))
    np.add.at(made, moved, 1)
    # The start is one more state to leave, and the end one more to enter.
    from_phase, to_phase = np.append(phases, 0), np.append(phases, end)
    from_members, to_members = np.eye(end)[from_phase], np.eye(end + 1)[to_phase]
    each = np.append(clusters, -1)
    affinity, wanted = (
        np.maximum(vocabulary.affinity[np.ix_(each, each)], 1e-6),
        np.append(visits, made[0].sum()),
    )
    moves, weights = made.copy(), np.ones(len(each))

    def flows() -> Floats:
        table = affinity * moves[np.ix_(from_phase, to_phase)] * weights
        scaled: Floats = table * (wanted / table.sum(axis=1))[:, None]
        return scaled

    for _ in range(SWEEPS):  # Iterative scaling.
        moves *= (made / (from_members.T @ flows() @ to_members + 1e-12)).clip(0.1, 10)
        weights *= (wanted / (flows().sum(axis=0) + 1e-12)).clip(0.1, 10)
    moves[:, -1] *= weights[-1]
    source, target = made.nonzero()
    relative = moves / moves.max(axis=1, keepdims=True)
    return np.column_stack([source, target, significant(relative[source, target])]), significant(weights[:-1])
