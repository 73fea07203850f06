"""Finding a program's timers: the borders between phases that come at much the same time in every use."""

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_training.uses.occasions import FEWEST_OCCASIONS
from cag_training.uses.phases import ProgramSegments

LEAST_PRESENT = 0.85  # The share of the uses that must have a stage.
# A border is timed if it strays by less than this share of its distance from either end, or by a step.
LARGEST_STRAY = 0.15


def fit_stages(sequences: ProgramSegments, phase_of: Ints) -> Floats | None:
    """As `Program.stages` has them; or None if no border is timed."""
    ends = _ends(sequences, phase_of)
    whole, borders = ends[:, -1], _timed_borders(ends)
    # The end of a switching on, or the start of a switching off, is no timer.
    through = np.median(ends, axis=0)[borders] / np.median(whole)
    if not ((through > 0.1) & (through < 0.9)).any():
        return None
    last_phases = np.array([*borders, ends.shape[1] - 1])
    bases, slopes, sds = _lines(np.diff(ends[:, last_phases], axis=1, prepend=0), whole)
    return np.column_stack([last_phases + 1, bases.round(2), slopes.round(5), sds.round(2)])


def _ends(sequences: ProgramSegments, phase_of: Ints) -> Floats:
    """(uses, phases): the step at which each phase ends."""
    uses, count = len(sequences.sizes), int(phase_of.max()) + 1
    lengths = totals(sequences.owners * count + phase_of, sequences.lengths, uses * count)
    return lengths.reshape(uses, count).cumsum(axis=1)


def _timed_borders(ends: Floats) -> list[int]:
    """The phases whose ends are steadiest, such that nearly every use has a stage between any two."""
    if len(ends) <= FEWEST_OCCASIONS:
        return []
    strays, middle = _lines(ends, ends[:, -1])[2], np.median(ends, axis=0)
    timed = strays <= np.maximum(LARGEST_STRAY * np.minimum(middle, middle[-1] - middle), 1)
    kept: list[int] = []
    for border in sorted(np.flatnonzero(timed[:-1]).tolist(), key=lambda x: strays[x]):
        others = np.column_stack([np.zeros(len(ends)), ends[:, [*kept, -1]]])
        apart = np.abs(others - ends[:, [border]])
        present, distance = (apart > 0).mean(axis=0).min(), np.median(apart, axis=0).min()
        if present >= LEAST_PRESENT and distance >= strays[border]:
            kept.append(border)
    return sorted(kept)


def _lines(parts: Floats, whole: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's least-squares line against the whole length: base, slope, and robust deviation.

    Where the whole length never varies, the line is proportional.
    """
    means, centred = parts.mean(axis=0), whole - whole.mean()
    slopes = (centred @ (parts - means) + means / whole.mean()) / (centred @ centred + 1)
    bases = means - slopes * whole.mean()
    return bases, slopes, 1.5 * np.median(np.abs(parts - bases - slopes * whole[:, None]), axis=0)
