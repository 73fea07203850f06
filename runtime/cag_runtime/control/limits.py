"""Capping power, and making up the energy afterwards."""

import numpy as np

from cag_runtime.arrays import Floats, Ints

# Energy that is owed is a whole number of these, per watt and step. Whole numbers add up exactly,
# so the result is the same whether steps come one at a time or all at once.
UNITS_PER_W = 2**16


def in_units(watts: Floats) -> Ints:
    units: Ints = np.rint(watts * np.float64(UNITS_PER_W)).astype(np.int64)
    return units


def cap(
    wanted_w: Floats, caps_w: Floats, running_w: Floats, owed: Ints, most_owed: Ints
) -> tuple[Floats, Ints, Ints]:
    """The watts that are drawn, the debts before each step and after the last, and what each step loses.

    `running_w` and `owed`, the debt before the first step, are (profiles, 1). An appliance that owes energy
    draws its running power, if its cap allows that. What would take its debt above `most_owed` is lost.
    """
    allowed_w = np.minimum(caps_w, np.maximum(wanted_w, running_w))
    withheld = in_units(np.subtract(wanted_w, allowed_w, dtype=np.float64))  # Negative where it can make up.
    debts = np.hstack([owed, _bounded_sums(owed, withheld, np.zeros_like(withheld), most_owed)])
    settling_w = np.minimum((wanted_w + debts[:, :-1] / UNITS_PER_W).astype(np.float32), allowed_w)
    short = debts[:, :-1] + withheld
    return np.where(short > 0, allowed_w, settling_w), debts, (short - most_owed).clip(0)


def _bounded_sums(start: Ints, change: Ints, low: Ints, high: Ints) -> Ints:
    """The result of `sum = clip(sum + change, low, high)` after each column, with no loop over them.

    Two such steps in a row are again one such step. So the columns are joined in pairs, which gives every
    second sum from a problem of half the size, and each of the others is one step on from those.
    """
    columns = change.shape[1]
    first, second, sums = np.s_[:, : columns - 1 : 2], np.s_[:, 1::2], np.empty_like(change)
    if columns > 1:
        bounds = (np.clip(bound[first] + change[second], low[second], high[second]) for bound in (low, high))
        sums[second] = _bounded_sums(start, change[first] + change[second], *bounds)
    before = np.hstack([start, sums[:, 1 : columns - 1 : 2]])
    sums[:, ::2] = np.clip(before + change[:, ::2], low[:, ::2], high[:, ::2])
    return sums
