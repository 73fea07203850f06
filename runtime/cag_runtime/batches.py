"""Planning and rendering loads, in batches that bound the working memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from cag_runtime.arrays import Floats, stacked
from cag_runtime.clock import DAY_MS
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Units
from cag_runtime.rendering.periods import resample

# The most in a batch, over all its units. A unit is one load in one home.
BATCH_VALUES = 9_000_000
BATCH_DAYS = 8192  # This bounds a plan,
BATCH_UNITS = 4096  # and so does this, since planning takes memory per unit, however short the span.


def batch_steps(load: Load, span: Span) -> int:
    """How many steps of the span's period fit in a batch, over all its units."""
    most_ms = BATCH_VALUES * min(load.period_ms, span.clock.step)
    if load.learned.makes:  # A house has no plan.
        most_ms = min(most_ms, BATCH_DAYS * DAY_MS)
    return max(most_ms // span.clock.step, 1)


def batch_spans(load: Load, span: Span) -> Iterator[Span]:
    """The span in batches: whole profiles, or the pieces of a long one."""
    return span.split(batch_steps(load, span), BATCH_UNITS)


def whole_profiles(load: Load, span: Span) -> Iterator[Span]:
    """As `batch_spans`, but a long profile is not cut."""
    return span.split(max(batch_steps(load, span), span.hi - span.lo), BATCH_UNITS)


def loads_per_batch(load: Load, span: Span) -> int:
    """How many loads like this one can share a batch, each with the whole of `span`."""
    return max(min(batch_steps(load, span) // (span.hi - span.lo), BATCH_UNITS) // span.n, 1)


def plan(load: Load, span: Span) -> PlannedUses:
    """The uses that bear on `span`, in steps of the model's own period."""
    plans = [PlannedUses.none()]
    for batch in whole_profiles(load, load.own_steps(span)):
        owners = list(load.owners(batch))
        for each, uses in zip(owners, load.plan(owners, batch), strict=True):
            plans.append(uses._replace(profile=each.rows[uses.profile] + batch.first - span.first))
    return _by_profile(stacked(*plans))


def render(load: Load, span: Span, uses: PlannedUses) -> Floats:
    """(profiles, steps): the watts of a given plan, over the load's standby."""
    watts = span.empty()
    for batch in whole_profiles(load, span):
        first = batch.first - span.first
        own = uses.select(slice(*uses.profile.searchsorted([first, first + batch.n])))
        fill_batch(span.cut(watts, batch), [load], batch, own.moved(-first))
    return watts


def fill_batch(out: Floats, loads: Sequence[Load], span: Span, uses: PlannedUses | None = None) -> None:
    """Write the mean watts over each step, for loads of one `Load.batch_group`.

    `out` is contiguous, and has a row for each profile of the first load, then of the second, and so on.
    The loads are planned here, unless the `uses` of a single one are given.
    """
    first, own = loads[0], loads[0].own_steps(span)
    owners = [(number, each) for number, load in enumerate(loads) for each in load.owners(own)]
    if not owners:
        out[:] = 0
        return
    units = Units([each for _, each in owners], own)
    rows = np.concatenate([each.rows + number * span.n for number, each in owners])
    if uses is None:
        uses = units.join(first.plan(units.owners, own))
    else:
        unit_of = np.zeros(span.n, np.int64)
        unit_of[rows] = np.arange(len(rows))
        uses = _by_profile(uses._replace(profile=unit_of[uses.profile]))
    in_place = own is span and np.array_equal(rows, np.arange(len(out)))
    watts = out if in_place else units.span.empty()
    first.render(units, uses, watts)
    if any(load.spread for load in loads):
        watts *= np.concatenate([load.ratings(own) for load in loads])[rows, None]
    if not in_place:
        out[:] = 0
        out[rows] = watts if own is span else resample(watts, first.period_ms, span)


def _by_profile(uses: PlannedUses) -> PlannedUses:
    return uses.select(uses.profile.argsort(kind="stable"))
