"""Gathering each meter's channels from all the files that were read."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from cag_runtime.errors import CagError
from cag_runtime.names import same_name
from cag_runtime.planning.calendar import HOUR_MS
from cag_runtime.times import parse_duration, parse_zone
from cag_training.reading.cadence import Cadence, cadence_of
from cag_training.reading.channel import Channel, Meter, in_order
from cag_training.reading.inputs import Input
from cag_training.reading.notes import column_options, counted, stop
from cag_training.reading.silence import marked_if_only_while_on

Parts = list[list[Channel]]  # The channels of each file, or of each profile that cag-sample wrote.
Log = tuple[Channel, Cadence]
Logs = list[tuple[Meter, list[Log]]]  # Of one home.


def join(parts: Parts) -> list[Meter]:
    """The chosen meters, whose channels all have rising times."""
    parts = [own for part in parts if (own := _chosen(part))]
    check_all_timed([channel for part in parts for channel in part])
    if parts and not parts[0][0].timed:
        parts = _laid_in_line(parts, parts[0][0].source)
    meters: dict[tuple[str, str], Meter] = {}
    for part in _weeks_apart(parts):
        for channel in marked_if_only_while_on(part):
            key = (same_name(channel.name), channel.role)
            meters.setdefault(key, Meter(channel.name, channel.role, [])).channels.append(channel)
    return list(meters.values())


def check_all_timed(channels: list[Channel]) -> None:
    """Or else none."""
    where = {channel.timed: channel.source.where for channel in reversed(channels)}
    if len(where) > 1:
        raise stop(f"{where[False]} has no timestamps, but {where[True]} has; read them apart")


def _chosen(part: list[Channel]) -> list[Channel]:
    """Each in order of time. Two columns of one table are two meters, whatever they are called."""
    seen: Counter[tuple[str, str, str]] = Counter()
    chosen = []
    for channel in part:
        seen[key := (channel.source.where, same_name(channel.name), channel.role)] += 1
        if seen[key] > 1:
            channel.source.note(f"a further column of {channel.name} is called {channel.name} {seen[key]}")
            channel = replace(channel, name=f"{channel.name} {seen[key]}")
        if channel.role == "appliance" and not channel.source.options.wants(channel.name):
            channel.report("ignore", "--appliance does not name it")
        elif len(channel.values):
            channel.report(channel.role)
            chosen.append(in_order(channel))
            if merged := len(channel.values) - len(chosen[-1].values):
                channel.source.note(f"averaged {counted(merged, 'row')} with others of the same time")
    return chosen


def _laid_in_line(parts: Parts, source: Input) -> Parts:
    """Give rows without timestamps made-up times: file after file, with an empty step between."""
    if source.options.period is None:
        cause = "found no column of dates and times, so the time between rows is unknown"
        raise source.stop(cause, *(f"--period {example}  # or the true one" for example in ("10s", "15min")))
    step_ms, row, laid = round(parse_duration(source.options.period, "period") * 1000), 0, []
    for part in parts:
        times = (row + np.arange(max(len(channel.values) for channel in part))) * step_ms
        laid.append([replace(x, times_ms=times[: len(x.values)], step_ms=step_ms) for x in part])
        row += len(times) + 1
    return laid


def _weeks_apart(parts: Parts) -> Parts:
    """Each generated profile moved past the one before, to the same weekday and the same local time."""
    moved, limit_ms = [], -(2**62)
    for part in parts:
        first = part[0]
        start_ms, step_ms = int(first.times_ms[0]), int(np.ptp(first.times_ms[:2])) or first.step_ms or 1
        if first.generated and start_ms <= limit_ms:
            zone = parse_zone(first.source.options.tz or first.tz or "UTC")
            start = datetime.fromtimestamp(start_ms // 1000, zone)
            later = start + timedelta(weeks=timedelta(milliseconds=limit_ms - start_ms).days // 7 + 1)
            shift_ms = round((later.timestamp() - start.timestamp()) * 1000 / step_ms) * step_ms
            part = [replace(channel, times_ms=channel.times_ms + shift_ms) for channel in part]
            first.source.note("its profiles count as stretches of one home, whole weeks apart")
        limit_ms = max(limit_ms, int(part[0].times_ms[-1]) + 3 * step_ms + 2 * HOUR_MS)  # And summer time.
        moved.append(part)
    return moved


def logs_of(meter: Meter) -> tuple[Meter, list[Log]]:
    """The meter, emptied; and its readings, joined where logged alike, so that they hold across files."""
    alike: dict[object, list[Log]] = {}
    for channel in meter.channels:
        if not (cadence := cadence_of(channel)):
            channel.source.note(f"left out {channel.name}, which has a single reading")
            continue
        group = alike.setdefault((channel.quantity, cadence.period_ms, cadence.on_change), [])
        for earlier, its in () if channel.generated else group:
            _check_agreement(channel, earlier, its.step_ms)
        group.append((channel, cadence))
    logs = []
    for group in alike.values():
        channel, cadence = max(group, key=lambda log: len(log[0].values))
        if len(group) > 1:
            times = np.concatenate([each.times_ms for each, _ in group])
            values = np.concatenate([each.values for each, _ in group])
            channel = in_order(replace(channel, times_ms=times, values=values))
        logs.append((channel, cadence))
    emptied = [replace(x, times_ms=np.zeros(0, np.int64), values=np.zeros(0)) for x in meter.channels]
    return replace(meter, channels=emptied), logs


def _check_agreement(channel: Channel, earlier: Channel, step_ms: int) -> None:
    """Overlapping exports of one meter may differ in a few readings at their edges."""
    times, known = channel.times_ms, earlier.times_ms
    if known[0] <= times[-1] and known[-1] >= times[0]:
        before = (np.searchsorted(known, times, side="right") - 1).clip(0)
        differs = np.abs(channel.values - earlier.values[before]) > 0.5
        if np.count_nonzero(differs & (np.abs(times - known[before]) < step_ms)) > 3:
            raise not_one_meter(channel, earlier)


def not_one_meter(one: Channel, other: Channel) -> CagError:
    cause = f"has other readings of {one.name} than {other.source.where} for the same times"
    return one.source.stop(cause, "--homes files", *column_options(one.name, "ignore"))
