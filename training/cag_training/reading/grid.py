"""From a meter's readings, of power or of energy, to its mean watts on one grid of steps. Energy is kept."""

from dataclasses import dataclass, replace
from datetime import datetime, time, tzinfo
from math import gcd

import numpy as np
import pandas as pd

from cag_runtime.arrays import Bools, Floats, Ints, unroll
from cag_runtime.clock import DAY_MS, HOUR_MS
from cag_runtime.errors import CagError
from cag_runtime.times import format_duration, parse_duration, parse_zone
from cag_training.reading.cadence import LONGEST_HOLD_MS, held_too_long, in_steady_runs
from cag_training.reading.channel import Channel
from cag_training.reading.faults import MOST_W, SMALL, SOCKET_W, WIRED_W, goes_negative, spikes_in
from cag_training.reading.joining import Logs, not_one_meter
from cag_training.reading.notes import Notes, counted
from cag_training.reading.options import ReadOptions
from cag_training.recording import Recording, with_samples

MOST_NEW_STEPS = 50_000_000  # Of one meter, beyond its readings: 1.5 years of seconds, and some 3 GB to make.
COARSEST_TICK_WH = 100  # Of a counter.

Spans = tuple[Ints, Ints, Floats]  # When each starts and stops, in Unix milliseconds, and its watts.


@dataclass(frozen=True)
class Grid:
    period_ms: int
    origin_ms: int | None  # None without timestamps.
    tz: str

    def recording(self, meter: Channel) -> Recording:
        if negative := np.count_nonzero(meter.watts < 0):
            meter.note(f"read {counted(negative, 'negative value')} as 0 W")
        origin_s = None if self.origin_ms is None else self.origin_ms / 1000
        empty = Recording(meter.name, (), self.period_ms / 1000, origin_s, self.tz, (), meter.sessions)
        return with_samples(empty, meter.steps, meter.watts.to_numpy(np.float32).clip(0))

    def fill(self, logs: Logs) -> Channel:
        """The meter with its `watts`, from the finest log that has each step. Uses up the readings."""
        watts = logs[0].watts
        for log in sorted(logs, key=lambda log: log.cadence.period_ms):
            own = self._averaged(_spans_of(log), log.name)
            both = watts.index.intersection(own.index)
            if len(both) > 24 and not np.isclose(own[both].mean(), watts[both].mean(), rtol=0.2):
                raise not_one_meter(log, logs[log is logs[0]])
            watts = watts.combine_first(own) if len(watts) else own
            log.times_ms, log.values = np.zeros(0, int), np.zeros(0)
        if watts.empty:
            logs[0].take_for("ignore", "none of its steps is half recorded")
        return replace(logs[0], watts=watts)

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


def choose_grid(homes: list[list[Logs]], options: ReadOptions, notes: Notes) -> Grid:
    """One grid for all the homes. It follows their appliances, and the mains of those that have none."""
    every, leading = [], []
    for home in homes:
        own = [channel for logs in home for channel in logs]
        plugs, mains = ([channel for channel in own if channel.role == x] for x in ("appliance", "mains"))
        every += own
        leading += plugs or ([] if options.appliances else mains or own)
    if not leading:
        raise notes.nothing_read()
    # The longest period there is: detail can be averaged away, but not made up.
    period_ms = max((not x.cadence.on_change, x.cadence.period_ms) for x in leading)[1]
    if options.period is not None:
        period_ms = round(parse_duration(options.period, "period") * 1000)
    for channel in (x for x in leading if not x.cadence.on_grid or x.cadence.period_ms != period_ms):
        step = format_duration(channel.cadence.step_ms / 1000) if channel.cadence.on_grid else "uneven steps"
        channel.note(f"resampled from {step} to {format_duration(period_ms / 1000)}; --period sets that")
    if not leading[0].timed:
        return Grid(period_ms, None, options.tz or "UTC")
    zones = {channel.tz for channel in leading}  # One, if the files agree.
    tz = options.tz or (zones.pop() if len(zones) == 1 else None)
    if tz is None or (tz.startswith("Etc/GMT") and not options.tz):
        shown = f"UTC{-int(tz[7:] or 0):+d}" if tz else "UTC"
        notes.add("the data", f"the schedule will be learned in {shown}; --tz sets the home's clock")
    zone = parse_zone(tz or "UTC")
    return Grid(period_ms, _origin_ms(every, leading, period_ms, zone), zone.key)


def _origin_ms(every: list[Channel], leading: list[Channel], period_ms: int, zone: tzinfo) -> int:
    """The first day's midnight, moved by less than a step if that lines the steps up with the readings."""
    first_ms = min(int(x.times_ms[0]) - x.stamps_end * x.cadence.step_ms for x in every)
    day = datetime.fromtimestamp(first_ms // 1000, zone).date()
    origin_ms = int(datetime.combine(day, time(), zone).timestamp()) * 1000
    channel = max(leading, key=lambda channel: (channel.cadence.on_grid, len(channel.values)))
    if channel.cadence.on_grid:
        usual = np.append(True, np.diff(channel.times_ms) == channel.cadence.step_ms)
        offsets_ms = (channel.times_ms[usual] - origin_ms) % gcd(channel.cadence.step_ms, period_ms)
        origin_ms += int(np.quantile(offsets_ms, 0.5, method="lower"))
    return origin_ms if origin_ms <= first_ms else origin_ms - period_ms


def _spans_of(channel: Channel) -> Spans:
    """A reading lasts until the next, or since the last if its stamp ends it. Else it lasts a step."""
    times, values = channel.times_ms, channel.values
    energy = channel.quantity == "energy"
    if counter := energy and _is_counter(channel):
        sound = ~np.isnan(values)
        sound[sound] = ~_dropouts(values[sound])
        times, values = times[sound], _increments(values[sound])
    intervals = np.diff(times)
    held = _held(channel, intervals, values[:-1] if counter else None)
    if counter:
        values[~np.append(held, False)] = np.nan
    backwards = channel.stamps_end and not counter
    order = slice(None, None, -1 if backwards else 1)
    lengths = _lengths(intervals[order], held[order], channel.cadence.step_ms, energy)[order]
    starts, judged = times - lengths if backwards else times, values
    if energy:
        channel.note(f"converted to power from {'a counter' if counter else 'the energy of each row'}")
        # A tick or two in a short interval is a large power, but only the meter's resolution.
        ticks = values <= 3 * np.min(values[values > 0], initial=COARSEST_TICK_WH)
        values = values * HOUR_MS / lengths
        judged = np.where(ticks, values.clip(None, SOCKET_W), values)
    valid = ~np.isnan(values) & (channel.generated or ~_false_readings(channel, judged))
    rows = slice(None) if valid.all() else valid
    return starts[rows], (starts + lengths)[rows], values[rows]


def _lengths(intervals: Ints, held: Bools, step_ms: int, energy: bool) -> Ints:
    """Of each reading. Before an outage, energy is at its run's own rate, which may not be the usual one."""
    lengths, held = np.append(np.where(held, intervals, step_ms), step_ms), np.append(held, False)
    return np.where(~held & np.roll(held, 1), np.roll(lengths, 1), lengths) if energy else lengths


def _false_readings(channel: Channel, watts: Floats) -> Bools:
    """Spikes, up or down. Too many to be mistakes, they are in another unit than was thought."""
    is_appliance = channel.role == "appliance"
    false = spikes_in(watts, is_appliance)
    if channel.told.role == "appliance" or not goes_negative(watts):
        false |= watts < -SMALL
    if false.any():
        channel.note(f"has a gap at {counted(false.sum(), 'false reading')}, as of {watts[false][0]:,.0f} W")
    highest = np.nanmax(watts[~false], initial=0)
    if highest > MOST_W["appliance" if is_appliance else "mains"] and not channel.told.unit:
        units = {"kW": ("W", "kW"), "kWh": ("Wh", "kWh"), "Wh": ("Wh",)}.get(channel.unit or "", ("mW", "W"))
        raise channel.doubt(f"reaches {highest / 1000:,.0f} kW, which is too much for a home", *units)
    return false


def _held(channel: Channel, intervals: Ints, rises_wh: Floats | None) -> Bools:
    """Which intervals between readings are no outage. `rises_wh` is a counter's rise in each."""
    cadence, max_gap = channel.cadence, channel.source.options.max_gap
    held = intervals <= cadence.hold_ms
    if channel.step_ms or channel.sessions is not None:
        return held
    if max_gap is not None:
        held = intervals <= max(parse_duration(max_gap) * 1000, 1.5 * cadence.step_ms)
    elif not held.all():
        held |= in_steady_runs(intervals) & (intervals <= DAY_MS)
        if rises_wh is not None:  # A counter that hardly moved while it was silent had nothing to report.
            held |= (abs(rises_wh) <= np.nanmax(rises_wh[held], initial=0)) & (intervals <= LONGEST_HOLD_MS)
    if cadence.on_change:
        held &= max_gap is not None or ~held_too_long(channel.values, intervals)
    if not held.all() or intervals.max(initial=0) > 1.5 * cadence.step_ms:
        longest = format_duration(intervals[held].max(initial=cadence.step_ms) / 1000)
        channel.note(f"readings hold for up to {longest}, and longer silences are gaps; --max-gap sets that")
    return held


def _is_counter(channel: Channel) -> bool:
    """A counter mostly rises, while energy per row falls about as often as it rises."""
    if told := channel.source.options.energy:
        return told == "counter"
    values = channel.values[~np.isnan(channel.values)]
    changes = np.diff(values)
    rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
    # A net counter falls too. It stands far above what a home draws in a step, and moves by a part of that.
    level_wh = np.median(np.abs(values))
    creeps = np.abs(changes).mean() < level_wh / 10
    if rises >= max(3, 4 * falls) or (creeps and level_wh * HOUR_MS / channel.cadence.step_ms > WIRED_W):
        return True
    # A counter that is reset daily may rise as seldom as it falls, but it falls only to nearly nothing.
    like_resets = np.all(values[1:][changes < 0] <= values[:-1][changes < 0] / 10)
    rests_above_zero = np.count_nonzero((changes == 0) & (values[1:] > 0)) > rises
    unlike_counter = falls and rises <= 2 * falls and not (like_resets and rests_above_zero)
    if not values.any() or (unlike_counter and not (creeps and values.min() < 0)):
        return False
    cause = f"{channel.name} may be the energy of each row or a running total"
    raise channel.source.stop(cause, "--energy interval", "--energy counter")


def _dropouts(totals: Floats) -> Bools:
    """Readings at which a counter falls far and then jumps right back, as a rebooting plug's 0 does."""
    changed = np.diff(totals, prepend=np.nan) != 0
    changes = np.diff(totals[changed])
    usual = np.median(np.abs(changes)) if len(changes) else 0
    dips = (changes[:-1] < -20 * usual) & (changes[1:] >= -changes[:-1])
    return np.asarray(np.pad(dips, 1)[np.cumsum(changed) - 1])


def _increments(totals: Floats) -> Floats:
    """The energy from each reading of a counter to the next; NaN where that is not known."""
    increments = np.diff(totals, append=np.nan)
    falls = increments < 0
    if np.count_nonzero(runs := falls[1:] & falls[:-1]) > 2:  # Only a net counter falls on and on.
        falls &= increments < 3 * increments[1:][runs].min()
    # After a reset it counts from zero. Any other fall is a correction, or a new meter.
    after = np.roll(totals, -1)
    reset = (after <= totals / 2) & (after <= 2 * np.nanmax(increments, initial=0))
    return np.where(falls, np.where(reset, after, np.nan), increments)
