"""Gathering each meter's channels from all the files that were read."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo

import numpy as np

from cag_runtime.errors import CagError
from cag_runtime.times import parse_duration, parse_zone
from cag_training.reading.channel import Channel, Meter, in_order
from cag_training.reading.headers import same_name
from cag_training.reading.notes import Notes, counted, listed
from cag_training.reading.options import ReadOptions
from cag_training.reading.silence import mark_rows_only_while_on
from cag_training.reading.timestamps import DAY_MS

MOST_DISAGREEING = 3  # Overlapping exports of one meter may differ in a few readings at their edges.


def join(parts: list[list[Channel]], options: ReadOptions, notes: Notes) -> list[Meter]:
    """The chosen meters, whose channels all have rising times. A part is the channels of one file."""
    parts = [
        [channel for channel in _named_apart(part, notes) if _is_chosen(channel, options, notes)]
        for part in parts
    ]
    parts = [part for part in parts if part]
    check_all_timed([channel for part in parts for channel in part])
    if parts and not parts[0][0].timed:
        parts = _laid_in_line(parts, parts[0][0].where, options)
    meters: dict[tuple[str, str], Meter] = {}
    end_ms = -(2**62)
    for part in parts:
        part = mark_rows_only_while_on([_ordered(channel, notes) for channel in part])
        start_ms, shift_ms = min(int(channel.times_ms[0]) for channel in part), 0
        if part[0].generated and start_ms <= end_ms:  # Further profiles, as a cluster writes them.
            shift_ms = weeks_past(start_ms, end_ms + DAY_MS, parse_zone(options.tz or part[0].tz or "UTC"))
        for channel in part:
            moved = replace(channel, times_ms=channel.times_ms + shift_ms) if shift_ms else channel
            key = (same_name(channel.name), channel.role)
            meter = meters.setdefault(key, Meter(channel.name, channel.role, []))
            _check_agreement(moved, meter.channels)
            meter.channels.append(moved)
            end_ms = max(end_ms, int(moved.times_ms[-1]))
    return list(meters.values())


def weeks_past(start_ms: int, limit_ms: int, zone: tzinfo) -> int:
    """The shift that puts `start_ms` after `limit_ms`, on the same weekday and at the same local time."""
    weeks = (limit_ms - start_ms) // (7 * DAY_MS) + 1
    start = datetime.fromtimestamp(start_ms // 1000, zone)
    return round((start + timedelta(weeks=weeks)).timestamp() - start.timestamp()) * 1000


def check_choice(channels: list[Channel], options: ReadOptions) -> None:
    known = {same_name(channel.name): channel.name for channel in channels if channel.role == "appliance"}
    for name in options.appliances:
        if same_name(name) not in known:
            raise CagError(
                f"no appliance is called {name!r}; the data has {listed(known.values()) or 'only a mains'}"
            )


def check_all_timed(channels: list[Channel]) -> None:
    """Or else none."""
    where = {channel.timed: channel.where for channel in reversed(channels)}
    if len(where) > 1:
        raise CagError(
            f"{where[False]} has no timestamps, but {where[True]} has; read them apart, or add the times"
        )


def _is_chosen(channel: Channel, options: ReadOptions, notes: Notes) -> bool:
    chosen = channel.role != "appliance" or options.wants(channel.name)
    notes.take(channel, *((channel.role, "") if chosen else ("ignore", "--appliance does not name it")))
    return chosen and len(channel.values) > 0


def _named_apart(part: list[Channel], notes: Notes) -> list[Channel]:
    """Two columns of one table are two meters, whatever they are called."""
    seen: Counter[tuple[str, str, str]] = Counter()
    renamed = []
    for channel in part:
        key = (channel.where, same_name(channel.name), channel.role)
        seen[key] += 1
        if seen[key] > 1:
            notes.add(
                channel.where, f"a further column of {channel.name} is called {channel.name} {seen[key]}"
            )
            channel = replace(channel, name=f"{channel.name} {seen[key]}")
        renamed.append(channel)
    return renamed


def _laid_in_line(parts: list[list[Channel]], where: str, options: ReadOptions) -> list[list[Channel]]:
    """Give rows without timestamps made-up times: file after file, with an empty step between."""
    if options.period is None:
        raise CagError(
            f"{where}: found no column of dates and times; give the time between rows, such as --period 10s"
        )
    step_ms, row, laid = round(parse_duration(options.period, "period") * 1000), 0, []
    for part in parts:
        times = (row + np.arange(max(len(channel.values) for channel in part))) * step_ms
        laid.append([replace(c, times_ms=times[: len(c.values)], step_ms=step_ms) for c in part])
        row += len(times) + 1
    return laid


def _ordered(channel: Channel, notes: Notes) -> Channel:
    ordered, merged = in_order(channel)
    if merged:
        notes.add(channel.where, f"averaged {counted(merged, 'row')} with others of the same time")
    elif ordered is not channel:
        notes.add(channel.where, "sorted the rows by time")
    return ordered


def _check_agreement(channel: Channel, earlier_ones: list[Channel]) -> None:
    """Files that tell different stories of the same times are not of one meter."""
    times = channel.times_ms
    for earlier in earlier_ones:
        known = earlier.times_ms
        if known[0] > times[-1] or known[-1] < times[0] or earlier.quantity != channel.quantity:
            continue
        before = (np.searchsorted(known, times, side="right") - 1).clip(0)
        near = np.abs(times - known[before]) < (np.median(np.diff(known)) if len(known) > 1 else 1)
        differs = np.abs(channel.values - earlier.values[before]) > 0.5
        if np.count_nonzero(near & differs) > MOST_DISAGREEING:
            raise CagError(
                f"{channel.where} has other readings of {channel.name} than {earlier.where} for the same "
                "times; give --homes files if they are two homes, or else give the two different names"
            )
