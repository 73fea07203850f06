"""What really ran under control, and how long it waited."""

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.control.controlled import Ran, from_start, groups
from cag_runtime.control.queue import IDLE
from cag_runtime.control.signals import Signals
from cag_runtime.events import Events
from cag_runtime.loads import Load
from cag_runtime.planning.spans import Span

# Each step has a label: the delay of the use that runs in it, IDLE, or one of these.
MAKING_UP = -2  # No use runs, but energy is owed.
CUT_OFF = -3  # It would run, but its cap is 0.


def controlled_events(load: Load, span: Span, signals: Signals) -> Events:
    """Timed at the model's period, or at the span's if that is finer."""
    if span.clock.step > load.period_ms:
        span = load.own_steps(span)
    stretches = [
        _stretches(load, ran)
        for group in groups(load, span)
        for ran in from_start(load, group, signals).run(span.hi - span.lo, signals)
    ]
    columns = [np.concatenate(column) for column in zip(*stretches, strict=True)]
    order = columns[0].argsort(kind="stable")
    profile, start, stop, label, energy = (column[order] for column in columns)

    # A use goes on through the batches that it was cut into, and until it has made up its energy.
    touches = (start == np.roll(stop, 1)) & (profile == np.roll(profile, 1))
    before = np.roll(label, 1)
    opens = ~(touches & ((label == before) | ((label == MAKING_UP) & (before != CUT_OFF))))
    energy, stop = totals(opens.cumsum() - 1, energy), stop[np.roll(opens, -1)]
    profile, start, label, touches = (column[opens] for column in (profile, start, label, touches))

    step_s, ran = span.clock.step / 1000, label != CUT_OFF
    cut_off_s = np.roll((stop - start) * ~ran, 1) * touches * step_s
    waited_s = label.clip(0) * (load.period_ms / 1000) + cut_off_s
    listed = profile, start * step_s, stop * step_s, energy * step_s / 3600, waited_s
    return Events._make(column[ran] for column in listed)


def _stretches(load: Load, ran: Ran) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Of each stretch of one label but IDLE: its profile, first step, end, label and summed watts."""
    span = ran.span
    own_steps = np.arange(span.lo, span.hi) * span.clock.step // load.period_ms
    labels = ran.delay[:, own_steps - own_steps[0]]
    labels = np.where((labels == IDLE) & ran.owing, MAKING_UP, labels)
    labels = np.where((labels != IDLE) & (ran.caps_w == 0), CUT_OFF, labels)
    firsts = np.flatnonzero(np.diff(labels, prepend=CUT_OFF - 1))
    profile, start = np.divmod(firsts, labels.shape[1])
    stop, label = start + np.diff(firsts, append=labels.size), labels[profile, start]
    sums = np.add.reduceat(ran.watts.ravel(), firsts, dtype=np.float64)
    kept = label != IDLE
    return profile[kept] + span.first, start[kept] + span.lo, stop[kept] + span.lo, label[kept], sums[kept]
