"""The mean power that programs will have once they are generated."""

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.clock import Clock
from cag_runtime.homes.span import Span
from cag_runtime.model.manifest import Appliance
from cag_runtime.model.programs import Program
from cag_runtime.planning.layout import Layout, typical_uses
from cag_runtime.planning.plans import NEVER
from cag_runtime.rendering.edges import SHORTEST, EdgeShares
from cag_training.uses.segmenting import CutUses

PROGRAM_USES = 1024  # Laid out to measure a program.


def program_watts(
    programs: tuple[Program, ...], appliance: Appliance, cluster_w: Floats, cut: CutUses, program_of: Ints
) -> Floats:
    """From the segments of many uses of each, and each cluster's generated mean."""
    uses = typical_uses(programs, PROGRAM_USES)
    all_time = Span(0, 0, 0, -NEVER, NEVER, Clock(1, 0, None))
    segments = Layout([programs], [appliance.affinity]).segments(uses, all_time)
    watts, meeting = cluster_w[segments.cluster], segments.meeting()
    # The step in which it switches is partly at the neighbouring level.
    rising, falling, closing = (1 - x.means[segments.cluster] for x in EdgeShares.of(appliance.clusters))
    drop = np.append(0, watts[:-1] * meeting) - watts
    at_start = drop * np.where(drop > 0, falling, rising)
    at_end = -watts * closing * ~np.append(meeting, False)
    # Where one use runs on into the next, there is one closing edge less, and one opening edge.
    program = uses.program[segments.profile]
    switching = (totals(program_of, ~cut.running_on) / np.bincount(program_of))[program]
    at_start, at_end = at_start * np.where(np.append(False, meeting), 1, switching), at_end * switching
    energies = watts * (segments.stop - segments.start) + (at_start + at_end) * (segments.length >= SHORTEST)
    return totals(program, energies) / totals(uses.program, uses.length)
