"""Sorting channels by home, gathering each meter's, and checking that its bare numbers are watts."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.clock import HOUR_MS
from cag_runtime.errors import CagError
from cag_runtime.names import same_name
from cag_runtime.times import parse_duration, parse_zone
from cag_training.reading.cadence import cadence_of, marked_if_only_while_on
from cag_training.reading.channel import Channel, Meter, in_order
from cag_training.reading.faults import SAMPLE, SMALL
from cag_training.reading.headers import names_a_load
from cag_training.reading.notes import Notes, column_options, listed
from cag_training.reading.options import Input, ReadOptions

MOST_FAILING = 0.1  # Of many homes, this share may be left out for their faults. More show a common cause.

Given = TypeVar("Given")
Made = TypeVar("Made")
Parts = list[list[Channel]]  # The channels of each file, or of each profile that cag-sample wrote.
FEWEST = 48  # Readings. Fewer show no behaviour.
STEADY = ((110, 130), (211, 260), (49.5, 50.5), (59.4, 60.6), (940, 1060))  # Volts, hertz and air pressure.
_HUNGRY = re.compile("kettle|oven|stove|heat|boiler|shower|wash|dry|fridge|freezer|micro", re.IGNORECASE)


def by_home(parts: Parts, options: ReadOptions, notes: Notes) -> dict[str, Parts]:
    """Each home's channels of electricity, part by part. Without --homes there is one, called "home"."""
    homes: dict[str, Parts] = {}
    spellings: dict[str, str] = {}  # So that one home's "kettle" is another's "Kettle".
    for part in ([channel for channel in part if channel.quantity != "temperature"] for part in parts):
        own: dict[str, list[Channel]] = {}
        for channel in _a_mains_each(part, options) if options.homes == "columns" else part:
            if options.homes and not channel.home:
                choices = listed(["files", "columns", *notes.columns], 11)
                raise channel.source.stop(f"has no column {options.homes!r} for --homes, only {choices}")
            name = spellings.setdefault(same_name(channel.name), channel.name)
            own.setdefault(channel.home, []).append(replace(channel, name=name))
        for home, channels in own.items():  # Without --homes, only a generated profile has one of its own.
            homes.setdefault(home if options.homes else "home", []).append(channels)
    return {home: _with_a_lone_mains(own) for home, own in homes.items()} if options.homes else homes


def _a_mains_each(part: list[Channel], options: ReadOptions) -> list[Channel]:
    homes = []
    numbered = sum(channel.role == "appliance" for channel in part)
    for channel in part:
        if channel.role not in ("appliance", "mains") or not options.wants(channel.name):
            channel.report("ignore", "it is none of the homes")
        elif channel.role == "mains" and numbered > 0.7 * len(part) and not channel.told.role:
            channel.report("ignore", "it is a total of the homes")
            channel.source.note(f"left out {channel.name!r}, since it is a total of the homes")
        else:
            homes.append(replace(channel, home=channel.name, role="mains"))
    return homes


def _with_a_lone_mains(parts: Parts) -> Parts:
    """A home's only meter is its mains, if its header names no appliance and nor does its file."""
    channels = [channel for part in parts for channel in part]
    named = any(x.name in x.column or not x.column or x.told.role or names_a_load(x.name) for x in channels)
    if named or channels[0].sessions is not None or len({channel.name for channel in channels}) > 1:
        return parts
    return [[replace(channel, role="mains") for channel in part] for part in parts]


def for_each(homes: dict[str, Given], step: Callable[[Given], Made], notes: Notes) -> dict[str, Made]:
    """Take a step for every home that allows it. Uses up `homes`, to save memory."""
    made, errors, count = {}, dict[str, CagError](), len(homes)
    for home in list(homes):
        try:
            made[home] = step(homes.pop(home))
        except CagError as error:
            errors[home] = error
            if len(errors) > MOST_FAILING * count:
                raise CagError(f"{home}: {error}" if count > 1 else str(error)) from None
    if errors:
        notes.add(listed(errors, 9), f"left out, for faults such as this: {next(iter(errors.values()))}")
    return made


def join(parts: Parts) -> list[Meter]:
    """The chosen meters, whose channels all have rising times."""
    parts = [own for part in parts if (own := _chosen(part))]
    if parts and not parts[0][0].timed:
        parts = _laid_in_line(parts, parts[0][0].source)
    meters: dict[tuple[str, str], Meter] = {}
    for part in _weeks_apart(parts):
        for channel in marked_if_only_while_on(part):
            key = (same_name(channel.name), channel.role)
            meters.setdefault(key, Meter(channel.name, channel.role, [])).channels.append(channel)
    return [meter for meter in map(_with_cadences, _checked_units(list(meters.values()))) if meter.channels]


def _chosen(part: list[Channel]) -> list[Channel]:
    """Each in order of time. Two columns of one table are two meters, whatever they are called."""
    seen: Counter[tuple[str, str, str]] = Counter()
    chosen = []
    for channel in part:
        seen[key := (channel.source.where, same_name(channel.name), channel.role)] += 1
        if seen[key] > 1:
            channel.source.note(f"a further column of {channel.name} is called {channel.name} {seen[key]}")
            channel = replace(channel, name=f"{channel.name} {seen[key]}")
        if channel.role == "appliance" and not any(
            map(channel.source.options.wants, (channel.name, channel.whole))
        ):
            channel.report("ignore", "--appliance does not name it")
        elif len(channel.values):
            channel.report(channel.role)
            chosen.append(in_order(channel))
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


def _with_cadences(meter: Meter) -> Meter:
    """The meter with its channels joined where they were logged alike, so that readings hold across files."""
    alike: dict[object, list[Channel]] = {}
    for channel in meter.channels:
        if not (cadence := cadence_of(channel)):
            channel.source.note(f"left out {channel.name}, which has a single reading")
            continue
        group = alike.setdefault((channel.quantity, cadence.period_ms, cadence.on_change), [])
        for earlier in () if channel.generated else group:
            _check_agreement(channel, earlier)
        group.append(replace(channel, cadence=cadence))
    return replace(meter, channels=[_joined(group) if group[1:] else group[0] for group in alike.values()])


def _joined(channels: list[Channel]) -> Channel:
    times = np.concatenate([channel.times_ms for channel in channels])
    values = np.concatenate([channel.values for channel in channels])
    logged = [channel.sessions for channel in channels if channel.sessions is not None]
    longest = max(channels, key=lambda channel: len(channel.values))
    sessions = np.unique(np.concatenate(logged), axis=0) if logged else None
    return in_order(replace(longest, times_ms=times, values=values, sessions=sessions))


def _check_agreement(channel: Channel, earlier: Channel) -> None:
    """Overlapping exports of one meter may differ in a few readings at their edges."""
    times, known = channel.times_ms, earlier.times_ms
    if known[0] <= times[-1] and known[-1] >= times[0]:
        before = (np.searchsorted(known, times, side="right") - 1).clip(0)
        differs = np.abs(channel.values - earlier.values[before]) > 0.5
        if np.count_nonzero(differs & (np.abs(times - known[before]) < earlier.cadence.step_ms)) > 3:
            raise not_one_meter(channel, earlier)


def not_one_meter(one: Channel, other: Channel) -> CagError:
    cause = f"has other readings of {one.name} than {other.source.where} for the same times"
    return one.source.stop(cause, "--homes files", *column_options(one.name, "ignore"))


def _checked_units(meters: list[Meter]) -> list[Meter]:
    """A home's meters without flags and identifiers. Stops at numbers that may be in another unit."""
    if all(meter.first.unit for meter in meters):
        return meters
    samples = [(meter, _sample(meter)) for meter in meters if meter.first.quantity == "power"]
    for meter, numbers in samples:
        doubted = meter.role == "appliance" and not (meter.first.unit or meter.first.told) and len(meters) > 1
        if doubted and (label := _label(numbers)):
            meter.take_for("ignore", f"it holds {label}")
    samples = [(meter, watts) for meter, watts in samples if meter.role != "ignore" and len(watts)]
    for meter, watts in (sample for sample in samples if not sample[0].first.unit):
        _check_unit(meter, watts, [its for other, its in samples if other is not meter])
    return [meter for meter in meters if meter.role != "ignore"]


def _check_unit(meter: Meter, watts: Floats, others: list[Floats]) -> None:
    changes = np.diff(watts)
    if np.count_nonzero(changes > 0) >= FEWEST + 200 * np.count_nonzero(changes < 0):
        raise meter.doubt("only rises, as a counter of energy does", "kWh", "Wh", "W")
    if _may_be_kilowatts(meter, watts, others):
        raise meter.doubt(f"names no unit, and is never over {watts.max():.3g}", "kW", "kWh", "W")
    if not others or len(watts) < FEWEST or names_a_load(meter.name) or meter.first.told.role:
        return
    low, high = np.quantile(watts, (0.01, 0.99))
    if any(least < low and high < most for least, most in STEADY) and (low < high or low > 200):
        raise meter.doubt(f"stays near {low:.0f}, as a voltage, a frequency or air pressure does", "W")
    rests = np.mean(watts == 0) > 0.2  # As solar panels do at night.
    if meter.role == "appliance" and not rests and low >= -SMALL and np.abs(changes).max() < (high - low) / 4:
        raise meter.doubt("drifts and never switches, as the weather does", "W")


def _may_be_kilowatts(meter: Meter, watts: Floats, others: list[Floats]) -> bool:
    """Small numbers are watts only where they are written like watts, and nothing says otherwise."""
    if not 0 < np.abs(watts).max() < SMALL:
        return False
    places = _decimal_places(watts)
    if meter.role != "appliance":
        return meter.role == "mains" or places > 1
    if watts.min() > watts.max() / 3 and watts.max() > 1:  # Always on, as a router is.
        return False
    if large := [other for other in others if other.max() >= SMALL]:
        return places in (3, 4) and all(_decimal_places(other) <= 1 for other in large)
    others_are_fine = any(_decimal_places(other) > 1 for other in others)
    hungry = bool(_HUNGRY.search(meter.name) and np.ptp(watts) > 0)
    return places in (2, 3, 4) or hungry or (places > 4 and (others_are_fine or bool(watts.max() < 1)))


def _decimal_places(watts: Floats) -> int:
    """Up to four, and five for any more."""
    exact = watts.astype(np.float64)
    return next((n for n in range(5) if np.array_equal(exact.round(n).astype(watts.dtype), watts)), 5)


def _label(numbers: Floats) -> str | None:
    """What the numbers are, if they plainly measure nothing."""
    if len(numbers) < FEWEST or (numbers % 1).any():
        return None
    if (numbers.min(), numbers.max()) == (0, 1):
        return "only 0 and 1, as a flag does"
    if numbers.min() == numbers.max() > 1000:
        return "one large number, as an identifier does"
    return "the rows' numbers" if np.ptp(np.diff(numbers)) == 0 and numbers[1] > numbers[0] else None


def _sample(meter: Meter) -> Floats:
    """An even sample of the readings, with the largest among them."""
    watts = np.concatenate([channel.values for channel in meter.channels if channel.quantity == "power"])
    watts = watts[~np.isnan(watts)]
    sample: Floats = watts[:: len(watts) // SAMPLE + 1].copy()
    if len(sample) < len(watts):
        sample[sample.argmax()] = watts.max()
    return sample
