"""A batch: as much of a request as is planned and rendered at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import DAY_MS
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Owners, Units

BATCH_VALUES = 9_000_000  # Rendered at once. This bounds the working memory.
BATCH_DAYS = 8192  # Of all its profiles together, which bounds a plan.
BATCH_PROFILES = 1024  # Planning takes memory per profile, however short the span.
BATCH_UNITS = 4096  # For the same reason, the most profiles times loads.


def batch_spans(load: Load, span: Span) -> Iterator[Span]:
    """Parts of `span` that are small enough to plan at once, and to render a profile or more at once."""
    own, asked = load.period_ms, span.clock.step
    values = BATCH_VALUES * own // asked  # Of the span's steps.
    if load.learned.house:  # It has no plan.
        return span.split(min(values, BATCH_VALUES), BATCH_PROFILES)
    if span.hi - span.lo <= values:  # At a coarse period, a few profiles are rendered at a time.
        values = max(values, BATCH_VALUES)
    return span.split(min(values, BATCH_DAYS * DAY_MS // asked), BATCH_PROFILES)


def loads_per_batch(load: Load, span: Span) -> int:
    """How many loads like this one can share a batch, each with the whole of `span`."""
    length_ms = (span.hi - span.lo) * span.clock.step
    values = length_ms / min(load.period_ms, span.clock.step)
    units = min(BATCH_VALUES / values, BATCH_DAYS * DAY_MS / length_ms, BATCH_UNITS)
    return max(int(units / span.n), 1)


class Batch:
    """Loads of one `Load.batch_group`, over one span.

    Its plan and its watts have a row for each profile of the first load, then of the second, and so on.
    """

    def __init__(self, loads: Sequence[Load], span: Span) -> None:
        self._loads, self._span, self._own = loads, span, loads[0].own_steps(span)
        self._most = max(BATCH_VALUES // max(self._own.hi - self._own.lo, 1), 1)  # Units to render at once.
        self._owners: list[Owners] = []
        self._rows: list[Ints] = []  # Of each of the owners.
        for number, load in enumerate(loads):
            for owners in load.owners(self._own, self._most):
                self._owners.append(owners)
                self._rows.append(owners.rows + number * span.n)

    def plan(self) -> PlannedUses:
        """The uses of the profiles that own its loads."""
        plans = zip(self._plans(), self._rows, strict=True)
        uses = PlannedUses.chain(plan._replace(profile=rows[plan.profile]) for plan, rows in plans)
        return uses.select(uses.profile.argsort(kind="stable")) if len(self._rows) > 1 else uses

    def watts(self, out: Floats | None = None, uses: PlannedUses | None = None) -> Floats:
        """(rows, steps): the mean watts over each step of the span.

        `out` is a contiguous array to fill, and `uses` a plan that covers the span.
        """
        span, own, load = self._span, self._own, self._loads[0]
        if out is None:
            out = np.empty((len(self._loads) * span.n, span.hi - span.lo), np.float32)
        plans = self._plans() if uses is None else [_of_rows(uses, rows, len(out)) for rows in self._rows]
        unowned = np.ones(len(out), bool)
        for part in self._parts():
            units, rows = Units(self._owners[part], own), np.concatenate(self._rows[part])
            in_place = own is span and np.array_equal(rows, np.arange(len(out)))
            watts = out if in_place else units.span.empty()
            load.render(units, units.join(plans[part]), watts)
            if any(load.spread for load in self._loads):
                watts *= np.concatenate([load.ratings(own) for load in self._loads])[rows, None]
            if not in_place:
                out[rows] = watts if own is span else load.resampled(watts, span)
            unowned[rows] = False
        out[unowned] = 0
        return out

    def _plans(self) -> list[PlannedUses]:
        return self._loads[0].engine.plan(self._owners, self._own, self._loads[0].home)

    def _parts(self) -> Iterator[slice]:
        """Runs of the owners that have few enough units to render at once."""
        first = units = 0
        for number, rows in enumerate(self._rows):
            if units + len(rows) > self._most:
                yield slice(first, number)
                first, units = number, 0
            units += len(rows)
        if units:
            yield slice(first, None)


def _of_rows(uses: PlannedUses, rows: Ints, among: int) -> PlannedUses:
    """The plan of some rising rows, with its profiles counted among them."""
    places = np.full(among, -1)
    places[rows] = np.arange(len(rows))
    uses = uses._replace(profile=places[uses.profile])
    return uses.select(uses.profile >= 0)
