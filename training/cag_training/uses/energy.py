"""The mean power that programs will have once they are generated."""

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.clock import Clock
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.generators import SHORTEST_WITH_EDGES
from cag_runtime.model.programs import Program
from cag_runtime.planning.layout import Layout, typical_uses
from cag_runtime.planning.plans import NEVER
from cag_runtime.rendering.edges import EdgeShares
from cag_training.uses.segmenting import CutUses

PROGRAM_USES = 1024  # Laid out to measure a program.


def program_watts(
    programs: tuple[Program, ...],
    appliance: Appliance,
    cluster_w: Floats,
    idle_w: float,
    cut: CutUses,
    program_of: Ints,
) -> Floats:
    """Above standby, from the segments of many uses of each, and each cluster's generated mean."""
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
