"""Uses to measure programs on."""

import numpy as np

from cag_runtime.draws import Laws, derive, root
from cag_runtime.model.programs import Program
from cag_runtime.planning.spans import PlannedUses


def typical_uses(programs: tuple[Program, ...], each: int, seed: int = 0) -> PlannedUses:
    """So many uses of each program, spread evenly over its lengths, each in a profile of its own."""
    program, number = np.arange(len(programs)).repeat(each), np.arange(len(programs) * each)
    length = Laws([x.length for x in programs]).steps(program, (number % each + 0.5) / each).clip(1)
    return PlannedUses(number, length * 0, length, length, program, derive(root(seed, "programs"), number))
