"""One load of some homes under control, going forward in time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.batches import BATCH_DAYS, BATCH_PROFILES, BATCH_VALUES, Batch
from cag_runtime.control.kinds import is_steady
from cag_runtime.control.limits import UNITS_PER_W, cap
from cag_runtime.control.queue import IDLE, Queue
from cag_runtime.control.signals import NOT_HELD, Signals
from cag_runtime.draws import uniforms
from cag_runtime.loads import Load
from cag_runtime.planning.calendar import DAY_MS
from cag_runtime.planning.spans import Span

QUEUE_VALUES = 2**20  # What a queue renders ahead. It keeps about 20 bytes for each.
QUEUE_STEPS = 2**15  # And for a few homes, so that no step of a stream takes long.
RUN_VALUES = 2**17  # Controlled at once, so that the working arrays stay in the processor's cache.


class Backlog(NamedTuple):
    """All that control remembers, per home."""

    lag: Ints  # As `Queue` has it.
    owed: Ints  # As `limits.cap` has it.
    last_w: Floats  # Of the model's latest step, which may reach into the next that is asked for.


class Ran(NamedTuple):
    """What happened in a span."""

    span: Span
    watts: Floats
    delay: Ints  # As `Queue.run` gives it, for the model's steps that cover the span.
    caps_w: Floats
    owing: Bools  # As each capped step begins.


def groups(load: Load, span: Span) -> Iterator[Span]:
    """The span's profiles, whole, in groups that are small enough for one `ControlledLoad`."""
    most = min(BATCH_PROFILES, QUEUE_VALUES * load.period_ms // span.clock.step)
    return span.split(max(BATCH_VALUES, span.hi - span.lo), most)


class ControlledLoad:
    """Uses start on the model's own steps. Power is capped on those too, unless a step that is asked for
    may begin within one of them. Then it is capped on the steps asked for, so that none exceeds its cap.
    """

    def __init__(self, load: Load, span: Span, backlog: Backlog | None = None) -> None:
        """`span` gives the profiles and the first step, and nothing is rendered ahead of its last."""
        self._load, self._span, self._position = load, span, span.lo
        self._on_own_steps = span.clock.step % load.period_ms == 0
        self._peaks_w, self._steady = load.peaks_w(span)[:, None], is_steady(load)
        self._own = load.own_steps(replace(span, hi=span.lo))  # It ends with the last step that was queued.
        self._own_end = load.own_steps(span).hi
        if backlog is None:
            nothing = np.zeros(span.n, np.int64)
            last_w = Batch([load], self._own).watts()[:, 0] if self._own.lo < self._own.hi else nothing
            backlog = Backlog(nothing, nothing, last_w.astype(np.float32))
        self._owed, self._last = backlog.owed[:, None], (backlog.last_w[:, None], np.full((span.n, 1), IDLE))
        self._queue = self._new_queue(self._own.hi, backlog.lag)

    @property
    def backlog(self) -> Backlog:
        return Backlog(self._queue.lags(self._own.hi), self._owed[:, 0], self._last[0][:, 0])

    @property
    def waiting(self) -> Ints:
        if self._steady:
            return (self._owed[:, 0] > 0).astype(np.int64)
        return self._queue_at(self._own.hi).waiting(self._own.hi)

    @property
    def owed_wh(self) -> Floats:
        step_ms = self._load.period_ms if self._on_own_steps else self._span.clock.step
        return self._owed[:, 0] * (step_ms / 3_600_000 / UNITS_PER_W)

    def run(self, steps: int, signals: Signals) -> Iterator[Ran]:
        """The next steps, some at a time."""
        own_per_step = max(self._span.clock.step // self._load.period_ms, 1)
        end, most = self._position + steps, max(RUN_VALUES // (self._span.n * own_per_step), 1)
        for lo in range(self._position, end, most):
            self._position = min(lo + most, end)
            yield self._run(replace(self._span, lo=lo, hi=self._position), signals)

    def fill(self, out: Floats, signals: Signals) -> Floats:
        """Write the next steps into `out`, which is (profiles, steps)."""
        lo = self._position
        for ran in self.run(out.shape[1], signals):
            out[:, ran.span.lo - lo : ran.span.hi - lo] = ran.watts
        return out

    def skip(self, steps: int, signals: Signals) -> "ControlledLoad":
        for _ in self.run(steps, signals):
            pass
        return self

    def _run(self, span: Span, signals: Signals) -> Ran:
        load, own = self._load, self._load.own_steps(span)
        watts, delay = self._queued(own, signals)
        capped = own if self._on_own_steps else span
        if capped is not own:
            watts = load.resampled(watts, span)
        caps_w, owing = self._caps_w(capped, signals), np.zeros((1, 1), bool)
        if self._owed.any() or (watts > caps_w).any():
            watts, owed = cap(watts, caps_w, self._peaks_w, self._owed)
            self._owed, owing = owed[:, -1:].copy(), owed[:, :-1] > 0
        return Ran(span, watts if capped is span else load.resampled(watts, span), delay, caps_w, owing)

    def _queued(self, own: Span, signals: Signals) -> tuple[Floats, Ints]:
        """`Queue.run` for these steps, of which the first may have run already."""
        at = self._own.hi
        pieces = [self._last] if own.lo < at else []
        while at < own.hi:
            queue = self._queue_at(at)
            piece = replace(own, lo=at, hi=min(own.hi, queue.span.hi))
            pieces.append(queue.run(at, piece.hi, NOT_HELD if self._steady else self._held(piece, signals)))
            at = piece.hi
        watts, delay = (np.hstack(column) for column in zip(*pieces, strict=True))
        self._own, self._last = own, (watts[:, -1:].copy(), delay[:, -1:].copy())
        return watts, delay

    def _queue_at(self, step: int) -> Queue:
        if step == self._queue.span.hi:
            self._queue = self._new_queue(step, self._queue.lags(step))
        return self._queue

    def _new_queue(self, step: int, lags: Ints) -> Queue:
        steps = min(QUEUE_VALUES, BATCH_DAYS * DAY_MS // self._load.period_ms) // self._span.n
        end = min(step + min(steps, QUEUE_STEPS), self._own_end)
        return Queue(self._load, replace(self._own, lo=step, hi=max(end, step + 1)), lags)

    def _held(self, span: Span, signals: Signals) -> Bools:
        held = signals.cut(signals.held, span)
        for window in self._load.windows:
            if window.limit_w is None:
                held = held | window.covers(_wall_times(span), self._lateness)
        return held

    def _caps_w(self, span: Span, signals: Signals) -> Floats:
        caps_w = signals.cut(signals.limit_w, span)
        for window in self._load.windows:
            if window.limit_w is not None:
                lower_w = np.minimum(caps_w, window.limit_w)
                caps_w = np.where(window.covers(_wall_times(span), self._lateness), lower_w, caps_w)
        # With no gaps between its uses, a queue would never drain. So it is cut off, and catches up later.
        return np.where(self._held(span, signals), 0, caps_w) if self._steady else caps_w

    @cached_property
    def _lateness(self) -> Floats:
        lateness: Floats = uniforms(self._span.keys(self._load.appliance, self._load.instance, "release"))[0]
        return lateness


def _wall_times(span: Span) -> Ints:
    return span.clock.wall_times(np.arange(span.lo, span.hi))


def from_start(load: Load, span: Span, signals: Signals) -> ControlledLoad:
    """At the span's first step. A backlog depends on all that went before, so this runs from step 0."""
    return ControlledLoad(load, replace(span, lo=0)).skip(span.lo, signals)
