"""Putting every meter on one grid of steps, so that its energy is kept."""

from dataclasses import dataclass
from datetime import datetime, time
from math import gcd

import numpy as np
import pandas as pd

from cag_runtime.arrays import unroll
from cag_runtime.errors import CagError
from cag_runtime.times import format_duration, parse_duration, parse_zone
from cag_training.reading.channel import Meter
from cag_training.reading.joining import Log, Logs, check_all_timed, not_one_meter
from cag_training.reading.notes import Notes, counted
from cag_training.reading.options import ReadOptions
from cag_training.reading.power import Spans, spans_of
from cag_training.recording import Recording, Stretch

MOST_NEW_STEPS = 50_000_000  # Of one meter, beyond its readings: 1.5 years of seconds, and some 3 GB to make.


@dataclass(frozen=True)
class Grid:
    period_ms: int
    origin_ms: int | None  # None without timestamps.
    tz: str

    def recording(self, meter: Meter) -> Recording:
        steps, watts = meter.steps, meter.watts.to_numpy(np.float32, copy=True)
        if negative := np.count_nonzero(watts < 0):
            meter.first.note(f"read {counted(negative, 'negative value')} as 0 W")
        cuts = np.flatnonzero(np.diff(steps) > 1) + 1
        stretches = map(Stretch, steps[np.append(0, cuts)].tolist(), np.split(watts.clip(0, out=watts), cuts))
        origin_s = None if self.origin_ms is None else self.origin_ms / 1000
        logged = [channel.sessions for channel in meter.channels if channel.sessions is not None]
        sessions = np.unique(np.concatenate(logged), axis=0) if logged else None
        return Recording(meter.name, tuple(stretches), self.period_ms / 1000, origin_s, self.tz, (), sessions)

    def fill(self, logs: Logs) -> list[Meter]:
        """The meters with their `watts`, if they have any. Uses up `logs`, to save memory."""
        meters = []
        while logs:
            meter, own = logs.pop(0)
            for channel, cadence in sorted(own, key=lambda log: log[1].period_ms):  # The finest goes first.
                watts = self._averaged(spans_of(channel, cadence), meter.name)
                both = meter.watts.index.intersection(watts.index)
                if len(both) > 24 and not np.isclose(watts[both].mean(), meter.watts[both].mean(), rtol=0.2):
                    raise not_one_meter(channel, meter.first)
                meter.watts = meter.watts.combine_first(watts) if len(meter.watts) else watts
            if len(meter.watts):
                meters.append(meter)
            else:
                meter.take_for("ignore", "none of its steps is half recorded")
        return meters

    def _averaged(self, spans: Spans, name: str) -> "pd.Series[float]":
        """The mean watts of every step of which the spans cover half or more. Gaps cost no memory."""
        period, origin, watts = self.period_ms, self.origin_ms or 0, spans[2]
        steps, late_ms = np.divmod(spans[0] - origin, period)
        if late_ms.any() or (spans[1] - spans[0] != period).any():
            starts, stops = spans[0] - origin, spans[1] - origin
            counts = (stops - 1) // period - steps + 1
            if (total := counts.sum()) > 2 * len(counts) + MOST_NEW_STEPS:
                raise CagError(f"{name} would have {total:,} steps; give a longer --period")
            span, place = unroll(counts)
            steps = steps[span] + place
            cover = np.minimum(stops[span], (steps + 1) * period) - np.maximum(starts[span], steps * period)
            heads = np.flatnonzero(np.diff(steps, prepend=steps[0] - 1))
            energy, cover = np.add.reduceat(cover * watts[span], heads), np.add.reduceat(cover, heads)
            steps, watts = steps[heads][cover >= period / 2], (energy / cover)[cover >= period / 2]
        unbroken = len(steps) and steps[-1] - steps[0] == len(steps) - 1  # Then the index costs no memory.
        index = pd.RangeIndex(steps[0], steps[-1] + 1) if unbroken else steps
        return pd.Series(watts.astype(np.float32, copy=False), index, copy=False)


def choose_grid(homes: list[Logs], options: ReadOptions, notes: Notes) -> Grid:
    """One grid for all the homes. It follows their appliances, and the mains of those that have none."""
    every, leading = [], []
    for home in homes:
        own = [log for _, logs in home for log in logs]
        plugs, mains = ([log for log in own if log[0].role == role] for role in ("appliance", "mains"))
        every += own
        leading += plugs or ([] if options.appliances else mains or own)
    if not leading:
        raise notes.nothing_read()
    check_all_timed([channel for channel, _ in every])
    period_ms = _period_ms(leading, options)
    if not leading[0][0].timed:
        return Grid(period_ms, None, options.tz or "UTC")
    tz = options.tz or _zone(leading)
    return Grid(period_ms, _origin_ms(every, leading, period_ms, tz), tz)


def _period_ms(logs: list[Log], options: ReadOptions) -> int:
    """The period asked for, or else the longest there is: detail can be averaged away, but not made up."""
    period_ms = max((x.period_ms for _, x in logs if not x.on_change), default=logs[0][1].period_ms)
    if options.period is not None:
        period_ms = round(parse_duration(options.period, "period") * 1000)
    period = format_duration(period_ms / 1000)
    for channel, cadence in logs:
        own = format_duration(cadence.step_ms / 1000)
        if not cadence.on_grid:
            channel.note(f"irregular readings averaged over {period}; --period sets another")
        elif cadence.period_ms < period_ms:
            why = "" if options.period else ", the longest period in the data; --period sets another"
            channel.note(f"averaged from {own} to {period}{why}")
        elif cadence.period_ms > period_ms:
            channel.note(f"recorded every {own}, so its values repeat at {period}")
    return period_ms


def _zone(logs: list[Log]) -> str:
    """The zone that the files agree on, or else UTC."""
    zones = {channel.tz for channel, _ in logs}
    tz = zones.pop() if len(zones) == 1 else None
    if tz is None or tz.startswith("Etc/GMT"):
        shown = f"UTC{-int(tz[7:] or 0):+d}" if tz else "UTC"
        for channel, _ in logs:
            channel.source.note(f"the schedule will be learned in {shown}; --tz sets the home's clock")
    return parse_zone(tz or "UTC").key


def _origin_ms(logs: list[Log], leading: list[Log], period_ms: int, tz: str) -> int:
    """The first day's midnight, moved by less than a step if that lines the steps up with the readings."""
    first_ms = min(int(x.times_ms[0]) - x.stamps_end * cadence.step_ms for x, cadence in logs)
    try:
        day = datetime.fromtimestamp(first_ms // 1000, parse_zone(tz)).date()
        origin_ms = int(datetime.combine(day, time(), parse_zone(tz)).timestamp()) * 1000
    except (ValueError, OverflowError, OSError):
        raise logs[0][0].source.stop("the dates are out of range; check the time column") from None
    channel, cadence = max(leading, key=lambda log: (log[1].on_grid, len(log[0].values)))
    if not cadence.on_grid:
        return origin_ms
    usual = np.append(True, np.diff(channel.times_ms) == cadence.step_ms)
    offsets_ms = (channel.times_ms[usual] - origin_ms) % gcd(cadence.step_ms, period_ms)
    origin_ms += int(np.quantile(offsets_ms, 0.5, method="lower"))
    return origin_ms if origin_ms <= first_ms else origin_ms - period_ms
