"""Whose readings are whose, and what one home's meters come to."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from cag_runtime.errors import CagError
from cag_training.reading import totals
from cag_training.reading.channel import Channel, Meter
from cag_training.reading.grid import Grid
from cag_training.reading.headers import same_name
from cag_training.reading.mains import consumption
from cag_training.reading.notes import Notes, listed
from cag_training.reading.options import ReadOptions
from cag_training.reading.roles import names_a_load
from cag_training.reading.silence import fill_in_off

ONE_HOME = "home"  # Its name, without --homes.
MOST_FAILING = 0.1  # Of many homes, this share may be left out for their faults. More show a common cause.

Parts = list[list[Channel]]  # The channels of each file.
Given = TypeVar("Given")
Made = TypeVar("Made")


def by_home(parts: Parts, options: ReadOptions, notes: Notes) -> dict[str, Parts]:
    """Each home's channels of electricity, file by file."""
    parts = [[channel for channel in part if channel.role != "temperature"] for part in parts]
    if options.homes == "columns":
        parts = [_a_mains_each(part, options, notes) for part in parts]
    homes: dict[str, Parts] = {}
    spellings: dict[str, str] = {}  # So that one home's "kettle" is another's "Kettle".
    for part in parts:
        own: dict[str, list[Channel]] = {}
        for channel in part:
            if options.homes and not channel.home:
                raise CagError(
                    f"{channel.where}: has no column {options.homes!r} for --homes, which takes files, "
                    f"columns or one of {listed(notes.columns or [each.name for each in part], 9)}"
                )
            name = spellings.setdefault(same_name(channel.name), channel.name)
            own.setdefault(channel.home or ONE_HOME, []).append(replace(channel, name=name))
        for home, channels in own.items():
            homes.setdefault(home, []).append(channels)
    return {home: _with_a_lone_mains(own) for home, own in homes.items()} if options.homes else homes


def _a_mains_each(part: list[Channel], options: ReadOptions, notes: Notes) -> list[Channel]:
    homes = []
    numbered = sum(channel.role == "appliance" for channel in part)
    for channel in part:
        if channel.role not in ("appliance", "mains") or not options.wants(channel.name):
            notes.take(channel, "ignore", "it is none of the homes")
        elif channel.role == "mains" and numbered > 0.7 * len(part) and not channel.told.role:
            notes.leave_out(channel.where, channel.column or channel.name, "it is a total of the homes")
        else:
            homes.append(replace(channel, home=channel.name, role="mains"))
    return homes


def _with_a_lone_mains(parts: Parts) -> Parts:
    """A home's only meter is its mains, if its header names no appliance and nor does its file."""
    channels = [channel for part in parts for channel in part]
    nameless = all(
        not (c.name in c.column or c.generated or c.told.role or names_a_load(c.name)) for c in channels
    )
    if not nameless or len({channel.name for channel in channels}) > 1 or not channels[0].column:
        return parts
    return [[replace(channel, role="mains") for channel in part] for part in parts]


def for_each(homes: dict[str, Given], step: Callable[[Given], Made], notes: Notes) -> dict[str, Made]:
    """Take a step for every home. Uses up `homes`, to save memory."""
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


def balanced(
    meters: list[Meter], grid: Grid, options: ReadOptions, notes: Notes
) -> tuple[list[Meter], Meter | None]:
    """A home's appliances and its consumption, such that the first fit into the second."""
    plugs = [meter for meter in meters if meter.role == "appliance"]
    mains = consumption(meters, notes)
    mains = mains if mains and len(mains.watts) else None
    if not plugs or plugs[0].first.generated:
        return plugs, mains
    if grid.origin_ms is not None:
        fill_in_off([*plugs, mains] if mains else plugs, grid.period_s, options.max_gap is None, notes)
    totals.check_one_home(plugs, bool(mains))
    plugs, mains = totals.without_totals(plugs, mains, grid.period_s, notes)
    if mains:
        totals.check_against_mains(plugs, mains)
    return plugs, mains
