"""A stream's prefetch buffers. Each holds some profiles of one load, generated ahead."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.batches import BATCH_PROFILES, Batch, batch_spans
from cag_runtime.clock import DAY_MS
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.planning.plans import PlannedUses

BUFFER_VALUES = 1_500_000  # At the model's period. So many refill within some tens of milliseconds.


def open_buffers(load: Load, span: Span, steps: int) -> list["PrefetchBuffer"]:
    """For the profiles of `span`, from its first step. Each holds up to so many `steps`."""
    profiles = BUFFER_VALUES * load.period_ms // (steps * span.clock.step)
    return [PrefetchBuffer(load, part, steps) for part in span.split(span.n, min(profiles, BATCH_PROFILES))]


class PrefetchBuffer:
    def __init__(self, load: Load, span: Span, most_steps: int) -> None:
        """`span` gives the profiles and the first step."""
        self._load, self._memory = load, np.empty(span.n * most_steps, np.float32)
        self.span = self._planned = replace(span, hi=span.lo)  # What it holds now, and what its plan covers.
        self._watts, self._uses = self.span.empty(), PlannedUses.none()

    def watts(self, lo: int, hi: int) -> Floats:
        """(profiles, steps), from within its `span`."""
        return self._watts[:, lo - self.span.lo : hi - self.span.lo]

    def refill(self, position: int, steps: int) -> None:
        span = replace(self.span, lo=position, hi=position + steps)
        self._watts = self._memory[: span.n * steps].reshape(span.n, steps)
        for part in batch_spans(self._load, span):
            if not self._planned.covers(part):  # Planning takes whole days anyway, so the next day's is kept.
                self._planned = part.wider(0, min(32 * steps, DAY_MS // part.clock.step))
                self._uses = Batch([self._load], self._planned).plan()
            Batch([self._load], part).watts(span.cut(self._watts, part), self._uses)
        self.span = span
