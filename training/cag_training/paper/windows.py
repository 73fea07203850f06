"""Windows: segments of one length, none of which spans a gap."""

import numpy as np

from cag_runtime.arrays import Floats, Ints, unroll
from cag_training.recording import Recording
from cag_training.uses.segmenting import Segments

SPARED_SHARE = 0.1  # Stretches too short for a window are left out, if they hold less of the data than this.


def stretch_lengths(recording: Recording) -> Ints:
    return np.array([len(stretch.watts) for stretch in recording.stretches])


def fitting_length(recording: Recording, length: int) -> int:
    """`length`, or less where the stretches are shorter."""
    lengths = np.sort(stretch_lengths(recording))
    return min(length, int(lengths[lengths.cumsum().searchsorted(SPARED_SHARE * lengths.sum())]))


def cut_windows(recording: Recording, length: int, overlap: int = 0) -> Segments:
    """Whole windows from the start of each stretch, shortened if need be. Its remainder is left out."""
    length, lengths = fitting_length(recording, length), stretch_lengths(recording)
    hop = length - min(overlap, length // 2)
    stretch, place = unroll(((lengths - length) // hop + 1).clip(0))
    starts = (lengths.cumsum() - lengths)[stretch] + place * hop
    return Segments(recording.watts, starts, np.full(len(starts), length))


def stacked(windows: Segments) -> Floats:
    """(n, L) watts."""
    watts: Floats = windows.watts[windows.starts[:, None] + np.arange(windows.lengths[0])]
    return watts


def block_means(watts: Floats, factor: int) -> Floats:
    """Eq. 8, along the last axis: the means of whole blocks of `factor` samples."""
    count = watts.shape[-1] // factor
    means: Floats = watts[..., : count * factor].reshape(*watts.shape[:-1], count, factor).mean(axis=-1)
    return means
