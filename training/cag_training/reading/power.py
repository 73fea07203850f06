"""From a meter's readings, of power or of energy, to spans of steady watts."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.errors import CagError
from cag_runtime.times import format_duration, parse_duration
from cag_training.reading.cadence import LONGEST_HOLD_MS, Cadence, in_steady_runs
from cag_training.reading.channel import Channel
from cag_training.reading.doubts import BELOW_ZERO_W, goes_negative
from cag_training.reading.faults import MOST_W, SOCKET_W, spikes_in
from cag_training.reading.notes import Notes, counted, option
from cag_training.reading.options import ReadOptions

HOUR_MS = 3_600_000
COARSEST_TICK_WH = 100  # Of a counter.


@dataclass(frozen=True)
class Spans:
    starts_ms: Ints
    stops_ms: Ints
    watts: Floats


def spans_of(channel: Channel, cadence: Cadence, options: ReadOptions, notes: Notes) -> Spans:
    """A reading lasts until the next, or for one usual step where an outage follows."""
    name, times, values = channel.name, channel.times_ms, channel.values
    counter = channel.quantity == "energy" and _is_counter(channel, options)
    if counter:
        sound = ~np.isnan(values)
        sound[sound] = ~_dropouts(values[sound])
        times, values = times[sound], _increments(values[sound], name, notes)
    intervals = np.diff(times)
    held = _held(channel, cadence, intervals, values[:-1] if counter else None, options)
    _describe(channel, cadence, intervals, held, notes)
    lengths = np.append(intervals, 0)
    last = np.flatnonzero(~np.append(held, False))  # The readings that end a run.
    lengths[last] = cadence.step_ms
    if counter:
        values[last] = np.nan
        notes.add(name, "converted to power from a counter of energy")
    elif channel.quantity == "energy":
        # The run's own rate, which may not be the file's usual one.
        follows = last[(last > 0) & ~np.isin(last - 1, last)]
        lengths[follows] = lengths[follows - 1]
        notes.add(name, "converted to power from the energy of the interval that each row begins")
    judged = values
    if channel.quantity == "energy":
        # A tick or two in a short interval is a large power, but only the meter's resolution.
        ticks = values <= 3 * np.min(values[values > 0], initial=COARSEST_TICK_WH)
        values = values * HOUR_MS / lengths
        judged = np.where(ticks, values.clip(None, SOCKET_W), values)
    valid = ~np.isnan(values) & ~_false_readings(channel, judged, notes)
    rows = slice(None) if valid.all() else valid
    return Spans(times[rows], (times + lengths)[rows], values[rows])


def _false_readings(channel: Channel, watts: Floats, notes: Notes) -> Bools:
    """Spikes, up or down. Too many to be mistakes, they are in another unit than was thought."""
    name, is_appliance = channel.name, channel.role == "appliance"
    if channel.generated:
        return np.zeros(len(watts), bool)
    false = spikes_in(watts, is_appliance)
    if is_appliance or not goes_negative(watts):
        false |= watts < BELOW_ZERO_W
    if false.any():
        example = (
            f"such as {np.abs(watts[false]).max():,.0f} W" if watts[false].max() > 0 else "far below zero"
        )
        notes.add(
            name, f"has a gap at {counted(false.sum(), 'reading')} that it cannot have drawn, {example}"
        )
    highest = np.nanmax(watts[~false], initial=0)
    if highest > MOST_W["appliance" if is_appliance else "mains"] and not channel.told.unit:
        lower = {"kW": "W", "kWh": "Wh"}.get(
            channel.unit or "", "mW" if channel.quantity == "power" else "Wh"
        )
        raise CagError(
            f"{channel.where}: {name!r} reaches {highest / 1000:,.0f} kW, which is too much for a home; give "
            f"its true unit, such as {option(name, lower)}, or =ignore"
        )
    return false


def _held(
    channel: Channel, cadence: Cadence, intervals: Ints, counted_wh: Floats | None, options: ReadOptions
) -> Bools:
    """Which intervals between readings are no outage. `counted_wh` is a counter's rise in each."""
    if channel.step_ms:
        return intervals <= channel.step_ms
    if options.max_gap is not None:
        return intervals <= max(parse_duration(options.max_gap) * 1000, 1.5 * cadence.step_ms)
    held = intervals <= cadence.hold_ms
    if held.all():
        return held
    held |= in_steady_runs(intervals) & (intervals <= 24 * HOUR_MS)
    if counted_wh is not None:  # A counter that hardly moved while it was silent had nothing to report.
        held |= (counted_wh <= np.nanmax(counted_wh[held], initial=0)) & (intervals <= LONGEST_HOLD_MS)
    return held


def _describe(channel: Channel, cadence: Cadence, intervals: Ints, held: Bools, notes: Notes) -> None:
    name = channel.name
    if cadence.on_change:
        notes.add(name, "logged on change, so each value holds until the next; --max-gap limits that")
    elif np.any(held & (intervals > 1.5 * cadence.step_ms)):
        longest = format_duration(intervals[held].max() / 1000)
        notes.add(name, f"bridged silences of up to {longest}; --max-gap sets the limit")
    if not held.all() and not channel.step_ms:
        notes.add(name, "has gaps, which are left out; if silence means no change, give --max-gap")


def _is_counter(channel: Channel, options: ReadOptions) -> bool:
    """A counter mostly rises, while energy per row falls about as often as it rises."""
    if options.energy:
        return options.energy == "counter"
    values = channel.values[~np.isnan(channel.values)]
    changes = np.diff(values)
    rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
    if rises >= max(3, 4 * falls):
        return True
    # A counter that is reset daily may rise as seldom as it falls, but it falls only to nearly nothing.
    like_resets = np.all(values[1:][changes < 0] <= values[:-1][changes < 0] / 10)
    rests_above_zero = np.count_nonzero((changes == 0) & (values[1:] > 0)) > rises
    if not values.any() or (falls and rises <= 2 * falls and not (like_resets and rests_above_zero)):
        return False
    raise CagError(
        f"{channel.where}: {channel.name} may be the energy of each row or a running total; "
        "give --energy interval or --energy counter"
    )


def _dropouts(totals: Floats) -> Bools:
    """Readings at which a counter falls far and then jumps right back, as a rebooting plug's 0 does."""
    changed = np.diff(totals, prepend=np.nan) != 0
    changes = np.diff(totals[changed])
    usual = np.median(changes[changes > 0]) if (changes > 0).any() else 0
    dips = (changes[:-1] < -20 * usual) & (changes[1:] >= -changes[:-1])
    return np.asarray(np.pad(dips, 1)[np.cumsum(changed) - 1])


def _increments(totals: Floats, name: str, notes: Notes) -> Floats:
    """The energy from each reading of a counter to the next; NaN where that is not known."""
    increments = np.diff(totals, append=np.nan)
    falls = np.flatnonzero(increments < 0)
    if len(falls):
        # After a reset it counts from zero. Any other fall is a correction, or a new meter.
        after = totals[falls + 1]
        reset = (after <= totals[falls] / 2) & (after <= 2 * np.nanmax(increments))
        increments[falls] = np.where(reset, after, np.nan)
        notes.add(name, f"its counter was reset {counted(len(falls), 'time')}")
    return increments
