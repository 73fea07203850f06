"""Whose readings are whose."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from cag_runtime.errors import CagError
from cag_runtime.names import same_name
from cag_training.reading.channel import Channel
from cag_training.reading.joining import Parts
from cag_training.reading.mains import NetMeterError
from cag_training.reading.notes import Notes, counted, listed
from cag_training.reading.options import ReadOptions
from cag_training.reading.roles import names_a_load

MOST_FAILING = 0.1  # Of many homes, this share may be left out for their faults. More show a common cause.

Given = TypeVar("Given")
Made = TypeVar("Made")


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
    made, errors, exporting, count = {}, dict[str, CagError](), list[str](), len(homes)
    for home in list(homes):
        try:
            made[home] = step(homes.pop(home))
        except CagError as error:
            if isinstance(error, NetMeterError) and (made or homes):
                exporting.append(home)
                continue
            errors[home] = error
            if len(errors) > MOST_FAILING * count or not (made or homes):
                raise CagError(f"{home}: {error}" if count > 1 else str(error)) from None
    if exporting:
        cause = "whose net meters go negative, so that what they consumed is unknown"
        notes.add(listed(exporting, 9), f"left out {counted(len(exporting), 'home')} of {count:,}, {cause}")
    if errors:
        notes.add(listed(errors, 9), f"left out, for faults such as this: {next(iter(errors.values()))}")
    return made
