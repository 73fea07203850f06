"""From a meter's readings, of power or of energy, to spans of steady watts."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.planning.calendar import DAY_MS, HOUR_MS
from cag_runtime.times import format_duration, parse_duration
from cag_training.reading.cadence import LONGEST_HOLD_MS, Cadence, held_too_long, in_steady_runs
from cag_training.reading.channel import Channel
from cag_training.reading.faults import BELOW_ZERO_W, MOST_W, SOCKET_W, WIRED_W, goes_negative, spikes_in
from cag_training.reading.notes import column_options, counted

COARSEST_TICK_WH = 100  # Of a counter.

Spans = tuple[Ints, Ints, Floats]  # When each starts and stops, in Unix milliseconds, and its watts.


def spans_of(channel: Channel, cadence: Cadence) -> Spans:
    """A reading lasts until the next, or since the last if its stamp ends it. Else it lasts a step."""
    times, values = channel.times_ms, channel.values
    energy = channel.quantity == "energy"
    if counter := energy and _is_counter(channel, cadence):
        sound = ~np.isnan(values)
        sound[sound] = ~_dropouts(values[sound])
        times, values = times[sound], _increments(values[sound], channel)
    intervals = np.diff(times)
    held = _held(channel, cadence, intervals, values[:-1] if counter else None)
    if counter:
        values[~np.append(held, False)] = np.nan
    backwards = channel.stamps_end and not counter
    order = slice(None, None, -1 if backwards else 1)
    lengths = _lengths(intervals[order], held[order], cadence.step_ms, energy)[order]
    starts, judged = times - lengths if backwards else times, values
    if energy:
        each_row = f"the energy of the interval that each row {'ends' if backwards else 'begins'}"
        channel.note(f"converted to power from {'a counter of energy' if counter else each_row}")
        # A tick or two in a short interval is a large power, but only the meter's resolution.
        ticks = values <= 3 * np.min(values[values > 0], initial=COARSEST_TICK_WH)
        values = values * HOUR_MS / lengths
        judged = np.where(ticks, values.clip(None, SOCKET_W), values)
    valid = ~np.isnan(values) & (channel.generated or ~_false_readings(channel, judged))
    rows = slice(None) if valid.all() else valid
    return starts[rows], (starts + lengths)[rows], values[rows]


def _lengths(intervals: Ints, held: Bools, step_ms: int, energy: bool) -> Ints:
    """Of each reading. Before an outage, energy is at its run's own rate, which may not be the usual one."""
    lengths = np.append(intervals, 0)
    last = np.flatnonzero(~np.append(held, False))  # The readings that end a run.
    lengths[last] = step_ms
    if energy:
        follows = last[(last > 0) & ~np.isin(last - 1, last)]
        lengths[follows] = lengths[follows - 1]
    return lengths


def _false_readings(channel: Channel, watts: Floats) -> Bools:
    """Spikes, up or down. Too many to be mistakes, they are in another unit than was thought."""
    is_appliance = channel.role == "appliance"
    false = spikes_in(watts, is_appliance)
    if channel.told.role == "appliance" or not goes_negative(watts):
        false |= watts < BELOW_ZERO_W
    if false.any():
        channel.note(f"has a gap at {counted(false.sum(), 'false reading')}, as of {watts[false][0]:,.0f} W")
    highest = np.nanmax(watts[~false], initial=0)
    if highest > MOST_W["appliance" if is_appliance else "mains"] and not channel.told.unit:
        units = {"kW": ("W", "kW"), "kWh": ("Wh", "kWh"), "Wh": ("Wh",)}.get(channel.unit or "", ("mW", "W"))
        cause = f"{channel.name!r} reaches {highest / 1000:,.0f} kW, which is too much for a home"
        raise channel.source.stop(cause, *column_options(channel.name, *units, "ignore"))
    return false


def _held(channel: Channel, cadence: Cadence, intervals: Ints, rises_wh: Floats | None) -> Bools:
    """Which intervals between readings are no outage. `rises_wh` is a counter's rise in each."""
    if channel.step_ms or channel.sessions is not None:
        return intervals <= cadence.hold_ms
    held, max_gap = intervals <= cadence.hold_ms, channel.source.options.max_gap
    if max_gap is not None:
        held = intervals <= max(parse_duration(max_gap) * 1000, 1.5 * cadence.step_ms)
    elif not held.all():
        held |= in_steady_runs(intervals) & (intervals <= DAY_MS)
        if rises_wh is not None:  # A counter that hardly moved while it was silent had nothing to report.
            held |= (abs(rises_wh) <= np.nanmax(rises_wh[held], initial=0)) & (intervals <= LONGEST_HOLD_MS)
    if cadence.on_change:
        held &= max_gap is not None or ~held_too_long(channel.values, intervals)
        channel.note("logged on change, so each value holds until the next; --max-gap limits that")
    elif np.any(held & (intervals > 1.5 * cadence.step_ms)):
        longest = format_duration(intervals[held].max() / 1000)
        channel.note(f"bridged silences of up to {longest}; --max-gap sets the limit")
    if not held.all():
        channel.note("has gaps, which are left out; if silence means no change, give --max-gap")
    return held


def _is_counter(channel: Channel, cadence: Cadence) -> bool:
    """A counter mostly rises, while energy per row falls about as often as it rises."""
    if told := channel.source.options.energy:
        return told == "counter"
    values = channel.values[~np.isnan(channel.values)]
    changes = np.diff(values)
    rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
    # A net counter falls too. It stands far above what a home draws in a step, and moves by a part of that.
    level_wh = np.median(np.abs(values))
    is_net = level_wh * HOUR_MS / cadence.step_ms > WIRED_W and np.abs(changes).mean() < level_wh / 10
    if rises >= max(3, 4 * falls) or is_net:
        return True
    # A counter that is reset daily may rise as seldom as it falls, but it falls only to nearly nothing.
    like_resets = np.all(values[1:][changes < 0] <= values[:-1][changes < 0] / 10)
    rests_above_zero = np.count_nonzero((changes == 0) & (values[1:] > 0)) > rises
    wanders = values.min() < 0 and np.abs(changes).mean() < np.abs(values).mean() / 10  # As a net one from 0.
    unlike_counter = falls and rises <= 2 * falls and not (like_resets and rests_above_zero)
    if not values.any() or (unlike_counter and not wanders):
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


def _increments(totals: Floats, channel: Channel) -> Floats:
    """The energy from each reading of a counter to the next; NaN where that is not known."""
    increments = np.diff(totals, append=np.nan)
    falls = increments < 0
    if np.count_nonzero(runs := falls[1:] & falls[:-1]) > 2:  # Only a net counter falls on and on.
        falls &= increments < 3 * increments[1:][runs].min()
    if falls.any():
        # After a reset it counts from zero. Any other fall is a correction, or a new meter.
        after = totals[np.flatnonzero(falls) + 1]
        reset = (after <= totals[falls] / 2) & (after <= 2 * np.nanmax(increments))
        increments[falls] = np.where(reset, after, np.nan)
        channel.note(f"its counter was reset {counted(falls.sum(), 'time')}")
    return increments
