"""A lane of a stream: some profiles of one load, generated ahead into a ring."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.batches import Batch, batch_spans
from cag_runtime.loads import Load
from cag_runtime.planning.spans import PlannedUses, Span
from cag_runtime.times import DAY_S

PLANNED_RINGS = 32  # A plan covers whole days however short its span, so one is kept: for a day at most.


class Lane:
    def __init__(self, load: Load, span: Span, ring: Floats) -> None:
        """`span` gives the profiles and the first step. Step t will lie in column t % steps of `ring`."""
        self._load, self._span, self._ring = load, span, ring
        self._planned, self._uses = replace(span, hi=span.lo), PlannedUses.none()
        self.filled = span.lo  # The first step that is not in the ring.

    def refill(self, position: int, steps: int) -> None:
        span = replace(self._span, lo=position, hi=position + steps)
        watts = span.empty()
        for batch in batch_spans(self._load, span):
            Batch([self._load], batch).watts(span.cut(watts, batch), self._plan(batch))
        at = position % self._ring.shape[1]
        head, tail = np.split(watts, [self._ring.shape[1] - at], axis=1)
        self._ring[:, at : at + steps], self._ring[:, : tail.shape[1]] = head, tail
        self.filled = span.hi

    def _plan(self, batch: Span) -> PlannedUses:
        if not self._planned.covers(batch):
            ahead = min(PLANNED_RINGS * self._ring.shape[1], DAY_S * 1000 // batch.clock.step)
            planned = batch.wider(0, ahead)
            self._planned, self._uses = planned, Batch([self._load], planned).plan()
        return self._uses
