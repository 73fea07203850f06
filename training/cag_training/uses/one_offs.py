"""Leaving out what happened too seldom to be learned, so that it cannot come back."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_training.uses.clustering import BURST_STEPS
from cag_training.uses.occasions import fewest_of, second_highest, support
from cag_training.uses.segmenting import CutUses, log_levels

LEVEL_STEP = 0.1  # Levels are counted in steps of this ratio. Those within a step or two are alike.
RARE_ENERGY = 0.5  # A use with more of its energy at rare levels is left out whole,
RARE_LENGTH = 3.0  # and so is one that lasts this many times as long as any other occasion's.


def without_one_offs(cut: CutUses) -> CutUses:
    """The uses that are like others. Their segments at rare levels stay in place, marked as `rare`."""
    if len(np.unique(cut.occasions)) < 2:
        return cut.select(np.zeros(len(cut.uses), bool))
    segments, owner = cut.segments, cut.owners
    levels, occasions = log_levels(segments.watts), cut.occasions[owner]
    rare = _at_rare_levels(segments.means(levels), occasions)
    # The mean of a few steps depends on where in a step they began and ended. Their highest does not.
    highest = np.maximum.reduceat(levels, segments.starts)
    rare &= (segments.lengths > BURST_STEPS) | _at_rare_levels(highest, occasions)
    energies, lengths = segments.sums(segments.watts), totals(owner, segments.lengths)
    odd = totals(owner, energies * rare) > RARE_ENERGY * totals(owner, energies)
    odd |= lengths > RARE_LENGTH * second_highest(lengths, cut.occasions)
    kept = ~odd if len(np.unique(cut.occasions[~odd])) >= 2 else np.zeros(len(odd), bool)
    return replace(cut, rare=rare).select(kept)


def _at_rare_levels(levels: Floats, occasions: Ints) -> Bools:
    reach = 2
    step = ((levels - levels.min()) / LEVEL_STEP).astype(np.int64) + reach
    nearby = step[:, None] + np.arange(-reach, reach + 1)
    rare: Bools = support(nearby.ravel(), occasions.repeat(2 * reach + 1))[step] < fewest_of(occasions)
    return rare
