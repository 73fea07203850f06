"""The mean power that programs will have once they are generated."""

import numpy as np

from cag_runtime.arrays import Floats, totals
from cag_runtime.clock import Clock
from cag_runtime.draws import Distributions
from cag_runtime.homes.span import Span
from cag_runtime.model.generators import Edges
from cag_runtime.model.programs import Program
from cag_runtime.planning.layout import Layout, typical_uses
from cag_runtime.planning.plans import NEVER
from cag_runtime.rendering.edges import CLOSING, FALLING, RISING, SHORTEST

PROGRAM_USES = 1024  # Laid out to measure a program.


def program_watts(
    programs: tuple[Program, ...],
    affinity: Floats,
    edges: Edges | None,
    cluster_w: Floats,
    running_on: Floats,
) -> Floats:
    """From the segments of many uses of each, and each cluster's generated mean.

    `running_on` is the share of each program's uses that the next one follows without a gap.
    """
    uses = typical_uses(programs, PROGRAM_USES)
    segments = Layout([programs], [affinity]).segments(uses, Span(0, 0, 0, -NEVER, NEVER, Clock(1, 0, None)))
    watts, meeting = cluster_w[segments.cluster], segments.meeting()
    energies = watts * (segments.stop - segments.start)
    if edges:  # The step in which it switches is partly at the neighbouring level.
        mixed = 1 - Distributions([edges.rising, edges.falling, edges.closing]).means
        drop = np.append(0, watts[:-1] * meeting) - watts
        at_start = drop * mixed[np.where(drop > 0, FALLING, RISING)]
        at_end = -watts * mixed[CLOSING] * ~np.append(meeting, False)
        # Where one use runs on into the next, there is one closing edge less, and one opening edge.
        switching = 1 - running_on[uses.program[segments.profile]]
        at_start, at_end = at_start * np.where(np.append(False, meeting), 1, switching), at_end * switching
        energies += (at_start + at_end) * (segments.length >= SHORTEST)
    return totals(uses.program[segments.profile], energies) / totals(uses.program, uses.length)
