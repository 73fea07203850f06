"""A stream's prefetch buffer: the watts of its loads, generated ahead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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


@dataclass
class _Slot:
    """Some profiles of one load, which are refilled together."""

    row: int  # The load's, in the ring.
    end: int  # The step at which it runs out.
    planned: Span  # Its profiles, and the steps that its `uses` cover.
    uses: PlannedUses


class PrefetchBuffer:
    """A ring of `steps` steps. Its slots run out at different steps, so that no one step refills them all."""

    def __init__(self, loads: Sequence[Load], span: Span) -> None:
        """`span` has the profiles, and the first step alone."""
        width, step_ms, own_ms = span.n * len(loads), span.clock.step, max(load.period_ms for load in loads)
        most = min(AHEAD_STEPS * own_ms, MOST_AHEAD_DAYS * DAY_MS) // step_ms
        # A refill of few steps spends much on the uses that its ends cut. That is worth more memory.
        fewest = min(most // 8, max(4 * AHEAD_VALUES // width, most // 64))
        self.steps = max(min(AHEAD_VALUES // width, most), fewest, 1)
        check_memory(width * self.steps, "ask for fewer profiles, and run the rest elsewhere with `first`")
        self._ring = np.zeros((len(loads), self.steps, span.n), np.float32)
        self.loads = dict(enumerate(loads))  # By their rows. One that is taken out is no longer generated.
        self._first, self._first_end, self._slots = span.first, span.lo, list[_Slot]()
        for row, load in self.loads.items():
            homes = AHEAD_VALUES // 16 * load.period_ms // (self.steps * step_ms)  # About 0.1 s of work.
            groups = (replace(group, hi=span.lo) for group in span.split(span.n, homes))
            self._slots += [_Slot(row, -1, group, PlannedUses.none()) for group in groups]

    def read(self, lo: int, hi: int) -> Floats:
        """(loads, steps, profiles), for at most its `steps`. No read begins before the last one did."""
        if hi > self._first_end:
            self._slots = [slot for slot in self._slots if slot.row in self.loads]
            for turn, slot in enumerate(self._slots, start=1):
                if slot.end < hi:  # At the start, or after a skip, unequal fills stagger the refills.
                    share = turn / len(self._slots) if slot.end < lo else 1
                    self._refill(slot, max(slot.end, lo), max(lo + int(self.steps * share), hi))
            self._first_end = min((slot.end for slot in self._slots), default=hi)
        at = lo % self.steps
        if at + hi - lo <= self.steps:
            return self._ring[:, at : at + hi - lo]
        return self._ring[:, np.arange(lo, hi) % self.steps]

    def _refill(self, slot: _Slot, lo: int, hi: int) -> None:
        load, span = self.loads[slot.row], replace(slot.planned, lo=lo, hi=hi)
        if not slot.planned.covers(span):  # Planning takes whole days anyway, so the next is kept.
            slot.planned = span.wider(0, DAY_MS // span.clock.step)
            slot.uses = plan(load, slot.planned)
        homes = slice(span.first - self._first, span.first - self._first + span.n)
        self._ring[slot.row, np.arange(lo, hi) % self.steps, homes] = render(load, span, slot.uses).T
        slot.end = hi
