"""A stream's prefetch buffer: the watts of its loads, generated ahead."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.batches import plan, render
from cag_runtime.clock import DAY_MS
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.request import check_memory

AHEAD_VALUES = 2**25  # What the buffer usually holds: 128 MB.
AHEAD_STEPS = 2**13  # The most, at the model's own period.
MOST_AHEAD_DAYS = 32  # With hourly steps, a stream would otherwise generate a year when it opens.


class PrefetchBuffer:
    """A ring of `steps` steps. The loads run out at different steps, so that no one step refills them all."""

    def __init__(self, loads: Sequence[Load], span: Span) -> None:
        """`span` gives the profiles and the first step."""
        width, step_ms = span.n * len(loads), span.clock.step
        most = min(AHEAD_STEPS * max(load.period_ms for load in loads), MOST_AHEAD_DAYS * DAY_MS) // step_ms
        # A refill of few steps spends much on the uses that its ends cut. That is worth more memory.
        fewest = min(most // 8, max(4 * AHEAD_VALUES // width, most // 64))
        self.steps = max(min(AHEAD_VALUES // width, most), fewest, 1)
        check_memory(width * self.steps, "ask for fewer profiles, and run the rest elsewhere with `first`")
        self._ring = np.zeros((len(loads), self.steps, span.n), np.float32)
        self.loads = dict(enumerate(loads))  # By their rows. One that is taken out is no longer generated.
        self._span, self._ends, self._first_end = span, [span.lo - 1] * len(loads), span.lo
        self._plans = [(replace(span, hi=span.lo), PlannedUses.none())] * len(loads)

    def read(self, lo: int, hi: int) -> Floats:
        """(loads, steps, profiles), for at most its `steps`. No read begins before the last one did."""
        if hi > self._first_end:
            for row in self.loads:
                if self._ends[row] < hi:
                    self._refill(row, lo, hi)
            self._first_end = min((self._ends[row] for row in self.loads), default=hi)
        at = lo % self.steps
        if at + hi - lo <= self.steps:
            return self._ring[:, at : at + hi - lo]
        return self._ring[:, np.arange(lo, hi) % self.steps]

    def _refill(self, row: int, lo: int, hi: int) -> None:
        load, (planned, uses) = self.loads[row], self._plans[row]
        span = replace(self._span, lo=max(self._ends[row], lo), hi=lo + self.steps)
        if self._ends[row] < lo:  # At the start, or after a skip, unequal fills stagger the refills.
            span = replace(span, hi=max(lo + self.steps * (row + 1) // len(self._ends), hi))
        if not planned.covers(span):  # Planning takes whole days anyway, so the next is kept.
            planned = span.wider(0, DAY_MS // span.clock.step)
            self._plans[row] = planned, (uses := plan(load, planned))
        self._ring[row, np.arange(span.lo, span.hi) % self.steps] = render(load, span, uses).T
        self._ends[row] = span.hi
