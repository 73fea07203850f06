"""From the files that users have to a `Dataset` for each home.

sources/   open a file, know standard exports by their signature, and find its tables
tables     make a channel of each meter in a table: times says when, and headers and numbers say what
joining    sort the channels by home, and gather each meter's from all the files
cadence    tell how often a meter reports, and what its silence means
grid       turn its readings into watts, without those that faults finds, and average them over steps
mains      tell generation from loads, and work out what the home consumed
totals     check the meters against each other, so that no watt counts twice
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.homes.weather import Weather, read_weather, says_outdoors
from cag_runtime.names import same_name
from cag_training.reading import sources
from cag_training.reading.cadence import fill_in_off
from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.grid import Grid, choose_grid
from cag_training.reading.joining import Parts, by_home, for_each, join
from cag_training.reading.mains import check_roles, consumption, find_mains, with_phases_added
from cag_training.reading.notes import Notes, counted, listed, stop
from cag_training.reading.options import ReadOptions, matches
from cag_training.reading.totals import balanced
from cag_training.recording import Dataset

__all__ = ["Data", "ReadOptions", "read_all"]

Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame


def read_all(data: Data, options: ReadOptions) -> dict[str, Dataset]:
    """Each home by its name, all on one grid. They share the notes on what was converted and left out."""
    notes = Notes()
    files, parts = sources.read_data(data, options, notes)
    _check(parts, options, notes)
    temperatures = [channel for part in parts for channel in part if channel.quantity == "temperature"]
    channels = by_home(parts, options)
    del parts
    # A temperature that is no home's own, as in a file that holds nothing else, is that of all.
    common = [channel for channel in temperatures if channel.home not in channels]
    if options.homes == "columns":  # There, --appliance has chosen among the homes.
        options = replace(options, appliances=())
    meters = for_each(channels, join, notes)
    grid = choose_grid(list(meters.values()), options, notes)
    made = for_each(meters, lambda own: _dataset(list(map(grid.fill, own)), grid, options), notes)
    homes = {name: x for name, x in made.items() if x.appliances or (x.mains and not options.appliances)}
    if not homes:
        raise notes.nothing_read()
    if len(homes) < len(made):
        notes.add("the data", f"left out {counted(len(made) - len(homes), 'home')} with nothing to learn")
    given = _given_weather(homes, grid, options)
    shared = given or _logged_weather(common)
    own = {name: given or _logged_weather([x for x in temperatures if x.home == name]) for name in homes}
    files += [Path(options.weather)] if isinstance(options.weather, str | os.PathLike) else []
    lines = notes.lines(summary=len(homes) > 1)
    return {
        name: replace(home, notes=lines, files=files, columns=notes.columns, weather=own[name] or shared)
        for name, home in homes.items()
    }


def _check(parts: Parts, options: ReadOptions, notes: Notes) -> None:
    """That the data has what the options name, and timestamps in all of its files or in none."""
    for column in [x.rpartition("=")[0] for x in options.columns] + [x.split("=")[0] for x in options.where]:
        if not any(matches(column, name) for name in notes.names):
            raise stop(f"no column is called {column!r}; the data has {listed(notes.names)}")
    meters = [channel for part in parts for channel in part if channel.quantity != "temperature"]
    if len(where := {x.timed: x.source.where for x in reversed(meters) if len(x.values)}) > 1:
        raise stop(f"{where[False]} has no timestamps, but {where[True]} has; read them apart")
    known = {same_name(name) for name in [*notes.names, *(x.whole or x.name for x in meters)]}
    for name in (name for name in options.appliances if notes.names and same_name(name) not in known):
        raise stop(f"no appliance is called {name!r}; the data has {listed(notes.names)}")


def _dataset(meters: list[Channel], grid: Grid, options: ReadOptions) -> Dataset:
    """A home's appliances and its consumption, such that the first fit into the second."""
    meters = with_phases_added([meter for meter in meters if meter.role != "ignore"])
    mains = find_mains(meters)
    check_roles(meters, mains, grid)
    if mains and not (mains := consumption(mains, meters)):
        return Dataset({})
    mains = mains if mains and len(mains.watts) else None
    for meter in (meter for meter in meters if meter.role in ("generation", "export") and not mains):
        meter.take_for("ignore", f"it is {meter.role}, and there is no mains")
    plugs = [meter for meter in meters if meter.role == "appliance" and options.wants(meter.name)]
    if plugs and not plugs[0].generated:
        if grid.origin_ms is not None:
            fill_in_off([*plugs, mains] if mains else plugs, grid.period_ms / 1000, options.max_gap is None)
        plugs, mains = balanced(plugs, mains, grid.period_ms / 1000)
    appliances = {plug.name: grid.recording(plug) for plug in plugs}
    return Dataset(appliances, grid.recording(replace(mains, name=MAINS)) if mains else None)


def _given_weather(homes: dict[str, Dataset], grid: Grid, options: ReadOptions) -> Weather | None:
    """That of --weather, which goes before any in the data."""
    if options.weather is None:
        return None
    if grid.origin_ms is None:
        raise CagError("the data has no timestamps to match the weather's; add them, or leave out --weather")
    recordings = [x for home in homes.values() for x in (home.mains, *home.appliances.values()) if x]
    steps = np.array([(x.stretches[0].start, x.stretches[-1].stop) for x in recordings])
    starts_s, ends_s = (grid.origin_ms + steps.T * grid.period_ms) / 1000
    weather = read_weather(options.weather, grid.tz).laid_over(starts_s.min(), ends_s.max())
    if not ((starts_s <= weather.times_s[-1]) & (weather.times_s[0] < ends_s)).any():
        first, last = weather.times_s[[0, -1]].astype("datetime64[s]").astype("datetime64[D]")
        raise CagError(f"the weather runs from {first} to {last}; give --weather for the data's own days")
    return weather


def _logged_weather(channels: list[Channel]) -> Weather | None:
    """From the best of a home's columns of temperature, in however many files."""
    if not channels:
        return None
    best = max(channels, key=lambda channel: (bool(channel.told.role), says_outdoors(channel.name)))
    own = [channel for channel in channels if channel.name == best.name]
    for channel in channels:
        channel.take_for("temperature" if channel.name == best.name else "ignore")
    times_s = np.concatenate([channel.times_ms for channel in own]) / 1000
    try:
        return read_weather((times_s, np.concatenate([channel.values for channel in own])), "UTC")
    except CagError as error:
        raise best.doubt(f"as {error}") from None
