"""Array types, and the steps on groups of values that NumPy has no one call for."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]

WINDOWS = 1, 8, 64
LONG_RUN = 1024  # From here on, a run repays a step of a Python loop.


def totals(groups: Ints, values: Floats | Ints | Bools, size: int = 0) -> Floats:
    """The sum of the values of each group, for at least `size` groups."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def unroll(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes: each member's group, and its place within it."""
    group = np.arange(len(counts)).repeat(counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts).take(group)


def copy_runs(source: Floats, starts: Ints, target: Floats, places: Ints, lengths: Ints) -> None:
    """Do `target[place : place + length] = source[start : start + length]` for each run, on flat arrays.

    NumPy moves an item of many values nearly as fast as one value. So each run is covered by the
    widest windows that fit into it, of which the last overlaps its neighbour.
    """
    target, long = target.reshape(-1, copy=False), (lengths >= LONG_RUN).nonzero()[0]
    for start, place, length in zip(
        *(column[long].tolist() for column in (starts, places, lengths)), strict=True
    ):
        target[place : place + length] = source[start : start + length]
    for width, wider in pairwise((*WINDOWS, LONG_RUN)):
        if not len(runs := ((lengths >= width) & (lengths < wider)).nonzero()[0]):
            continue
        last = lengths.take(runs) - width
        run, window = unroll((last + (2 * width - 1)) // width)
        offset, run = np.minimum(window * width, last.take(run)), runs.take(run)
        taken = _windows(source, width)[starts.take(run) + offset]
        _windows(target, width)[places.take(run) + offset] = taken


def _windows(flat: Floats, width: int) -> NDArray[np.void]:
    """A writeable view in which every `width` neighbouring values are one item."""
    return np.ndarray(flat.size - width + 1, f"V{width * flat.itemsize}", flat.data, strides=flat.itemsize)
