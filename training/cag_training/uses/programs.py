"""Programs: uses that are alike, and the distributions from which new ones are composed."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.clock import Clock
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.generators import SHORTEST_WITH_EDGES
from cag_runtime.model.programs import Program
from cag_runtime.planning.layout import Layout, typical_uses
from cag_runtime.planning.plans import NEVER
from cag_runtime.rendering.edges import EdgeShares
from cag_training.uses.finding import Usage
from cag_training.uses.grouping import find_groups, group_means
from cag_training.uses.occasions import fewest_of
from cag_training.uses.phases import ProgramSegments, find_phases
from cag_training.uses.rhythm import Rhythm
from cag_training.uses.segmenting import CutUses, log_levels
from cag_training.uses.states import Vocabulary, fit_states

# By rhythm. A model is not to grow with its recording, and a cycle needs more, as they also stand for gaps.
MOST_PROGRAMS = {"habit": 8, "cycle": 24, "steady": 16}
OUTLINE_POINTS = 10
MINOR_ENERGY, MINOR_POWER = 0.03, 0.3  # Below both of these shares of a typical use's, a program is minor.
PROGRAM_USES = 1024  # Laid out to measure a program.


def sort_uses(cut: CutUses, usage: Usage, seed: int) -> Ints:
    """The program of each use."""
    most = MOST_PROGRAMS[usage.rhythm]
    features = _features(cut, usage.rhythm)
    fewest, labels = fewest_of(cut.occasions), np.full(len(features), -1)
    # Pieces that run on into the next are kept apart, or a distribution of gaps would blend none with some.
    sides = [cut.running_on, ~cut.running_on]
    if any(len(np.unique(cut.occasions[side])) < fewest for side in sides):
        sides = [np.ones(len(labels), bool)]
    for side in sides:
        groups = find_groups(features[side], cut.occasions[side], fewest, most // len(sides), seed)
        labels[side] = labels.max() + 1 + groups
    return labels


def _features(cut: CutUses, rhythm: Rhythm) -> Floats:
    """Each column is scaled so that a difference of 1 is about as plain to see as in any other."""
    lengths, watts = cut.lengths, cut.segments.watts
    levels, firsts = log_levels(watts), lengths.cumsum() - lengths
    borders = firsts[:, None] + lengths[:, None] * np.linspace(0, 1, OUTLINE_POINTS + 1)
    sums = np.interp(borders, np.arange(len(levels) + 1), np.r_[0, levels.cumsum()])
    outline = np.diff(sums) * OUTLINE_POINTS / lengths[:, None]
    mean = np.log(np.add.reduceat(watts, firsts, dtype=float) / lengths + 0.02 * watts.mean() + 1e-3)
    unit = np.clip(outline.std() / 4, 0.002, 0.25)  # A server's few watts are all that it has to differ by.
    gaps = np.array([max(use.gap, 0) for use in cut.uses])
    length_unit = 1.5 if rhythm == "steady" else 0.1  # Where pieces were cut is chance, and says little.
    columns = [outline / unit / OUTLINE_POINTS**0.5, mean / unit, np.log(lengths) / length_unit]
    if rhythm == "cycle":
        columns.append(np.log(gaps + 0.1 * np.median(lengths)) / 0.25)
    return np.column_stack(columns)


def fit_programs(
    cut: CutUses, labels: Ints, program_of: Ints, vocabulary: Vocabulary, usage: Usage
) -> tuple[Program, ...]:
    """`labels` are the segments' clusters. The programs have no gaps yet: those belong to the schedule."""
    programs, fewest = [], fewest_of(cut.occasions)
    for number, minor in enumerate(_minor(cut, program_of, usage).tolist()):
        uses = _without_weak_uses(cut, program_of == number, fewest)
        theirs, occasions = uses[cut.owners], np.unique(cut.occasions[uses], return_inverse=True)[1]
        sequences = ProgramSegments(labels[theirs], cut.segments.lengths[theirs], cut.sizes[uses], occasions)
        phase_of = find_phases(sequences, vocabulary.similarity, fewest)
        programs.append(replace(fit_states(sequences, phase_of, vocabulary), minor=minor))
    return tuple(programs)


def _without_weak_uses(cut: CutUses, uses: Bools, fewest: int) -> Bools:
    """A program's uses, less those of far lower power, such as a few rinses that had to join the washes.

    Their phases would be stretched over uses of full length, which would then lack much of their energy.
    """
    energies = totals(cut.owners, cut.segments.sums(cut.segments.watts))
    mean_w = energies[uses].sum() / cut.lengths[uses].sum()
    strong = uses & (energies >= MINOR_POWER * mean_w * cut.lengths)
    return strong if len(np.unique(cut.occasions[strong])) >= fewest else uses


def _minor(cut: CutUses, program_of: Ints, usage: Usage) -> Bools:
    energies = np.array([use.watts.sum(dtype=float) for use in cut.uses]) + 1e-9
    peaks = np.array([use.watts.max() for use in cut.uses])
    sizes = group_means(np.column_stack([energies, peaks]), program_of)
    if usage.rhythm == "steady":  # Its pieces at standby are the gaps between its uses.
        return sizes[:, 1] <= usage.on_above_w
    typical = np.average(sizes[program_of], axis=0, weights=energies)
    return np.asarray((sizes < typical * (MINOR_ENERGY, MINOR_POWER)).all(axis=1))


def program_watts(
    programs: tuple[Program, ...],
    appliance: Appliance,
    cluster_w: Floats,
    idle_w: float,
    cut: CutUses,
    program_of: Ints,
) -> Floats:
    """The mean power above standby that each will have, from many laid-out uses and each cluster's mean."""
    uses = typical_uses(programs, PROGRAM_USES)
    all_time = Span(0, 0, 0, -NEVER, NEVER, Clock(1, 0, None))
    segments = Layout([programs], [appliance.affinity]).segments(uses, all_time)
    watts, meeting = cluster_w[segments.cluster] - idle_w, segments.meeting()
    program, count = uses.program[segments.profile], np.bincount(program_of)
    # A piece that runs on has no closing edge, and the next one opens from its level.
    closes = totals(program_of, ~cut.running_on) / count
    last_w = cut.segments.watts[cut.lengths.cumsum() - 1] - idle_w
    opens_from_w = totals(program_of, np.roll(last_w * cut.running_on, 1)) / count

    # The step in which it switches is partly at the neighbouring level.
    rising, falling, closing = (1 - x.means[segments.cluster] for x in EdgeShares.of(appliance.clusters))
    drop = np.where(np.append(False, meeting), np.roll(watts, 1), opens_from_w[program]) - watts
    at_start = drop * np.where(drop > 0, falling, rising)
    at_end = -watts * closing * ~np.append(meeting, False) * closes[program]
    of_edges = (at_start + at_end) * (segments.length >= SHORTEST_WITH_EDGES)
    energies = watts * (segments.stop - segments.start) + of_edges
    return totals(program, energies) / totals(uses.program, uses.length)
