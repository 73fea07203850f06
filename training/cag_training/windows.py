"""Cutting stretches into windows: pieces of one length, none of which spans a gap."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cag_runtime.arrays import Floats
from cag_training.recording import Recording

PAPER_STEPS = 436  # The paper's L, and the longest window that any score looks at.
SPARED_SHARE = 0.1  # Stretches too short for a window are left out, if they hold less of the data than this.


def stretch_quantile(recording: Recording, share: float = SPARED_SHARE) -> int:
    """The greatest length such that shorter stretches hold less than `share` of the samples."""
    lengths = np.sort([len(stretch.watts) for stretch in recording.stretches])
    return int(lengths[lengths.cumsum().searchsorted(share * lengths.sum())])


def cut_windows(recording: Recording, length: int, overlap: bool = False) -> Floats:
    """(windows, steps) from the start of each stretch. They are shorter than `length` where stretches are."""
    length = min(length, stretch_quantile(recording))
    hop = length - length // 2 if overlap else length
    long_enough = (stretch.watts for stretch in recording.stretches if len(stretch.watts) >= length)
    return np.concatenate([sliding_window_view(watts, length)[::hop] for watts in long_enough])


def side_by_side(stretches: list[Floats], steps: int) -> Floats:
    """(windows, steps) without overlap, as the metrics take them: up to the end of each stretch."""
    return np.concatenate([watts[len(watts) % steps :].reshape(-1, steps) for watts in stretches])
