"""The paper's windows, as the segments that it clusters and learns."""

import numpy as np

from cag_runtime.arrays import Floats, firsts_of, unroll
from cag_training.recording import Recording
from cag_training.uses.segmenting import SegmentedWatts
from cag_training.windows import stretch_lengths, stretch_quantile

SPARED_SHARE = 0.1  # Stretches too short for a window are left out, if they hold less of the data than this.


def fitting_length(recording: Recording, length: int) -> int:
    """`length`, or less where the stretches are shorter."""
    return min(length, stretch_quantile(recording, SPARED_SHARE))


def cut_windows(recording: Recording, length: int, overlap: int = 0) -> SegmentedWatts:
    """Whole windows from the start of each stretch, shortened if need be. Its remainder is left out."""
    length = fitting_length(recording, length)
    lengths, hop = stretch_lengths(recording), length - min(overlap, length // 2)
    stretch, number = unroll(((lengths - length) // hop + 1).clip(0))
    starts = firsts_of(lengths)[stretch] + number * hop
    return SegmentedWatts(recording.watts, starts, np.full(len(starts), length))


def stacked(windows: SegmentedWatts) -> Floats:
    """(n, L) watts."""
    watts: Floats = windows.watts[windows.starts[:, None] + np.arange(windows.lengths[0])]
    return watts


def block_means(watts: Floats, factor: int) -> Floats:
    """Eq. 8, along the last axis: the means of whole blocks of `factor` samples."""
    count = watts.shape[-1] // factor
    means: Floats = watts[..., : count * factor].reshape(*watts.shape[:-1], count, factor).mean(axis=-1)
    return means
