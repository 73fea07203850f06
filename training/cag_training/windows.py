"""Cutting stretches into windows: pieces of one length, none of which spans a gap."""

from collections.abc import Iterable

import numpy as np

from cag_runtime.arrays import Floats, Ints, unroll
from cag_training.recording import Recording

PAPER_STEPS = 436  # The paper's L, and the longest window that any score looks at.


def stretch_lengths(recording: Recording) -> Ints:
    return np.array([len(stretch.watts) for stretch in recording.stretches])


def stretch_quantile(recording: Recording, share: float) -> int:
    """The greatest length such that shorter stretches hold less than `share` of the samples."""
    lengths = np.sort(stretch_lengths(recording))
    return int(lengths[lengths.cumsum().searchsorted(share * lengths.sum())])


def window_starts(lengths: Ints, steps: int, hop: int, from_end: bool = False) -> Ints:
    """Where windows begin, every `hop` steps, in stretches of these lengths that are joined end to end.

    What is left over of a stretch is dropped from its end or, with `from_end`, from its start.
    """
    stretch, number = unroll(((lengths - steps) // hop + 1).clip(0))
    firsts = lengths.cumsum() - lengths + from_end * ((lengths - steps) % hop)
    starts: Ints = firsts[stretch] + number * hop
    return starts


def windows_at(watts: Floats, starts: Ints, steps: int) -> Floats:
    """(windows, steps)"""
    windows: Floats = watts[starts[:, None] + np.arange(steps)]
    return windows


def side_by_side(stretches: Iterable[Floats], steps: int) -> Floats:
    """(windows, steps) without overlap, as the metrics take them: up to the end of each stretch."""
    stretches = list(stretches)
    starts = window_starts(np.array([len(watts) for watts in stretches]), steps, steps, from_end=True)
    return windows_at(np.concatenate(stretches), starts, steps)
