"""Events: the uses of a load as they ran, with any control, as a list."""

from typing import Any, NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.batches import whole_profiles
from cag_runtime.control.controlled import ControlledLoad, Ran, from_start
from cag_runtime.control.limits import UNITS_PER_W
from cag_runtime.control.signals import Signals
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load

# Each step gets a label: the delay of the use that runs in it, or one of these. In the second, no use runs,
# but energy is owed or lost. In the third, it would draw power, but its cap is 0.
IDLE, SHORT, CUT_OFF = range(-1, -4, -1)


class Events(NamedTuple):
    """One load's uses, by profile and then by time, cut at the ends of the profile."""

    profile: Ints
    start_s: Floats  # From the profile's start.
    end_s: Floats
    energy_wh: Floats
    waited_s: Floats  # Under control: by how much its start was put off,
    unmet_wh: Floats  # and the energy that it lost for good.


def events_of(load: Load, span: Span, signals: Signals | None = None) -> Events:
    """They are timed at the model's period or, under control, at the span's if that is finer."""
    if signals is None or span.clock.step > load.period_ms:
        span = load.own_steps(span)
    found = []
    for group in whole_profiles(load, span):
        homes = from_start(signals, group) if signals else ControlledLoad(Signals("", load, span), group)
        found += [_stretches(load, ran) for ran in homes.run(span.hi - span.lo)]
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    order = columns[0].argsort(kind="stable")
    profile, start, stop, label, drawn, unmet = (column[order] for column in columns)

    # A use goes on through the batches that it was cut into, and until it has made up its energy.
    touches = (start == np.roll(stop, 1)) & (profile == np.roll(profile, 1))
    before = np.roll(label, 1)
    opens = ~(touches & ((label == before) | ((label == SHORT) & (before != CUT_OFF))))
    drawn, unmet = (totals(opens.cumsum() - 1, column) for column in (drawn, unmet))
    stop = stop[np.roll(opens, -1)]
    profile, start, label, touches = (column[opens] for column in (profile, start, label, touches))

    # The time that it was cut off counts as the wait of what follows, and is listed only if it lost energy.
    step_s, cut_off = span.clock.step / 1000, label == CUT_OFF
    cut_off_s = np.roll((stop - start) * cut_off, 1) * touches * step_s
    waited_s = label.clip(0) * (load.period_ms / 1000) + cut_off_s
    listed = profile, start * step_s, stop * step_s, drawn * step_s / 3600, waited_s, unmet * step_s / 3600
    return Events._make(column[~cut_off | (unmet > 0)] for column in listed)


def _stretches(load: Load, ran: Ran) -> list[Any]:
    """Per stretch of one label but IDLE: its profile, start, end, label, and watts drawn and unmet."""
    labels = _labels(load, ran)
    firsts = np.flatnonzero(np.diff(labels, prepend=np.int32(CUT_OFF - 1)))
    profile, start = np.divmod(firsts, labels.shape[1])
    stop, label = start + np.diff(firsts, append=labels.size), labels[profile, start]
    drawn = np.add.reduceat(ran.watts.ravel(), firsts, dtype=np.float64)
    unmet = np.add.reduceat(ran.unmet.ravel(), firsts) / UNITS_PER_W
    stretches = profile + ran.span.first, start + ran.span.lo, stop + ran.span.lo, label, drawn, unmet
    return [column[label != IDLE] for column in stretches]


def _labels(load: Load, ran: Ran) -> Ints:
    """(profiles, steps)."""
    span, own = ran.span, load.own_steps(ran.span)
    labels = np.full((span.n, own.hi - own.lo), IDLE, np.int32)
    for queue in ran.queues:
        queue.mark_delays(labels, own.lo)
    if own is not span:
        labels = labels[:, np.arange(span.lo, span.hi) * span.clock.step // load.period_ms - own.lo]
    labels[(labels == IDLE) & (ran.owing | (ran.unmet > 0))] = SHORT
    labels[(labels != IDLE) & (ran.caps_w == 0)] = CUT_OFF
    return labels
