"""The states of a program, and the chances of going from one to the next.

No chance is kept for a pair of states, which would retrace the recorded uses. It is a product of three
things that many uses agree on: which clusters follow which, which phases do, and how common each state is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.draws import Distributions
from cag_runtime.model.programs import Program
from cag_training.uses.clustering import BURST_STEPS, Clustering
from cag_training.uses.grouping import group_means
from cag_training.uses.occasions import FEWEST_OCCASIONS, support
from cag_training.uses.phases import ProgramSegments
from cag_training.uses.quantiles import fit_quantiles, significant
from cag_training.uses.segmenting import CutUses, log_levels
from cag_training.uses.stages import fit_stages

USUAL_RATIOS = 0.25, 0.9  # By which similar clusters differ in level and in length, as logarithms.
SWEEPS = 40
TIMER_SPREAD = 0.03  # A state whose middle half of lengths lies within this share of each other is a timer.
PACED_SEGMENTS = 3  # A phase that holds so many segments per use ends by time, and not by chance.
KNOTS = 5  # Of a state's lengths.


@dataclass(frozen=True)
class Vocabulary:
    """What all of an appliance's programs know of its clusters."""

    distances: Floats  # (clusters, clusters): by level and length, in units of the usual ratios.
    affinity: Floats  # As `Appliance` has it: how much more often than by chance one follows another.
    lengths: list[Floats]  # The quantiles of each one's segments.

    @classmethod
    def of(cls, cut: CutUses, clustering: Clustering) -> "Vocabulary":
        segments, labels, occasions = cut.segments, clustering.labels, cut.occasions[cut.owners]
        count = int(labels.max()) + 1
        looks = np.column_stack([segments.means(log_levels(segments.watts)), np.log(segments.lengths)])
        centres = group_means(looks / USUAL_RATIOS, labels)
        pairs = np.zeros((count + 1, count + 1))
        np.add.at(pairs, _pairs(labels, cut.sizes, count, count), 1)
        affinity = pairs * pairs.sum() / np.outer(pairs.sum(axis=1), pairs.sum(axis=0))
        lengths = [fit_quantiles(segments.lengths[labels == k], occasions[labels == k]) for k in range(count)]
        return cls(cdist(centres, centres), significant(affinity, 2), lengths)

    @property
    def similarity(self) -> Floats:
        """(clusters, clusters): how much each may stand in for another in a phase. Rows add up to 1."""
        weights = np.exp(-(self.distances**2) / 2) + 1e-9
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _pairs(values: Ints, sizes: Ints, start: int, end: int) -> tuple[Ints, Ints]:
    """Each value with the next of its use, from before its first to after its last."""
    ends = sizes.cumsum()
    return np.insert(values, ends - sizes, start), np.insert(values, ends, end)


def fit_states(sequences: ProgramSegments, phase_of: Ints, vocabulary: Vocabulary) -> Program:
    """A program with a state for each cluster that was seen in each phase."""
    count = len(vocabulary.lengths)
    pairs, state_of = np.unique(phase_of * count + sequences.labels, return_inverse=True)
    phases, clusters = np.divmod(pairs, count)
    lengths = np.array(
        [_lengths(sequences, phase_of == x, k, vocabulary) for x, k in zip(phases, clusters, strict=True)]
    )
    low, middle, high = np.quantile(lengths, [0.25, 0.5, 0.75], axis=1)
    fixed = (middle <= BURST_STEPS / 2) | (high - low <= TIMER_SPREAD * middle)  # Transients and timers.
    # A state whose borrowed lengths are too short is visited more often, so that it keeps its share of time.
    visits = totals(state_of, sequences.lengths) / Distributions(list(lengths)).means.clip(0.5)
    visits *= (np.bincount(phase_of) / totals(phases, visits))[phases]
    moved = _pairs(phase_of + 1, sequences.sizes, 0, phases[-1] + 2)
    moves, weights = _fit_moves(phases + 1, clusters, visits, moved, vocabulary)
    return Program(
        length=fit_quantiles(totals(sequences.owners, sequences.lengths), sequences.occasions).clip(1),
        phases=phases + 1,
        clusters=clusters,
        weights=weights,
        lengths=np.where(lengths < 10, lengths.round(1), lengths.round()),
        stiff=np.flatnonzero(fixed),
        moves=moves,
        stages=fit_stages(sequences, phase_of),
        due=_due(sequences, phase_of),
    )


def _lengths(sequences: ProgramSegments, in_phase: Bools, cluster: int, vocabulary: Vocabulary) -> Floats:
    """The quantiles of a state's lengths, from the narrowest set of segments that has enough occasions."""
    occasions, own = sequences.occasions[sequences.owners], in_phase & (sequences.labels == cluster)
    for alike in (own, in_phase & (vocabulary.distances[cluster, sequences.labels] < 1)):
        if len(np.unique(occasions[alike])) >= FEWEST_OCCASIONS:
            knots = fit_quantiles(sequences.lengths[alike], occasions[alike], most_knots=KNOTS)
            break
    else:  # The cluster's, moved towards the state's own mean, in which the cluster's counts as two segments.
        usual = Distributions([knots := vocabulary.lengths[cluster]]).means[0]
        knots = knots * np.mean([*sequences.lengths[own], usual, usual]) / usual
    return np.interp(np.linspace(0, 1, KNOTS), np.linspace(0, 1, len(knots)), knots)


def _due(sequences: ProgramSegments, phase_of: Ints) -> Floats | None:
    """A phase of many segments would vary too much in length if each could be its last."""
    time, held = totals(phase_of, sequences.lengths), np.bincount(phase_of)
    present = support(phase_of, sequences.owners)
    # Half a segment early, as the last runs over.
    due = (time.cumsum() - time / held * present / 2) / time.sum()
    paced = held >= PACED_SEGMENTS * present
    return (due * paced).round(4) if paced.any() else None


def _fit_moves(
    phases: Ints, clusters: Ints, visits: Floats, moved: tuple[Ints, Ints], vocabulary: Vocabulary
) -> tuple[Floats, Floats]:
    """The moves, and the states' weights, under which each move and each state is as common as it was."""
    end = int(phases[-1]) + 1
    made = np.zeros((end, end + 1))
    np.add.at(made, moved, 1)
    # The start is one more state to leave, and the end one more to enter.
    from_phase, to_phase = np.append(phases, 0), np.append(phases, end)
    from_members, to_members = np.eye(end)[from_phase], np.eye(end + 1)[to_phase]
    each = np.append(clusters, -1)
    affinity = np.maximum(vocabulary.affinity[np.ix_(each, each)], 1e-6)
    wanted = np.append(visits, made[0].sum())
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
