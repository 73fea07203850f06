"""Events: the uses of a load, as a list."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.batches import Batch, batch_spans
from cag_runtime.loads import Load
from cag_runtime.planning.spans import Span


class Events(NamedTuple):
    """One load's uses, by profile and then by time, cut at the ends of the profile."""

    profile: Ints
    start_s: Floats  # From the profile's start.
    end_s: Floats
    energy_wh: Floats
    waited_s: Floats  # Under control: by how much its start was put off.

    def joined(self) -> "Events":
        """Uses that touch are one: a long one is planned in parts, and a batch may end within it."""
        opens = np.ones(len(self.profile), bool)
        opens[1:] = (self.start_s[1:] != self.end_s[:-1]) | (self.profile[1:] != self.profile[:-1])
        energy_wh = np.bincount(opens.cumsum() - 1, self.energy_wh).astype(np.float64)
        end_s = self.end_s[np.roll(opens, -1)]
        return Events(self.profile[opens], self.start_s[opens], end_s, energy_wh, self.waited_s[opens])


def events_of(load: Load, span: Span) -> Events:
    """With no control. They are timed at the model's own period."""
    found = []
    for part in batch_spans(load, load.own_steps(span)):
        batch = Batch([load], part)
        watts = batch.watts(uses=(uses := batch.plan()))
        uses = uses.within(part)
        uses = uses.select(~load.minor(uses))
        start, stop = uses.start.clip(part.lo), uses.stop.clip(max=part.hi)
        sums = np.pad(watts.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
        energy = sums[uses.profile, stop - part.lo] - sums[uses.profile, start - part.lo]
        found.append((uses.profile + part.first, start, stop, energy))
    profile, start, stop, energy = map(np.concatenate, zip(*found, strict=True))
    period_s = load.period_ms / 1000
    energy_wh, waited_s = energy * period_s / 3600, np.zeros(len(profile))
    return Events(profile, start * period_s, stop * period_s, energy_wh, waited_s).joined()
