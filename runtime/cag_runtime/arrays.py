"""Array types, and the steps on groups of values that NumPy has no one call for."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]

ITEM_WIDTHS = 1, 8, 64  # How many neighbouring values `copy_runs` moves as one item.
LONG_RUN = 1024  # A run of this many values is copied faster by a slice of its own.


def totals(groups: Ints, values: Floats | Ints | Bools, size: int = 0) -> Floats:
    """The sum of the values of each group, for at least `size` groups."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def unroll(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes: each member's group, and its place within it."""
    group = np.arange(len(counts)).repeat(counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts).take(group)


def copy_runs(source: Floats, starts: Ints, target: Floats, places: Ints, lengths: Ints) -> None:
    """Do `target[place : place + length] = source[start : start + length]` for each run, on flat arrays.

    NumPy moves an item of many values nearly as fast as one value. So each run is copied as items of
    the greatest width that fits into it. The last item ends with the run, and may overlap the one before.
    """
    target, long = target.reshape(-1, copy=False), (lengths >= LONG_RUN).nonzero()[0]
    for start, place, length in zip(
        *(column[long].tolist() for column in (starts, places, lengths)), strict=True
    ):
        target[place : place + length] = source[start : start + length]
    for width, wider in pairwise((*ITEM_WIDTHS, LONG_RUN)):
        if not len(runs := ((lengths >= width) & (lengths < wider)).nonzero()[0]):
            continue
        last = lengths.take(runs) - width  # Where in its run the last item begins.
        run, item = unroll((last + (2 * width - 1)) // width)
        offset, run = np.minimum(item * width, last.take(run)), runs.take(run)
        taken = _as_items(source, width)[starts.take(run) + offset]
        _as_items(target, width)[places.take(run) + offset] = taken


def _as_items(flat: Floats, width: int) -> NDArray[np.void]:
    """A writeable view in which every `width` neighbouring values are one item."""
    return np.ndarray(flat.size - width + 1, f"V{width * flat.itemsize}", flat.data, strides=flat.itemsize)
