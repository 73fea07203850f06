"""How much of one set of stretches lies within another."""

import numpy as np

from cag_runtime.arrays import Ints
from cag_training.recording import Stretch


def overlaps(spans: Ints, others: Ints) -> Ints:
    """For each (start, stop) row: its steps within `others`, which are in order and apart."""
    if not len(others) or not len(spans):
        return np.zeros(len(spans), np.int64)
    covered = np.r_[0, np.diff(others).cumsum()].repeat(2)[1:-1]
    steps: Ints = np.diff(np.interp(spans, others.ravel(), covered)).ravel().round().astype(np.int64)
    return steps


def borders_of(stretches: list[Stretch] | tuple[Stretch, ...]) -> Ints:
    return np.array([(s.start, s.stop) for s in stretches], np.int64).reshape(-1, 2)
