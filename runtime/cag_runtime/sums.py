"""Sums over homes. They are kept as whole numbers, so that the order in which they are added never shows."""

from collections.abc import Mapping

import numpy as np

from cag_runtime.arrays import Floats, Ints

UNITS_PER_W = 2**24  # As fine as a float32 of one watt. An int64 of them holds 500 GW.


def over_homes(watts: Floats) -> Ints:
    """The sum of one batch, in units. `watts` is (profiles, steps), and is overwritten."""
    watts *= UNITS_PER_W
    exact: Floats = np.rint(watts, out=watts).sum(axis=0, dtype=np.float64)
    return exact.astype(np.int64)


def as_profile(sums: Mapping[str, Ints], total: bool) -> dict[str, Floats]:
    """Each appliance's sum, or only their `total`, as the watts of one profile."""
    watts = {name: (units[None] / UNITS_PER_W).astype(np.float32) for name, units in sums.items()}
    return {"total": np.asarray(sum(watts.values()))} if total else watts
