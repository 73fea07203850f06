"""Capping power, and making up the energy afterwards."""

import numpy as np

from cag_runtime.arrays import Floats, Ints

# Energy that is owed is a whole number of these, per watt and step. Whole numbers add up exactly,
# so the result is the same whether steps come one at a time or all at once.
UNITS_PER_W = 2**16


def cap(wanted_w: Floats, caps_w: Floats, peaks_w: Floats, owed: Ints) -> tuple[Floats, Ints]:
    """The watts that are drawn, (profiles, steps), and what is owed before each step and after the last.

    `peaks_w` and `owed` are (profiles, 1). An appliance that owes energy draws as much as it may, so
    `owed = max(0, owed + wanted - allowed)` at each step. This is Lindley's recursion, whose solution is
    the running sum less its lowest point so far.
    """
    allowed_w = np.minimum(caps_w, np.maximum(wanted_w, peaks_w))
    excess = np.rint(np.subtract(wanted_w, allowed_w, dtype=np.float64) * UNITS_PER_W).astype(np.int64)
    sums = np.hstack([owed, excess]).cumsum(axis=1)
    owed = sums - np.minimum.accumulate(np.minimum(sums, 0), axis=1)
    settling_w = np.minimum((wanted_w + owed[:, :-1] / UNITS_PER_W).astype(np.float32), allowed_w)
    return np.where(owed[:, 1:] > 0, allowed_w, settling_w), owed
