"""Holding uses: they queue up, and run whole and in order once their home is released.

Steps are the model's own. All that a home remembers is its *lag*: by how many steps the use that is running,
or else the first that waits, is behind its plan. The queue itself is planned anew from that.
"""

import logging
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.batches import Batch
from cag_runtime.loads import Load
from cag_runtime.planning.calendar import DAY_MS
from cag_runtime.planning.spans import NEVER, PROFILES_APART, PlannedUses, Span

log = logging.getLogger(__name__)

LONGEST_WAIT_DAYS = 14  # Longer than any event on a grid, and it bounds what an endless hold costs.
IDLE = -1  # In place of a delay, where no use runs.


class Queue:
    """The uses that some homes can run from one step on, until `span.hi`.

    A long use is planned in parts that touch, and each part is a row of the table. A blank row, which is
    never due, lies before and after each home's. So the row after a home's latest is always its next.
    """

    def __init__(self, load: Load, span: Span, lags: Ints) -> None:
        day = -(-DAY_MS // load.period_ms)
        longest_wait, reached = LONGEST_WAIT_DAYS * day, span.lo - lags  # In the plan, per home.
        # Uses are given up once a day, and the queue ends before that could next happen.
        next_review = (max(span.lo, int(reached.min()) + longest_wait) // day + 1) * day
        self._load, self.span = load, replace(span, hi=min(span.hi, next_review))

        planned = Batch([load], replace(self.span, lo=int(reached.min()) - 1)).plan()
        planned = planned.select(load.ratings(span)[planned.profile] > 0)
        self._batch = Batch([load], self.span)
        self._own_w, minor = self._batch.watts(uses=planned), load.minor(planned)
        self._minors, parts = planned.select(minor), planned.select(~minor)
        self._planned_in_use = _covered(parts, self.span)

        opens, use_start, use_stop = _whole_uses(parts)
        begun = use_start < reached[parts.profile]
        kept = begun | (use_stop > span.lo // day * day - longest_wait)
        if not kept.all():
            _say_given_up(load.appliance)
        self._fill_table(parts.select(kept), (opens & ~begun)[kept], reached)

    def _fill_table(self, parts: PlannedUses, holdable: Bools, reached: Ints) -> None:
        due = np.maximum(parts.start, reached[parts.profile])
        left = parts.stop - due  # Not positive if the part is over.
        # Uses that run late are rendered in a row, with a step between them to keep their edges.
        room = np.append(0, (left.clip(0) + holdable).cumsum())
        row_stop = room[1:] - room[parts.profile.searchsorted(parts.profile)]
        row_stop[left <= 0] = (parts.stop - reached[parts.profile])[left <= 0]
        shift = self.span.lo + row_stop - parts.stop
        self._in_a_row = parts._replace(start=parts.start + shift, stop=parts.stop + shift)

        ahead, homes = left > 0, np.arange(self.span.n + 1)
        blanks = parts.profile[ahead].searchsorted(homes)
        self._due = np.insert(due[ahead], blanks, NEVER)
        self._length, self._row_stop, self._holdable = (
            np.insert(column[ahead], blanks, 0) for column in (left, row_stop, holdable)
        )
        self._order = np.insert(
            (parts.profile * PROFILES_APART + due)[ahead], blanks, homes * PROFILES_APART - 1
        )
        self._uses_so_far = self._holdable.cumsum()
        self._end = np.full_like(self._due, self.span.lo)  # Of each part that has started,
        self._delay = np.zeros_like(self._due)  # and how late it is.
        self._latest = (blanks + homes)[:-1]  # Per home, the row that started last.

    def run(self, lo: int, hi: int, held: Bools) -> tuple[Floats, Ints]:
        """The watts of the next steps, and the delay of the use that runs in each: (profiles, steps)."""
        rows = self._start(lo, hi, held)
        left = self._end.take(rows) - np.arange(lo, hi)
        delay = np.where(left > 0, self._delay.take(rows), IDLE)
        columns = slice(lo - self.span.lo, hi - self.span.lo)
        watts = self._own_w[:, columns].copy()
        if (vacated := self._planned_in_use[:, columns] & (delay == IDLE)).any():
            np.copyto(watts, self._between_w[:, columns], where=vacated)
        home, step = (delay > 0).nonzero()
        if len(home):
            late_w = self._row_w[home, self._row_stop.take(rows[home, step]) - left[home, step]]
            watts[home, step] = late_w + self._minor_w[:, columns][home, step]
        return watts, delay

    def _start(self, lo: int, hi: int, held: Bools) -> Ints:
        """Start what may start, a use per home at a turn. Returns each step's latest row."""
        homes, steps = np.arange(self.span.n), hi - lo
        released = np.where(held, steps, np.arange(steps))  # Then: the next step at which it is not held.
        released = np.broadcast_to(
            np.minimum.accumulate(released[:, ::-1], axis=1)[:, ::-1], (len(homes), steps)
        )
        rows = self._latest[:, None].repeat(steps, axis=1)
        while len(homes):
            row = self._latest.take(homes) + 1
            ready = np.maximum(np.maximum(self._due.take(row), self._end.take(row - 1)) - lo, 0)
            start = np.maximum(
                ready, released[homes, np.minimum(ready, steps - 1)] * self._holdable.take(row)
            )
            starting = (start < steps).nonzero()[0]
            homes, row, start = homes.take(starting), row.take(starting), start.take(starting)
            self._end[row] = lo + start + self._length.take(row)
            self._delay[row] = lo + start - self._due.take(row)
            self._latest[homes] = rows[homes, start] = row
        return np.asarray(np.maximum.accumulate(rows, axis=1))

    def lags(self, step: int) -> Ints:
        """Per home, once it has run until `step`."""
        waited = np.maximum(step - self._due[self._latest + 1], 0)
        return np.asarray(np.where(self._end[self._latest] > step, self._delay[self._latest], waited))

    def waiting(self, step: int) -> Ints:
        """Per home: how many uses came due before `step`, and have not started."""
        last_due = self._order.searchsorted(np.arange(self.span.n) * PROFILES_APART + step) - 1
        return np.asarray(self._uses_so_far[last_due] - self._uses_so_far[self._latest])

    @cached_property
    def _row_w(self) -> Floats:
        """As much of each home's row of uses as could run: the span's steps, and at most as many gaps."""
        steps = min(int(self._row_stop.max()), 2 * (self.span.hi - self.span.lo))
        return Batch([self._load], replace(self.span, hi=self.span.lo + steps)).watts(uses=self._in_a_row)

    @cached_property
    def _between_w(self) -> Floats:
        """The standby, with the minor uses. Those are never held."""
        return self._batch.watts(uses=self._minors)

    @cached_property
    def _minor_w(self) -> Floats:
        """What minor uses add to a late use that covers them, as a fridge's lamp adds to its compressor."""
        if not len(self._minors.start):
            return np.zeros_like(self._own_w)
        return np.maximum(self._between_w - self._batch.watts(uses=PlannedUses.none()), 0)


def _whole_uses(parts: PlannedUses) -> tuple[Bools, Ints, Ints]:
    """Per part: whether it opens a use, and when that use starts and stops."""
    opens = np.ones(len(parts.start), bool)
    opens[1:] = (parts.start[1:] != parts.stop[:-1]) | (parts.profile[1:] != parts.profile[:-1])
    use = opens.cumsum() - 1
    return opens, parts.start[opens][use], parts.stop[np.roll(opens, -1)][use]


def _covered(uses: PlannedUses, span: Span) -> Bools:
    """(profiles, steps): where these uses lie."""
    uses, edges = uses.within(span), np.zeros((span.n, span.hi - span.lo + 1), np.int8)
    edges[uses.profile, uses.start.clip(span.lo) - span.lo] += 1
    edges[uses.profile, uses.stop.clip(max=span.hi) - span.lo] -= 1
    return edges[:, :-1].cumsum(axis=1, dtype=np.int8) > 0


@cache
def _say_given_up(appliance: str) -> None:
    log.warning("%s: uses that have waited for %d days are given up", appliance, LONGEST_WAIT_DAYS)
