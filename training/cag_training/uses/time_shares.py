"""Making programs spend as long in each state as their recorded uses did, and so keep their energy.

Segments are drawn one by one and then stretched to fit their use, which favours some states over others.
So the programs are laid out a few times, and their laws are scaled to make up for that.
"""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats, totals
from cag_runtime.draws import Laws, derive, root
from cag_runtime.model.programs import Program
from cag_runtime.planning.layout import Layout
from cag_runtime.planning.spans import PlannedUses
from cag_training.uses.laws import significant

ROUNDS = 6
USES = 384  # Of each program, in a round.
LARGEST_CHANGE, LARGEST_STRETCH = 1.4, 1.08  # Of a weight and of a length, in a round.


def typical_uses(programs: tuple[Program, ...], each: int, seed: int = 0) -> PlannedUses:
    """So many uses of each program, spread evenly over its lengths, each in a profile of its own."""
    program, number = np.arange(len(programs)).repeat(each), np.arange(len(programs) * each)
    length = Laws([x.length for x in programs]).steps(program, (number % each + 0.5) / each).clip(1)
    return PlannedUses(number, length * 0, length, length, program, derive(root(seed, "programs"), number))


def with_time_shares(programs: list[Program], affinity: Floats, wanted: Floats) -> list[Program]:
    """`wanted` is (2, states): the steps and the segments of a mean use, in all programs' states."""
    borders = np.cumsum([len(program.phases) for program in programs])[:-1]
    for turn in range(ROUNDS):
        laid = Layout([tuple(programs)], [affinity]).lay(typical_uses(tuple(programs), USES, turn))
        steps = laid.end - laid.begin
        planned = np.array([totals(laid.state, x, wanted.shape[1]) for x in (steps, steps > 0)]) / USES
        gain = min(1, 3 / (turn + 1))  # Falling, so that the last rounds average out the chance in each.
        parts = zip(
            programs, np.split(wanted, borders, axis=1), np.split(planned, borders, axis=1), strict=True
        )
        programs = [_scaled(*part, gain) for part in parts]
    return programs


def _scaled(program: Program, wanted: Floats, planned: Floats, gain: float) -> Program:
    """Mends a state by its weight, a phase by its lengths, and a long phase's segments by when it is due."""

    def lack(part: Floats, of: Floats, largest: float = LARGEST_CHANGE) -> Floats:
        return np.asarray(((part + 0.01) / (of + 0.01)).clip(1 / largest, largest) ** gain)

    phases, due = program.phases, program.due
    of_phase = totals(phases, wanted[0])[phases], totals(phases, planned[0])[phases]
    longer = lack(*of_phase, largest=LARGEST_STRETCH)
    heavier = lack(wanted[0] * of_phase[1] / of_phase[0], planned[0])
    longer[program.stiff], heavier[program.stiff] = 1, lack(wanted[1], planned[1])[program.stiff]
    if due is not None:
        paced = due[phases - 1] > 0
        due = (due * lack(wanted[1, paced].sum(), planned[1, paced].sum())).round(4)
    lengths, weights = (
        significant(program.lengths * longer[:, None]),
        significant(program.weights * heavier**0.7),
    )
    return replace(program, lengths=lengths, weights=weights, due=due)
