"""Finding a program's timers: the borders between phases that come at much the same time in every use."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_training.uses.phases import Sequences

FEWEST_USES = 5
LEAST_PRESENT = 0.85  # The share of the uses that must have a stage.
# A border is timed if it strays by less than this share of its distance from either end, or by a step.
LARGEST_STRAY = 0.15
ODD = 4.0  # A use is odd if it strays this many times as far as is usual,
LEAST_ODD = 0.04  # and by this share of its length.
MOST_ODD = 0.3


def regular_uses(sequences: Sequences, phase_of: Ints) -> Bools:
    """Those that keep to their program's timers. The others were interrupted, or ran into one another."""
    ends = _ends(sequences, phase_of)
    whole, everyone = ends[:, -1], np.ones(len(ends), bool)
    usual = _within(whole - np.median(whole), LEAST_ODD * np.median(whole))
    borders = _timed_borders(ends, usual)
    if _inner(ends, borders) < 2:
        return everyone
    regular = usual & _within(
        np.abs(_strays(ends, usual)[:, borders]).max(axis=1), LEAST_ODD * np.median(whole)
    )
    return regular if regular.mean() >= 1 - MOST_ODD and regular.sum() >= FEWEST_USES else everyone


def fit_stages(sequences: Sequences, phase_of: Ints) -> Floats | None:
    """As `Program.stages` has them; or None if no border is timed."""
    ends = _ends(sequences, phase_of)
    whole, everyone = ends[:, -1], np.ones(len(ends), bool)
    borders = _timed_borders(ends, everyone)
    if not _inner(ends, borders):
        return None
    last_phases = np.array([*borders, ends.shape[1] - 1])
    stages = np.diff(ends[:, last_phases], axis=1, prepend=0)
    bases, slopes = _lines(stages, whole)
    sds = 1.5 * np.median(np.abs(stages - bases - slopes * whole[:, None]), axis=0)
    return np.column_stack([last_phases + 1, bases.round(2), slopes.round(5), sds.round(2)])


def _inner(ends: Floats, borders: list[int]) -> int:
    """How many of the borders are more than the end of a switching on, or the start of a switching off."""
    through = np.median(ends[:, borders], axis=0) / np.median(ends[:, -1])
    return int(((through > 0.1) & (through < 0.9)).sum())


def _ends(sequences: Sequences, phase_of: Ints) -> Floats:
    """(uses, phases): the step at which each phase ends."""
    uses, count = len(sequences.sizes), int(phase_of.max()) + 1
    lengths = totals(sequences.owners * count + phase_of, sequences.lengths, uses * count)
    return lengths.reshape(uses, count).cumsum(axis=1)


def _timed_borders(ends: Floats, rows: Bools) -> list[int]:
    """The phases whose ends are steadiest, such that nearly every use has a stage between any two."""
    if len(ends) < FEWEST_USES:
        return []
    stray, middle = 1.5 * np.median(np.abs(_strays(ends, rows)), axis=0), np.median(ends, axis=0)
    timed = stray <= np.maximum(LARGEST_STRAY * np.minimum(middle, middle[-1] - middle), 1)
    kept: list[int] = []
    for border in sorted(np.flatnonzero(timed[:-1]).tolist(), key=lambda x: stray[x]):
        others = np.column_stack([np.zeros(len(ends)), ends[:, [*kept, -1]]])
        apart = np.abs(others - ends[:, [border]])[rows]
        if (apart > 0).mean(axis=0).min() >= LEAST_PRESENT and np.median(apart, axis=0).min() >= stray[
            border
        ]:
            kept.append(border)
    return sorted(kept)


def _within(strays: Floats, least: float | np.floating) -> Bools:
    return np.abs(strays) <= max(ODD * float(np.median(np.abs(strays))), float(least))


def _lines(parts: Floats, whole: Floats) -> tuple[Floats, Floats]:
    """The least-squares line of each column against the whole length; proportional, if that never varies."""
    means, centred = parts.mean(axis=0), whole - whole.mean()
    slopes = (centred @ (parts - means) + means / whole.mean()) / (centred @ centred + 1)
    return means - slopes * whole.mean(), slopes


def _strays(ends: Floats, rows: Bools) -> Floats:
    """How far each end lies from the line that these rows give it."""
    bases, slopes = _lines(ends[rows], ends[rows, -1])
    return np.asarray(ends - bases - slopes * ends[:, -1:])
