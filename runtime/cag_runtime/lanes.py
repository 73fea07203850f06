"""A lane of a stream: some profiles of one load, generated ahead."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.batches import BATCH_PROFILES, Batch, batch_spans
from cag_runtime.loads import Load
from cag_runtime.planning.calendar import DAY_MS
from cag_runtime.planning.spans import PlannedUses, Span

PLANNED_FILLS = 32  # A plan covers whole days however short its span, so one is kept: for a day at most.
LANE_VALUES = 2_200_000  # At the model's period. A lane of so many refills within about 20 ms.
SEGMENT_VALUES = 25  # A segment takes about as long as so many values.
PROBED_PROFILES, PROBED_STEPS = 32, 2**14


def open_lanes(load: Load, span: Span, steps: int) -> list["Lane"]:
    """For the profiles of `span`, from its first step. Each lane holds up to so many `steps`."""
    values = own_steps = steps * span.clock.step / load.period_ms  # Of one profile.
    if span.n > PROBED_PROFILES:
        values += SEGMENT_VALUES * _most_segments(load, span, max(int(own_steps), 1))
    parts = span.split(span.n, min(int(LANE_VALUES / values), BATCH_PROFILES))
    return [Lane(load, part, steps) for part in parts]


def _most_segments(load: Load, span: Span, own_steps: int) -> float:
    """Of a profile within so many steps, at its busiest time of day. A few profiles are laid out to tell."""
    probe = load.own_steps(replace(span, n=PROBED_PROFILES))
    probe = replace(probe, hi=probe.lo + min(DAY_MS // load.period_ms, PROBED_STEPS))
    starts = (Batch([load], probe).segment_starts() - probe.lo).clip(0)
    return float(np.bincount(starts // own_steps, minlength=1).max() / PROBED_PROFILES)


class Lane:
    def __init__(self, load: Load, span: Span, most_steps: int) -> None:
        """`span` gives the profiles and the first step."""
        self._load, self._most_steps = load, most_steps
        self._memory = np.empty(span.n * most_steps, np.float32)
        self.span = self._planned = replace(span, hi=span.lo)  # What it holds now, and what its plan covers.
        self._watts, self._uses = self.span.empty(), PlannedUses.none()

    def watts(self, lo: int, hi: int) -> Floats:
        """(profiles, steps), from within its `span`."""
        return self._watts[:, lo - self.span.lo : hi - self.span.lo]

    def refill(self, position: int, steps: int) -> None:
        span = replace(self.span, lo=position, hi=position + steps)
        self._watts = self._memory[: span.n * steps].reshape(span.n, steps)
        for part in batch_spans(self._load, span):
            Batch([self._load], part).watts(span.cut(self._watts, part), self._plan(part))
        self.span = span

    def _plan(self, part: Span) -> PlannedUses:
        if not self._planned.covers(part):
            planned = part.wider(0, min(PLANNED_FILLS * self._most_steps, DAY_MS // part.clock.step))
            self._planned, self._uses = planned, Batch([self._load], planned).plan()
        return self._uses
