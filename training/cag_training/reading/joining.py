"""Gathering each appliance's channels from all the files that were read."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo

import numpy as np

from cag_runtime.errors import CagError
from cag_runtime.times import parse_duration, parse_zone
from cag_training.reading.channel import MAINS, Channel, in_order, mains_name
from cag_training.reading.headers import same_name
from cag_training.reading.notes import Notes, counted, listed
from cag_training.reading.options import ReadOptions
from cag_training.reading.timestamps import DAY_MS

MOST_DISAGREEING = 3  # Overlapping exports of one meter may differ in a few readings at their edges.

Meter = tuple[str, bool]  # A channel's name, and whether it is the mains or a phase of it.


def join(parts: list[list[Channel]], options: ReadOptions, notes: Notes) -> dict[Meter, list[Channel]]:
    """Each chosen meter's channels, all with rising times. A part is the channels of one file."""
    parts = [_named_apart(_one_mains(part, notes), notes) for part in parts if part]
    _check_choice([channel for part in parts for channel in part], options)
    parts = [[channel for channel in part if channel.mains or options.wants(channel.name)] for part in parts]
    untimed = [channel for part in parts for channel in part if not channel.timed]
    if untimed:
        parts = _laid_in_line(parts, untimed[0].where, options)
    meters: dict[Meter, list[Channel]] = {}
    spellings: dict[str, str] = {}
    end_ms = -(2**62)
    for part in parts:
        named = {
            (spellings.setdefault(same_name(channel.name), channel.name), channel.mains): _ordered(
                channel, notes
            )
            for channel in part
            if len(channel.values)
        }
        if not named:
            continue
        start_ms, shift_ms = min(int(channel.times_ms[0]) for channel in named.values()), 0
        if start_ms <= end_ms and (rival := _rival(named, meters)):
            zone = parse_zone(options.tz or part[0].tz or "UTC")
            shift_ms = weeks_past(start_ms, end_ms + DAY_MS, zone)
            notes.add(
                part[0].where,
                f"has other readings of {rival.name} than {rival.where} for the same times, so it "
                "counts as a later stretch; if they are two appliances, give them different names",
            )
        for meter, channel in named.items():
            moved = replace(channel, times_ms=channel.times_ms + shift_ms) if shift_ms else channel
            meters.setdefault(meter, []).append(moved)
            end_ms = max(end_ms, int(moved.times_ms[-1]))
    return meters


def weeks_past(start_ms: int, limit_ms: int, zone: tzinfo) -> int:
    """The shift that puts `start_ms` after `limit_ms`, on the same weekday and at the same local time."""
    weeks = (limit_ms - start_ms) // (7 * DAY_MS) + 1
    start = datetime.fromtimestamp(start_ms // 1000, zone)
    return round((start + timedelta(weeks=weeks)).timestamp() - start.timestamp()) * 1000


def _one_mains(part: list[Channel], notes: Notes) -> list[Channel]:
    """Keep the file's phases, or else its one mains. A measured mains goes before a total."""
    mains = [channel for channel in part if channel.mains]
    whole = [channel for channel in mains if mains_name(channel.name) == MAINS]
    kept = [min(whole, key=lambda channel: "main" not in channel.name.lower())] if whole else mains
    for channel in mains:
        if not any(channel is other for other in kept):
            notes.add(channel.where, f"left out {channel.name}, since {kept[0].name} is the mains")
    if kept and kept[0].name != MAINS:
        notes.add(kept[0].where, f"the mains is {' + '.join(channel.name for channel in kept)}")
    appliances = [channel for channel in part if not channel.mains]
    return appliances + [replace(channel, name=mains_name(channel.name) or MAINS) for channel in kept]


def _named_apart(part: list[Channel], notes: Notes) -> list[Channel]:
    """Two columns of one table are two appliances, whatever they are called."""
    seen: Counter[tuple[str, str, bool]] = Counter()
    renamed = []
    for channel in part:
        key = (channel.where, same_name(channel.name), channel.mains)
        seen[key] += 1
        if seen[key] > 1:
            notes.add(
                channel.where, f"a further column of {channel.name} is called {channel.name} {seen[key]}"
            )
            channel = replace(channel, name=f"{channel.name} {seen[key]}")
        renamed.append(channel)
    return renamed


def _check_choice(channels: list[Channel], options: ReadOptions) -> None:
    known = {same_name(channel.name): channel.name for channel in channels if not channel.mains}
    for name in options.appliances:
        if same_name(name) not in known:
            raise CagError(
                f"no appliance is called {name!r}; the data has {listed(known.values()) or 'only a mains'}"
            )


def _laid_in_line(parts: list[list[Channel]], where: str, options: ReadOptions) -> list[list[Channel]]:
    """Give rows without timestamps made-up times: file after file, with an empty step between."""
    if timed := [channel for part in parts for channel in part if channel.timed]:
        raise CagError(
            f"{where} has no timestamps, but {timed[0].where} has; read them apart, or add the times"
        )
    if options.period is None:
        raise CagError(
            f"{where}: found no column of dates and times; give the time between rows, such as --period 10s"
        )
    step_ms, row, laid = round(parse_duration(options.period, "period") * 1000), 0, []
    for part in parts:
        times = (row + np.arange(max((len(channel.values) for channel in part), default=0))) * step_ms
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


def _rival(part: dict[Meter, Channel], meters: dict[Meter, list[Channel]]) -> Channel | None:
    """An earlier channel that tells another story of a meter in `part`, for the same times."""
    for meter, channel in part.items():
        times = channel.times_ms
        for earlier in meters.get(meter, ()):
            known = earlier.times_ms
            if known[0] > times[-1] or known[-1] < times[0] or earlier.quantity != channel.quantity:
                continue
            before = (np.searchsorted(known, times, side="right") - 1).clip(0)
            near = np.abs(times - known[before]) < (np.median(np.diff(known)) if len(known) > 1 else 1)
            differs = np.abs(channel.values - earlier.values[before]) > 0.5
            if np.count_nonzero(near & differs) > MOST_DISAGREEING:
                return earlier
    return None
