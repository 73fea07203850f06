"""Making programs spend as long in each state as their recorded uses did, and so keep their energy.

Segments are drawn one by one and then stretched to fit their use, which favours some states over others.
So the programs are laid out a few times, and their lengths are scaled to make up for that.
"""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats, totals
from cag_runtime.draws import Laws, derive, root
from cag_runtime.model.programs import Program
from cag_runtime.planning.layout import Layout
from cag_runtime.planning.spans import PlannedUses
from cag_training.uses.laws import significant

ROUNDS = 4
USES = 512  # Of each program, in a round.
LARGEST_CHANGE = 1.25  # In a round.


def typical_uses(programs: tuple[Program, ...], each: int, seed: int = 0) -> PlannedUses:
    """So many uses of each program, spread evenly over its lengths, each in a profile of its own."""
    program, number = np.arange(len(programs)).repeat(each), np.arange(len(programs) * each)
    length = Laws([x.length for x in programs]).steps(program, (number % each + 0.5) / each).clip(1)
    return PlannedUses(number, length * 0, length, length, program, derive(root(seed, "programs"), number))


def with_time_shares(programs: list[Program], affinity: Floats, wanted: Floats) -> list[Program]:
    """`wanted` is the steps that a mean use spent in each state, for all programs in a row."""
    borders = np.cumsum([len(program.phases) for program in programs])[:-1]
    for turn in range(ROUNDS):
        laid = Layout(tuple(programs), affinity).lay(typical_uses(tuple(programs), USES, turn))
        planned = totals(laid.state, laid.end - laid.begin, len(wanted)) / USES
        lack = ((wanted + 0.01) / (planned + 0.01)).clip(1 / LARGEST_CHANGE, LARGEST_CHANGE)
        lack **= min(1, 2 / (turn + 1))  # Falling, so that the last rounds average out the chance in each.
        programs = [_scaled(x, factors) for x, factors in zip(programs, np.split(lack, borders), strict=True)]
    return programs


def _scaled(program: Program, factors: Floats) -> Program:
    factors[program.stiff] = 1
    return replace(program, lengths=significant(program.lengths * factors[:, None]))
