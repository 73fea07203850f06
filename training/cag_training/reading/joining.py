"""Sorting channels by home, gathering each meter's, and checking that its bare numbers are watts."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_runtime.clock import DAY_MS, HOUR_MS
from cag_runtime.errors import CagError
from cag_runtime.names import same_name
from cag_runtime.times import parse_duration, parse_zone
from cag_training.reading.cadence import cadence_of, marked_if_only_while_on
from cag_training.reading.channel import Channel, in_order
from cag_training.reading.faults import SAMPLE, SMALL
from cag_training.reading.headers import names_a_load
from cag_training.reading.notes import Notes, column_options, listed
from cag_training.reading.options import ReadOptions

MOST_FAILING = 0.1  # Of many homes, this share may be left out for their faults. More show a common cause.
FEWEST = 48  # Readings. Fewer show no behaviour.
STEADY = ((110, 130), (211, 260), (49.5, 50.5), (59.4, 60.6), (940, 1060))  # Volts, hertz and air pressure.
_HUNGRY = re.compile("kettle|oven|stove|heat|boiler|shower|wash|dry|fridge|freezer|micro", re.IGNORECASE)

Given = TypeVar("Given")
Made = TypeVar("Made")
Parts = list[list[Channel]]  # The channels of each file, or of each profile that cag-sample wrote.
Logs = list[Channel]  # Those of one meter: one for each way in which it was logged.


def by_home(parts: Parts, options: ReadOptions) -> dict[str, Parts]:
    """Each home's channels of electricity, part by part. Without --homes there is one, called "home"."""
    homes: dict[str, dict[object, list[Channel]]] = {}
    spellings: dict[str, str] = {}  # So that one home's "kettle" is another's "Kettle".
    for number, part in enumerate([x for x in part if x.quantity != "temperature"] for part in parts):
        for channel in _a_mains_each(part, options) if options.homes == "columns" else part:
            if options.homes not in (None, "files") and not channel.home:
                choices = listed(["files", "columns", *channel.source.notes.columns], 11)
                raise channel.source.stop(f"has no column {options.homes!r} for --homes, only {choices}")
            channel.name = spellings.setdefault(same_name(channel.name), channel.name)
            own = homes.setdefault((options.homes and channel.home) or "home", {})
            own.setdefault((number, channel.home), []).append(channel)
    for own in homes.values() if options.homes else ():
        _mark_lone_mains([channel for part in own.values() for channel in part])
    return {home: list(own.values()) for home, own in homes.items()}


def _a_mains_each(part: list[Channel], options: ReadOptions) -> list[Channel]:
    numbered = sum(channel.role == "appliance" for channel in part) > 0.7 * len(part)
    for channel in part:
        if channel.role not in ("appliance", "mains") or not options.wants(channel.name):
            channel.take_for("ignore")
        elif channel.role == "mains" and numbered and not channel.told.role:
            channel.take_for("ignore", "it is a total of the homes")
    return [replace(channel, home=channel.name, role="mains") for channel in part if channel.role != "ignore"]


def _mark_lone_mains(channels: list[Channel]) -> None:
    """A home's only meter is its mains, if its header names no appliance and nor does its file."""
    named = any(x.name in x.column or not x.column or x.told.role or names_a_load(x.name) for x in channels)
    if not named and channels[0].sessions is None and len({channel.name for channel in channels}) == 1:
        for channel in channels:
            channel.role = "mains"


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


def join(parts: Parts) -> list[Logs]:
    """The chosen meters, whose channels all have rising times."""
    meters: dict[tuple[str, str], Logs] = {}
    for part in _one_after_another([own for part in parts if (own := _chosen(part))]):
        for channel in marked_if_only_while_on(part):
            meters.setdefault((channel.name, channel.role), []).append(channel)
    joined = [logs for logs in map(_with_cadences, meters.values()) if logs]
    _check_units([logs[0] for logs in joined if logs[0].quantity == "power"])
    return [logs for logs in joined if logs[0].role != "ignore"]


def _chosen(part: list[Channel]) -> list[Channel]:
    for channel in part:
        wanted = any(map(channel.source.options.wants, (channel.name, channel.whole)))
        channel.take_for(channel.role if wanted or channel.role != "appliance" else "ignore")
    return [in_order(channel) for channel in part if channel.role != "ignore" and len(channel.values)]


def _one_after_another(parts: Parts) -> Parts:
    """Move past the part before it each that has no timestamps, and each profile, by whole weeks."""
    for channel in (channel for part in parts for channel in part if not channel.timed):
        if not (period := channel.source.options.period):
            raise channel.source.stop("has no column of dates and times", "--period 10s  # or its true step")
        channel.step_ms = round(parse_duration(period) * 1000)
        channel.times_ms = channel.times_ms * channel.step_ms
    for before, part in pairwise(parts):
        first, end_ms = part[0], max(int(channel.times_ms[-1]) for channel in before)
        start_ms, step_ms = int(first.times_ms[0]), first.step_ms or int(np.ptp(first.times_ms[:2])) or 1
        shift_ms = 0 if first.timed else end_ms + 2 * step_ms
        if first.generated:  # To the same local time, even if summer time begins in between.
            zone = parse_zone(first.source.options.tz or first.tz or "UTC")
            start = datetime.fromtimestamp(start_ms // 1000, zone)
            weeks = (end_ms + 3 * step_ms + 2 * HOUR_MS - start_ms) // (7 * DAY_MS) + 1
            shift_s = (start + timedelta(weeks=max(0, weeks))).timestamp() - start.timestamp()
            shift_ms = round(shift_s * 1000 / step_ms) * step_ms
        for channel in part if shift_ms else ():
            channel.times_ms = channel.times_ms + shift_ms
    return parts


def _with_cadences(channels: list[Channel]) -> Logs:
    """Those that were logged alike become one, so that readings hold across files. The longest is first."""
    alike: dict[object, list[Channel]] = {}
    for channel in channels:
        if not (cadence := cadence_of(channel)):
            channel.note("left out a file's single reading")
            continue
        group = alike.setdefault((channel.quantity, cadence.period_ms, cadence.on_change), [])
        for earlier in () if channel.generated else group:
            _check_agreement(channel, earlier)
        group.append(replace(channel, cadence=cadence))
    return sorted((_joined(x) if x[1:] else x[0] for x in alike.values()), key=lambda log: -len(log.values))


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
    if one.source.where == other.source.where:  # Of two columns, that with fewer readings is the one to go.
        spare = min(one, other, key=lambda channel: pd.Series(channel.values).count()).column
        cause = f"{one.column!r} and {other.column!r} are both {one.name}, but differ; rename one"
        return one.source.stop(cause, *column_options(spare, "ignore"))
    cause = f"has other readings of {one.name} than {other.source.where} for the same times"
    return one.source.stop(cause, "--homes files", *column_options(one.name, "ignore"))


def _check_units(meters: list[Channel]) -> None:
    """Leave out a home's flags and identifiers, and stop at numbers that may be in another unit."""
    for meter in (meter for meter in meters if not meter.unit):
        numbers, others = _sample(meter), [x for x in meters if x is not meter and x.role != "ignore"]
        if others and meter.role == "appliance" and not meter.told and _are_labels(numbers):
            meter.take_for("ignore", "it holds a flag, an identifier or the rows' numbers")
        elif len(numbers):
            _check_unit(meter, numbers, others)


def _are_labels(numbers: Floats) -> bool:
    if len(numbers) < FEWEST or (numbers % 1).any():
        return False
    low, high = numbers.min(), numbers.max()
    return bool((low, high) == (0, 1) or low == high > 1000 or (low < high and np.ptp(np.diff(numbers)) == 0))


def _check_unit(meter: Channel, watts: Floats, others: list[Channel]) -> None:
    changes, (low, high) = np.diff(watts), np.quantile(watts, (0.01, 0.99))
    if np.count_nonzero(changes > 0) >= FEWEST + 200 * np.count_nonzero(changes < 0):
        raise meter.doubt("only rises, as a counter of energy does", "kWh", "Wh", "W", also=["--unit kWh"])
    if 0 < (highest := np.nanmax(np.abs(meter.values))) < SMALL and _may_be_kilowatts(meter, watts, others):
        cause = f"names no unit, and is never over {highest:.3g}"
        raise meter.doubt(cause, "kW", "kWh", "W", also=["--unit kW", "--unit kWh", "--unit W"])
    if not others or len(watts) < FEWEST or names_a_load(meter.name) or meter.told.role:
        return
    if any(least < low and high < most for least, most in STEADY) and (low < high or low > 200):
        raise meter.doubt(f"stays near {low:.0f}, as a voltage, a frequency or air pressure does", "W")
    rests = np.mean(watts == 0) > 0.2  # As solar panels do at night.
    if meter.role == "appliance" and not rests and low >= -SMALL and np.abs(changes).max() < (high - low) / 4:
        raise meter.doubt("drifts and never switches, as the weather does", "W")


def _may_be_kilowatts(meter: Channel, watts: Floats, others: list[Channel]) -> bool:
    """Small numbers are watts only where they are written like watts, and nothing says otherwise."""
    if meter.role == "mains" or (watts.min() > watts.max() / 3 and watts.max() > 1):  # A router is always on.
        return meter.role == "mains"
    samples = list(map(_sample, others))
    if large := [numbers for numbers in samples if (numbers >= SMALL).any()]:
        return _has_decimals(watts, 2) and not any(_has_decimals(numbers, 2) for numbers in large)
    computed = _has_decimals(watts, 5) and watts.max() >= 1 and not samples  # No meter writes so many.
    return (_has_decimals(watts, 2) and not computed) or bool(_HUNGRY.search(meter.name) and np.ptp(watts))


def _has_decimals(numbers: Floats, places: int) -> bool:
    """Whether they need at least so many."""
    return not np.allclose(numbers, numbers.round(places - 1), rtol=1e-6)


def _sample(meter: Channel) -> Floats:
    numbers = meter.values[:: len(meter.values) // SAMPLE + 1]
    return np.asarray(numbers[~np.isnan(numbers)])
