"""A stream's prefetch buffer: the watts of one load, generated ahead."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.batches import plan, render
from cag_runtime.clock import DAY_MS
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.planning.plans import PlannedUses


class PrefetchBuffer:
    def __init__(self, load: Load, span: Span, steps: int) -> None:
        """It first holds `span`, and runs out at every so many `steps` from there, whatever is skipped."""
        self._load, self._steps, self._span = load, steps, span
        self._planned, self._uses = replace(span, hi=span.lo), PlannedUses.none()
        self._fill()

    def read(self, lo: int, hi: int) -> Floats:
        """(profiles, steps). Each read begins where the last ended, or later."""
        held = self._span
        ready = self._watts[:, lo - held.lo : hi - held.lo]
        if hi <= held.hi:
            return ready
        lo = max(lo, held.hi)
        self._span = replace(held, lo=lo, hi=lo + self._steps - (lo - held.hi) % self._steps)
        self._fill()
        return np.hstack([ready, self.read(lo, hi)])

    def _fill(self) -> None:
        if not self._planned.covers(self._span):  # Planning takes whole days anyway, so the next is kept.
            self._planned = self._span.wider(0, DAY_MS // self._span.clock.step)
            self._uses = plan(self._load, self._planned)
        self._watts = render(self._load, self._span, self._uses)
