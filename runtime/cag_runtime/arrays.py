"""Array types, and the steps on groups of values that NumPy has no one call for."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]
Table = TypeVar("Table", bound=tuple[Any, ...])  # A named tuple of columns, which are arrays of one length.

LONG_RUN = 2**9  # So many values are copied faster by a slice than by `copy_runs`' items.


def select(table: Table, rows: Bools | Ints | slice) -> Table:
    return type(table)(*[column[rows] for column in table])


def stacked(first: Table, *others: Table) -> Table:
    """The rows of one table after those of another."""
    return type(first)(*map(np.concatenate, zip(first, *others, strict=True))) if others else first


def totals(groups: Ints, values: Floats | Ints | Bools, size: int = 0) -> Floats:
    """The sum of the values of each group, for at least `size` groups."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def running_sums(values: Ints, firsts: Ints, group: Ints) -> tuple[Ints, Ints]:
    """For groups that begin at `firsts`: the sum up to each value within its `group`, and each total."""
    sums = values.cumsum()
    before = sums.take(firsts) - values.take(firsts)
    return sums - before.take(group), np.diff(before, append=sums[-1])


def firsts_of(counts: Sequence[int] | Ints) -> Ints:
    """For groups of these sizes, laid end to end: where each begins."""
    return np.cumsum([0, *counts][:-1], dtype=np.int64)


def padded(tables: Sequence[Floats], filler: float) -> Floats:
    """The tables, filled up to the largest along each axis, and stacked."""
    stack = np.full((len(tables), *np.max([table.shape for table in tables], axis=0)), float(filler))
    for row, table in zip(stack, tables, strict=True):
        row[tuple(map(slice, table.shape))] = table
    return stack


def unroll(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes: each member's group, and its place within it."""
    ends = counts.cumsum()
    # This is several times faster than `repeat` where the groups are small.
    group = np.bincount(ends, minlength=1)[:-1].cumsum()
    return group, np.arange(len(group)) - (ends - counts).take(group)


def copy_runs(source: Floats, starts: Ints, target: Floats, places: Ints, lengths: Ints) -> None:
    """Do `target[place : place + length] = source[start : start + length]` for each run, on flat arrays.

    NumPy moves an item of many values nearly as fast as one value. So each run is copied as two items of
    the greatest width that fits into it: one from its start, and one up to its end.
    """
    target = target.reshape(-1, copy=False)
    for width in (2**power for power in range(LONG_RUN.bit_length() - 1)):
        if len(runs := ((lengths >= width) & (lengths < 2 * width)).nonzero()[0]):
            given, wanted = _as_items(source, width), _as_items(target, width)
            for offset in (0, lengths[runs] - width):
                wanted[places[runs] + offset] = given[starts[runs] + offset]
    long = (column[lengths >= LONG_RUN].tolist() for column in (starts, places, lengths))
    for start, place, length in zip(*long, strict=True):
        target[place : place + length] = source[start : start + length]


def _as_items(flat: Floats, width: int) -> NDArray[np.void]:
    """A writeable view in which every `width` neighbouring values are one item."""
    return np.ndarray(flat.size - width + 1, f"V{width * flat.itemsize}", flat.data, strides=flat.itemsize)
