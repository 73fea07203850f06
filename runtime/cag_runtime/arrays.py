"""Array types, and the ragged-array step that planning and rendering share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def unroll(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of these sizes: each member's group, and its place within it."""
    group = np.arange(len(counts)).repeat(counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts)[group]
