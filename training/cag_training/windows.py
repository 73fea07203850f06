"""Cutting stretches into windows: pieces of one length, none of which spans a gap."""

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_training.recording import Recording

PAPER_STEPS = 436  # The paper's L, and the longest window that any score looks at.


def stretch_lengths(recording: Recording) -> Ints:
    return np.array([len(stretch.watts) for stretch in recording.stretches])


def stretch_quantile(recording: Recording, share: float) -> int:
    """The greatest length such that shorter stretches hold less than `share` of the samples."""
    lengths = np.sort(stretch_lengths(recording))
    return int(lengths[lengths.cumsum().searchsorted(share * lengths.sum())])


def side_by_side(stretches: list[Floats], steps: int) -> Floats:
    """(windows, steps) without overlap, as the metrics take them: up to the end of each stretch."""
    return np.concatenate([watts[len(watts) % steps :].reshape(-1, steps) for watts in stretches])
