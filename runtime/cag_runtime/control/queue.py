"""Holding uses: they queue up, and run whole and in order once their home is released.

Steps are the model's own. All that a home remembers is its *lag*: by how many steps the use that is running,
or else the first that waits, is behind its plan. The queue itself is planned anew from that.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals, unroll
from cag_runtime.batches import plan, render
from cag_runtime.caveats import warn_once
from cag_runtime.clock import DAY_MS
from cag_runtime.control.departures import departures, with_parking
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.planning.plans import NEVER, PlannedUses

LONGEST_WAIT_DAYS = 14  # Longer than any event on a grid, and it bounds what an endless hold costs.


class Queue:
    """The uses that some homes can run from one step on, until `span.hi`.

    A long use is planned in parts that touch, and only its first part can be held. The arrays have a value
    for each part that is not over, by home and then by time.
    """

    def __init__(self, load: Load, span: Span, lags: Ints) -> None:
        self._load, self.span, self._day = load, span, -(-DAY_MS // load.period_ms)
        self._reached = span.lo - lags  # Per home: how far it has got in its plan.
        self._planned = plan(load, with_parking(load, span.wider(int(lags.max()) + 1, 0)))
        minor = load.model.planner.minor[self._planned.program]  # These are never held.
        self._minors, parts = self._planned.select(minor), self._planned.select(~minor)
        opens = np.ones(len(parts.start), bool)  # Whether a part is the first of its use.
        opens[1:] = (parts.start[1:] != parts.stop[:-1]) | (parts.profile[1:] != parts.profile[:-1])
        uses = parts.select(opens)._replace(stop=parts.stop[np.roll(opens, -1)])
        self.departures = departures(load, span, uses)

        # A review, once a day, gives up the waiting uses that should have ended long before it.
        use, last_review = opens.cumsum() - 1, span.lo // self._day * self._day
        overdue = last_review - LONGEST_WAIT_DAYS * self._day - uses.stop[use]
        dropped = (overdue >= 0) & (uses.start[use] >= self._reached[parts.profile])
        self._kept = parts.select(~dropped)
        self._given_up = parts.select(dropped & (overdue < self._day) & (span.lo == last_review))

        self._left = self._kept.stop > self._reached[self._kept.profile]
        self._parts = parts = self._kept.select(self._left)
        self._due = np.maximum(parts.start, self._reached[parts.profile])
        self._length = parts.stop - self._due
        self._holdable = opens[~dropped][self._left] & (self._due == parts.start)
        self._start = np.full(len(self._due), NEVER)  # Until it starts.
        self._end = span.lo  # Until which it is sure to need no review.

    def end(self, step: int) -> int:
        """How far it can run from `step`: to the end of its span, or to a review that may give up a use."""
        if step == self._end:
            first_overdue = step - int(self.lags(step).max()) + LONGEST_WAIT_DAYS * self._day
            review = -(-max(first_overdue, step, self.span.lo + 1) // self._day) * self._day
            self._end = min(review, self.span.hi)
        return self._end

    def given_up_w(self, step: int) -> Floats | None:
        """Per home: the sum of the watts of the uses that are given up at this step, if any are."""
        uses = self._given_up
        if step != self.span.lo or not len(uses.start):
            return None
        warn_once(f"{self._load.appliance}: uses that have waited for {LONGEST_WAIT_DAYS} days are given up")
        span = replace(self.span, lo=int(uses.start.min()), hi=int(uses.stop.max()))
        use, into = unroll(uses.stop - uses.start)
        home, steps = uses.profile[use], uses.start[use] + into
        return totals(home, render(self._load, span, uses)[home, steps - span.lo], span.n)

    def run(self, lo: int, hi: int, held: Bools) -> Floats:
        """The next steps' watts, (profiles, steps)."""
        self._start_uses(lo, hi, held)
        watts = self._planned_w[:, lo - self.span.lo : hi - self.span.lo]  # No step is run twice.
        late = np.flatnonzero(
            (self._start != self._due) & (self._due < hi) & (self._start + self._length > lo)
        )
        part, home, step = self._steps_of(late, self._due, lo, hi)
        if len(part):  # Standby fills the time for which they were planned.
            watts[home, step - lo] = self._between_w[home, step - self.span.lo]
        part, home, step = self._steps_of(late, self._start, lo, hi)
        if len(part):  # Where they now run, any minor uses add to them.
            late_w, columns = self._late_w
            minor_w = self._minor_w[home, step - self.span.lo] if len(self._minors.start) else 0
            watts[home, step - lo] = late_w[home, columns[part] + step - self._start[part]] + minor_w
        return watts

    def mark_delays(self, delays: Ints, lo: int) -> None:
        """Where a use has run, write its delay in steps. `delays` is (profiles, steps from `lo`)."""
        part, home, step = self._steps_of(np.arange(len(self._due)), self._start, lo, lo + delays.shape[1])
        delays[home, step - lo] = (self._start - self._due)[part]

    def _steps_of(self, parts: Ints, starts: Ints, lo: int, hi: int) -> tuple[Ints, Ints, Ints]:
        """For each step from `lo` to `hi` that these parts take, given such starts: part, home, step."""
        start, stop = np.maximum(starts[parts], lo), np.minimum(starts[parts] + self._length[parts], hi)
        which, into = unroll(np.maximum(stop - start, 0))
        return parts[which], self._parts.profile[parts[which]], start[which] + into

    def _start_uses(self, lo: int, hi: int, held: Bools) -> None:
        """Start each part that can before `hi`: once it is due, the last is over, and any hold has ended."""
        home, waiting = self._parts.profile, (self._start == NEVER) & (self._due < hi)
        if not held.any() and not self.lags(lo).any():
            self._start[waiting] = self._due[waiting]
            return
        # For each home and column: the first column from there on in which it is not held.
        free = np.where(held, hi - lo, np.arange(hi - lo, dtype=np.int32))
        free = np.broadcast_to(np.minimum.accumulate(free[:, ::-1], axis=1)[:, ::-1], (self.span.n, hi - lo))
        follows = np.append(False, home[1:] == home[:-1])  # Another part of its home.
        next_waits = np.append((follows & waiting)[1:], False)
        part = np.flatnonzero(waiting & ~(follows & np.roll(waiting, 1)))
        while len(part):  # Each turn takes the first waiting part of every home.
            last_stop = np.where(follows[part], self._start[part - 1] + self._length[part - 1], lo)
            ready = np.maximum(np.maximum(self._due[part], last_stop), lo)
            released = lo + free[home[part], ready.clip(max=hi - 1) - lo].astype(np.int64)
            start = np.where(self._holdable[part], np.maximum(ready, released), ready)
            part, start = part[start < hi], start[start < hi]
            self._start[part] = start
            part = part[next_waits[part]] + 1

    def lags(self, step: int) -> Ints:
        """Per home, once it has run until `step`."""
        part = np.flatnonzero((self._start + self._length > step) & (self._due < step))
        lags = np.zeros(self.span.n, np.int64)
        np.maximum.at(lags, self._parts.profile[part], self._start[part].clip(max=step) - self._due[part])
        return lags

    def waiting(self, step: int) -> Ints:
        """Per home: how many uses came due before `step`, and have not started."""
        waiting = self._holdable & (self._due < step) & (self._start == NEVER)
        return np.bincount(self._parts.profile[waiting], minlength=self.span.n)

    @cached_property
    def _planned_w(self) -> Floats:
        return render(self._load, self.span, self._planned)

    @cached_property
    def _late_w(self) -> tuple[Floats, Ints]:
        """Each home's parts that are or may yet be late, rendered end to end, and the column of each.

        A step between two uses keeps their edges. What is over lies before the first column, so that a use
        that has begun goes on without a break.
        """
        home, on_time = self._parts.profile, self._start == self._due
        ends = np.append(0, np.where(on_time, 0, self._length + self._holdable).cumsum())
        stops = ends[1:] - ends[home.searchsorted(home)]
        shift, wanted = self.span.lo - self._reached[self._kept.profile], ~self._left
        shift[self._left], wanted[self._left] = self.span.lo + stops - self._parts.stop, ~on_time
        moved = self._kept._replace(start=self._kept.start + shift, stop=self._kept.stop + shift)
        # No more can run than the span's steps, with at most as many steps between them.
        width = min(int(stops.max()), 2 * (self.span.hi - self.span.lo))
        span = replace(self.span, hi=self.span.lo + width)
        return render(self._load, span, moved.select(wanted)), stops - self._length

    @cached_property
    def _between_w(self) -> Floats:
        """The standby, with the minor uses."""
        return render(self._load, self.span, self._minors)

    @cached_property
    def _minor_w(self) -> Floats:
        """What the minor uses add to the standby."""
        return np.maximum(self._between_w - render(self._load, self.span, PlannedUses.none()), 0)
