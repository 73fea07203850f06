"""Putting every meter on one grid of steps, so that its energy is kept."""

from dataclasses import dataclass, replace
from datetime import datetime, time
from math import gcd

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints, unroll
from cag_runtime.errors import CagError
from cag_runtime.times import format_duration, parse_duration, parse_zone
from cag_training.reading.cadence import Cadence, cadence_of
from cag_training.reading.channel import Channel, Meter, in_order, steps_of
from cag_training.reading.joining import check_all_timed
from cag_training.reading.notes import Notes, counted
from cag_training.reading.options import ReadOptions
from cag_training.reading.power import Spans, spans_of
from cag_training.recording import Recording, Stretch

LEAST_COVER = 0.5  # A step is recorded if readings cover this share of it.
MOST_NEW_STEPS = 50_000_000  # Of one meter, beyond its readings: 1.5 years of seconds, and some 3 GB to make.

Log = tuple[Channel, Cadence]
Logs = list[tuple[Meter, list[Log]]]  # Of one home.
Series = tuple[Ints, Floats]  # Rising steps, and the watts of each.


@dataclass(frozen=True)
class Grid:
    period_ms: int
    origin_ms: int | None  # None without timestamps.
    tz: str

    @property
    def period_s(self) -> float:
        return self.period_ms / 1000

    def recording(self, name: str, watts: "pd.Series[float]", notes: Notes) -> Recording:
        steps, values = steps_of(watts), watts.to_numpy(np.float32, copy=True)
        if negative := np.count_nonzero(values < 0):
            notes.add(name, f"read {counted(negative, 'negative value')} as 0 W")
        cuts = np.flatnonzero(np.diff(steps) > 1) + 1
        stretches = map(
            Stretch, steps[np.append(0, cuts)].tolist(), np.split(values.clip(0, out=values), cuts)
        )
        origin_s = None if self.origin_ms is None else self.origin_ms / 1000
        return Recording(name, tuple(stretches), self.period_s, origin_s, self.tz)

    def fill(self, logs: Logs, options: ReadOptions, notes: Notes) -> list[Meter]:
        """The meters with their `watts`, if they have any. Uses up `logs`, to save memory."""
        meters = []
        while logs:
            meter, own = logs.pop(0)
            spans = [spans_of(replace(log, role=meter.role), cadence, options, notes) for log, cadence in own]
            steps, watts = _averaged(spans, self.origin_ms or 0, self.period_ms, meter.name)
            if not len(steps):
                notes.retake(meter, "ignore", f"no step of {format_duration(self.period_s)} is half recorded")
                continue
            unbroken = steps[-1] - steps[0] == len(steps) - 1  # Then the index costs no memory.
            index = pd.RangeIndex(steps[0], steps[-1] + 1) if unbroken else steps
            meters.append(replace(meter, watts=pd.Series(watts, index, copy=False)))
        return meters


def logs_of(meters: list[Meter], notes: Notes) -> Logs:
    """Each meter's readings with their cadence. The meter keeps only what describes its channels."""

    def emptied(channel: Channel) -> Channel:
        return replace(channel, times_ms=np.zeros(0, np.int64), values=np.zeros(0))

    return [(replace(m, channels=list(map(emptied, m.channels))), _logs(m.channels, notes)) for m in meters]


def choose_grid(homes: list[Logs], options: ReadOptions, notes: Notes) -> Grid:
    """One grid for all the homes. It follows their appliances, and the mains of those that have none."""
    every, leading = [], []
    for home in homes:
        own = [log for _, logs in home for log in logs]
        plugs = [log for meter, logs in home if meter.role == "appliance" for log in logs]
        every += own
        leading += plugs or ([] if options.appliances else own)
    if not leading:
        raise CagError("found too little to read. " + " ".join(notes.lines()[-4:]))
    check_all_timed([channel for channel, _ in every])
    period_ms = _period_ms(leading, options, notes)
    if not leading[0][0].timed:
        return Grid(period_ms, None, options.tz or "UTC")
    tz = options.tz or _zone(leading, notes)
    return Grid(period_ms, _origin_ms(every, leading, period_ms, tz), tz)


def _logs(channels: list[Channel], notes: Notes) -> list[Log]:
    """One meter's channels, joined where logged alike, so that a reading holds into the next file."""
    alike: dict[tuple[str, int, bool], list[Log]] = {}
    for channel in channels:
        if cadence := cadence_of(channel):
            alike.setdefault((channel.quantity, cadence.period_ms, cadence.on_change), []).append(
                (channel, cadence)
            )
        else:
            notes.add(channel.where, f"left out {channel.name}, which has a single reading")
    logs = []
    for group in alike.values():
        channel, cadence = max(group, key=lambda log: len(log[0].values))
        if len(group) > 1:
            times = np.concatenate([each.times_ms for each, _ in group])
            values = np.concatenate([each.values for each, _ in group])
            channel, _ = in_order(replace(channel, times_ms=times, values=values))
        logs.append((channel, cadence))
    return logs


def _period_ms(logs: list[Log], options: ReadOptions, notes: Notes) -> int:
    """The period asked for, or else the longest there is: detail can be averaged away, but not made up."""
    polled = [cadence.period_ms for _, cadence in logs if not cadence.on_change]
    period_ms = max(polled, default=logs[0][1].period_ms)
    if options.period is not None:
        period_ms = round(parse_duration(options.period, "period") * 1000)
    period = format_duration(period_ms / 1000)
    for channel, cadence in logs:
        own = format_duration(cadence.step_ms / 1000)
        if cadence.on_change or not cadence.on_grid:
            notes.add(
                channel.name, f"irregular readings averaged over steps of {period}; --period sets another"
            )
        elif cadence.period_ms < period_ms:
            why = "" if options.period else ", the longest period in the data; --period sets another"
            notes.add(channel.name, f"averaged from {own} to {period}{why}")
        elif cadence.period_ms > period_ms:
            notes.add(channel.name, f"recorded every {own}, so its values repeat at {period}")
    return period_ms


def _zone(logs: list[Log], notes: Notes) -> str:
    """The zone that the files agree on, or else UTC."""
    zones = {channel.tz for channel, _ in logs}
    tz = zones.pop() if len(zones) == 1 else None
    if tz is None or tz.startswith("Etc/GMT"):
        shown = f"UTC{-int(tz[7:] or 0):+d}" if tz else "UTC"
        for channel, _ in logs:
            notes.add(
                channel.where, f"the schedule will be learned in {shown}; give --tz for the home's own clock"
            )
    return parse_zone(tz or "UTC").key


def _origin_ms(logs: list[Log], leading: list[Log], period_ms: int, tz: str) -> int:
    """The first day's midnight, moved by less than a step if that lines the steps up with the readings."""
    first_ms = min(int(channel.times_ms[0]) for channel, _ in logs)
    zone = parse_zone(tz)
    try:
        day = datetime.fromtimestamp(first_ms // 1000, zone).date()
        origin_ms = int(datetime.combine(day, time(), zone).timestamp()) * 1000
    except (ValueError, OverflowError, OSError):
        raise CagError(f"{logs[0][0].where}: the dates are out of range; check the time column") from None
    channel, cadence = max(leading, key=lambda log: (log[1].on_grid, len(log[0].values)))
    if not cadence.on_grid:
        return origin_ms
    usual = np.append(True, np.diff(channel.times_ms) == cadence.step_ms)
    phases = (channel.times_ms[usual] - origin_ms) % gcd(cadence.step_ms, period_ms)
    origin_ms += int(np.quantile(phases, 0.5, method="lower"))
    return origin_ms if origin_ms <= first_ms else origin_ms - period_ms


def _averaged(spans: list[Spans], origin_ms: int, period_ms: int, name: str) -> Series:
    """The mean watts of every step that the spans cover well enough. Gaps cost no memory."""
    if not sum(len(each.watts) for each in spans):
        return np.zeros(0, np.int64), np.zeros(0, np.float32)
    starts = np.concatenate([each.starts_ms for each in spans]) - origin_ms
    stops = np.concatenate([each.stops_ms for each in spans]) - origin_ms
    watts = np.concatenate([each.watts for each in spans]) if len(spans) > 1 else spans[0].watts
    first = starts // period_ms
    if (
        len(spans) == 1
        and np.array_equal(starts, first * period_ms)
        and np.array_equal(stops, starts + period_ms)
    ):
        return first, watts.astype(np.float32, copy=False)
    counts = (stops - 1) // period_ms - first + 1
    if (total := counts.sum()) > 2 * len(counts) + MOST_NEW_STEPS:
        raise CagError(
            f"{name} would have {total:,} steps of {format_duration(period_ms / 1000)}; "
            "give a longer --period or a shorter --max-gap"
        )
    span, place = unroll(counts)
    steps = first[span] + place
    if len(spans) > 1:
        order = np.argsort(steps, kind="stable")
        span, steps = span[order], steps[order]
    cover = np.minimum(stops[span], (steps + 1) * period_ms) - np.maximum(starts[span], steps * period_ms)
    heads = np.flatnonzero(np.diff(steps, prepend=steps[0] - 1))
    energy, cover = np.add.reduceat(cover * watts[span], heads), np.add.reduceat(cover, heads)
    kept = cover >= LEAST_COVER * period_ms
    return steps[heads][kept], (energy / cover)[kept].astype(np.float32)
