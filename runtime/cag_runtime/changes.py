"""Applying a scenario's `power_w`, `rate` and `stretch` to a load."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.batches import plan
from cag_runtime.clock import DAY_MS, Clock
from cag_runtime.errors import require
from cag_runtime.homes.span import Span
from cag_runtime.loads import NO_CHANGES, Changes, Load
from cag_runtime.model.appliances import LARGEST_FACTOR
from cag_runtime.model.schema import Range


def with_changes(load: Load, changes: Changes) -> Load:
    """Its uses come `rate` times as often as before, as far as there is time for them."""
    if changes == NO_CHANGES:
        return load
    require(
        any(make.programs for make in load.learned.makes),
        f"{load.appliance} is not made of uses, so it takes no power_w, rate or stretch; give it a spread",
    )
    if changes.power_w:
        _check_rating(load, changes.power_w)
    if not load.learned.parent:  # Its parent says when it is used.
        wanted, before = np.array(changes.rate or (1.0, 1.0)), _count_uses(load, NO_CHANGES, rate=1)
        rates = arrival_rates(wanted, partial(_count_uses, load, changes), before)
        changes = replace(changes, rate=Range(*rates.round(2).tolist()))
    return replace(load, changes=changes)


def _check_rating(load: Load, power_w: Range) -> None:
    """Refuse a slip, such as kW for W."""
    first = load.model.first_makes[load.appliance]
    recorded_w = load.model.planner.heaters.rating_w[first : first + len(load.learned.makes)]
    low_w, high_w = recorded_w.min() / LARGEST_FACTOR, recorded_w.max() * LARGEST_FACTOR
    require(
        low_w < power_w.low and power_w.high <= high_w,
        f"the power_w of {load.appliance} must be from {low_w:.0f} to {high_w:.0f} watts, "
        f"as it was recorded at about {np.median(recorded_w):.0f}",
    )


def arrival_rates(wanted: Floats, count_uses: Callable[[float], int], before: int) -> Floats:
    """The factors on the arrivals that give the wanted factors on the uses, of which there were `before`.

    An appliance that is busy cannot start, so twice the arrivals bring less than twice the uses, and longer
    uses bring fewer. As for any counter with a dead time, 1 / uses is a straight line in 1 / arrivals. Two
    trial plans give that line: `count_uses` makes one, with a factor on the arrivals.
    """
    tried = np.array([1, 2 * max(*wanted, 1)]).clip(max=LARGEST_FACTOR)
    counts = np.array([count_uses(factor) for factor in tried])
    if not (before and 0 < counts[0] < counts[1]):  # It is never used, or never rests.
        return wanted
    slope, intercept = np.polyfit(before / counts, 1 / tried, 1)
    return np.asarray(1 / (slope / wanted + intercept).clip(1 / LARGEST_FACTOR, LARGEST_FACTOR))


def _count_uses(load: Load, changes: Changes, rate: float) -> int:
    """In a few weeks of some homes that all own it, in spring."""
    clock = Clock(load.period_ms, 90 * DAY_MS, None)
    span = Span(seed=0, first=0, n=64, lo=0, hi=21 * DAY_MS // load.period_ms, clock=clock)
    return len(plan(replace(load, share=1.0, changes=replace(changes, rate=Range(rate, rate))), span).start)
