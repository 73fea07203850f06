"""Array types, and the two steps on groups of values that NumPy has no one call for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def totals(groups: Ints, values: Floats | Ints | Bools, size: int = 0) -> Floats:
    """The sum of the values of each group, for at least `size` groups."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def unroll(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes: each member's group, and its place within it."""
    group = np.arange(len(counts)).repeat(counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts)[group]
