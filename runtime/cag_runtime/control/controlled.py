"""One load of some homes under control, going forward in time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.batches import batch_steps, plan, render
from cag_runtime.clock import HOUR_MS
from cag_runtime.control.kinds import MOST_OWED_H, Kind, kind_of
from cag_runtime.control.limits import UNITS_PER_W, cap, in_units
from cag_runtime.control.queue import Queue
from cag_runtime.control.signals import Signals
from cag_runtime.errors import require
from cag_runtime.homes.span import Span
from cag_runtime.planning.plans import NEVER
from cag_runtime.rendering.periods import resample

CAPPED_VALUES = 2**16  # Capped at once: few enough to stay in the processor's cache, and to skip most.


@dataclass(frozen=True)
class ControlState:
    """All that control remembers, with a value per home."""

    held: tuple[bool, ...]
    limit_w: tuple[float | None, ...]
    lag: tuple[int, ...]  # As `Queue` has it.
    owed: tuple[int, ...]  # In the units of `limits`, as is `unmet`.
    last_w: tuple[float, ...]  # Of the model's latest step, which may reach into the next that is asked for.
    unmet: tuple[int, ...] | None = None  # States of format 2 have none.


class Ran(NamedTuple):
    """What happened in a span. The last three broadcast to (profiles, steps that were capped)."""

    span: Span
    watts: Floats  # On the span's own steps.
    queues: list[Queue]  # Those that ran them.
    caps_w: Floats
    owing: Bools  # As each step begins.
    unmet: Ints


class ControlledLoad:
    """Uses start on the model's own steps. Power is capped on those too, unless a step that is asked for
    may begin within one of them. Then it is capped on the steps asked for, so that none exceeds its cap.
    """

    def __init__(self, signals: Signals, span: Span, ahead: int = 0) -> None:
        """`span` has the profiles and the steps. So many of those are rendered `ahead`, or else a batch."""
        self._load = load = signals.load
        self._span, self._position, self._kind = span, span.lo, kind_of(load)
        self.signals, self._cut_off = signals, self._kind in (Kind.THERMOSTAT, Kind.CAR)  # By a hold.
        self._ahead = ahead or max(batch_steps(load, span) // span.n, 1)
        self._capped_ms = span.clock.step if span.clock.step % load.period_ms else load.period_ms
        self._owed, self._unmet = np.zeros((2, span.n), np.int64)
        before = load.own_steps(replace(span, hi=span.lo))  # One step, if the span begins within it.
        self._queued_until, self._last_w = before.hi, np.zeros(span.n, np.float32)
        if before.lo < before.hi:
            self._last_w = render(load, before, plan(load, before))[:, 0]
        self._queue = self._new_queue(np.zeros(span.n, np.int64))

    def state(self) -> ControlState:
        held, limit_w = (np.resize(x, self._span.n) for x in (self.signals.held, self.signals.limit_w))
        limits = tuple(None if watts == np.inf else watts for watts in limit_w.tolist())
        columns: list[Any] = [self._queue.lags(self._queued_until), self._owed, self._last_w, self._unmet]
        return ControlState(tuple(map(bool, held)), limits, *(tuple(column.tolist()) for column in columns))

    def restore(self, saved: ControlState) -> None:
        n = self._span.n
        counts = saved.lag, saved.owed, (0,) * n if saved.unmet is None else saved.unmet
        require(
            all(len(column) == n for column in (saved.held, saved.limit_w, saved.last_w, *counts))
            and all(0 <= min(column) <= max(column) <= NEVER for column in (saved.last_w, *counts))
            and max(saved.lag) <= self._queued_until,
            f"the state's control of {self.signals.name} is damaged; give the state as it was saved",
        )
        if any(saved.held):
            self.signals.hold(saved.held, (n,))
        self.signals.limit([np.inf if x is None else x for x in saved.limit_w], (n,))
        lags, self._owed, self._unmet = np.array(counts)
        self._last_w, self._queue = np.array(saved.last_w, np.float32), self._new_queue(lags)

    def backlog(self) -> tuple[Ints, Floats, Floats]:
        """Per home: the uses that wait, and the watt-hours that are owed and that are unmet."""
        waiting = self._queue.waiting(self._queued_until) + (self._cut_off & (self._owed > 0))
        wh_per_unit = self._capped_ms / HOUR_MS / UNITS_PER_W
        return waiting, self._owed * wh_per_unit, self._unmet * wh_per_unit

    def run(self, steps: int) -> Iterator[Ran]:
        """The next steps, some at a time."""
        end = self._position + steps
        for lo in range(self._position, end, self._ahead):
            self._position = min(lo + self._ahead, end)
            yield self._run(replace(self._span, lo=lo, hi=self._position))

    def fill(self, out: Floats) -> None:
        """Write the next steps into `out`, which is (profiles, steps)."""
        lo = self._position
        for ran in self.run(out.shape[1]):
            out[:, ran.span.lo - lo : ran.span.hi - lo] = ran.watts

    def skip(self, steps: int) -> None:
        for _ in self.run(steps):
            pass

    def _run(self, span: Span) -> Ran:
        load, own = self._load, self._load.own_steps(span)
        capped = own if self._capped_ms == load.period_ms else span
        unmet = np.zeros((span.n, capped.hi - capped.lo), np.int64)
        watts, queues = self._queued(own, capped, unmet)
        if capped is not own:
            watts = resample(watts, load.period_ms, span)
        caps_w = self.signals.caps_w(capped)
        if self._cut_off:
            caps_w = np.where(self.signals.holds(capped), 0, caps_w)
        owing = self._cap(watts, caps_w, capped, queues, unmet)
        if capped is not span:
            watts = resample(watts, load.period_ms, span)
        return Ran(span, watts, queues, caps_w, owing, unmet)

    def _queued(self, own: Span, capped: Span, unmet: Ints) -> tuple[Floats, list[Queue]]:
        """`Queue.run` for these steps, of which the first may have run. Uses given up go into `unmet`."""
        pieces, queues = [self._last_w[:, None]] * (own.lo < self._queued_until), [self._queue]
        while (lo := self._queued_until) < own.hi:
            while (end := self._queue.end(lo)) == lo:
                self._queue = self._new_queue(self._queue.lags(lo))
                queues.append(self._queue)
            if (given_up_w := self._queue.given_up_w(lo)) is not None:
                units = in_units(given_up_w * self._load.period_ms / self._capped_ms)
                unmet[:, lo * self._load.period_ms // self._capped_ms - capped.lo] += units
                self._unmet += units
            hi = self._queued_until = min(own.hi, end)
            held = self.signals.holds(replace(own, lo=lo, hi=hi)) & (self._kind is Kind.USES)
            pieces.append(self._queue.run(lo, hi, held))
            self._last_w = pieces[-1][:, -1].copy()
        return np.hstack(pieces) if len(pieces) > 1 else pieces[0], queues

    def _new_queue(self, lags: Ints) -> Queue:
        own, lo = self._load.own_steps(self._span), self._queued_until
        ahead = -(-self._ahead * self._span.clock.step // self._load.period_ms)
        return Queue(self._load, replace(own, lo=lo, hi=max(min(lo + ahead, own.hi), lo + 1)), lags)

    def _cap(self, watts: Floats, caps_w: Floats, span: Span, queues: list[Queue], unmet: Ints) -> Bools:
        """Cap `watts` in place, and add what is lost to `unmet`. Returns where energy is owed."""
        over, owing = watts > caps_w, np.zeros(watts.shape, bool)
        if not (self._owed.any() or over.any()):
            return owing
        caps_w, staying = np.broadcast_to(caps_w, watts.shape), np.ones(watts.shape, bool)
        home, gone_ms = np.hstack([queue.departures for queue in queues])
        last = (gone_ms - 1) // span.clock.step - span.lo  # The last column in which the car is there.
        within = (last >= 0) & (last < watts.shape[1])
        staying[home[within], last[within]] = False
        most_owed = in_units(self._running_w * MOST_OWED_H[self._kind] * HOUR_MS / self._capped_ms)
        width = max(CAPPED_VALUES // span.n, 1)
        for columns in (slice(lo, lo + width) for lo in range(0, watts.shape[1], width)):
            rows = np.flatnonzero((self._owed > 0) | over[:, columns].any(axis=1))
            if not len(rows):
                continue
            at, level_w, owed = (rows, columns), self._running_w[rows], self._owed[rows, None]
            watts[at], debts, lost = cap(watts[at], caps_w[at], level_w, owed, most_owed[rows] * staying[at])
            owing[at], self._owed[rows] = debts[:, :-1] > 0, debts[:, -1]
            unmet[at] += lost
            self._unmet[rows] += lost.sum(axis=1)
        return owing

    @cached_property
    def _running_w(self) -> Floats:
        return self._load.running_w(self._span)[:, None]


def from_start(signals: Signals, span: Span) -> ControlledLoad:
    """At the span's first step. A backlog depends on all that went before, so this runs from step 0."""
    control = ControlledLoad(signals, replace(span, lo=0))
    control.skip(span.lo)
    return control
