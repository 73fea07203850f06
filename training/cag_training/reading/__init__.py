"""From the files that users have to a `Dataset` for each home.

sources/   open a file, and find its tables
tables     make a channel of each column, with the help of headers, roles, numbers, dates and timestamps
homes      sort the channels by home; temperatures makes the weather of those that hold it
joining    gather each meter's channels from all the files
doubts     ask whether its numbers behave like the watts of a load
cadence    tell how often it reports
power      turn its readings into spans of steady watts, without the false ones that faults finds
grid       average the spans over uniform steps
silence    fill in the plugs that say nothing while they are off
mains      work out what the home consumed
totals     check the meters against each other, so that no watt counts twice
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.homes.weather import Weather, read_weather
from cag_runtime.progress import progress
from cag_training.reading import sources
from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.doubts import vet
from cag_training.reading.grid import Grid, Logs, choose_grid, logs_of
from cag_training.reading.homes import ONE_HOME, Parts, balanced, by_home, for_each
from cag_training.reading.joining import check_choice, join
from cag_training.reading.mains import without_unneeded
from cag_training.reading.notes import Notes, counted
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources.frames import read_frame
from cag_training.reading.temperatures import weather_of
from cag_training.recording import Dataset

__all__ = ["Data", "ReadOptions", "only_home", "read", "read_all"]

Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame


def read(data: Data, options: ReadOptions = ReadOptions()) -> Dataset:  # noqa: B008 (it is frozen)
    """Read the one home in files, folders or a DataFrame."""
    return only_home(read_all(data, options))


def only_home(homes: dict[str, Dataset]) -> Dataset:
    if len(homes) > 1:
        raise CagError(f"the data holds {len(homes)} homes, where one is needed; give the data of one")
    return next(iter(homes.values()))


def read_all(data: Data, options: ReadOptions) -> dict[str, Dataset]:
    """Each home by its name, all on one grid. They share the notes on what was converted and left out."""
    notes = Notes()
    files, parts = _channels(data, options, notes)
    temperatures: dict[str, list[Channel]] = {}
    for channel in (channel for part in parts for channel in part if channel.role == "temperature"):
        temperatures.setdefault(channel.home, []).append(channel)
    channels = by_home(parts, options, notes)
    del parts
    if not channels:
        raise CagError("found no power to read. " + " ".join(notes.lines()[:4]))
    # A temperature that is no home's own, as in a file that holds nothing else, is that of all.
    shared = [channel for home, own in temperatures.items() if home not in channels for channel in own]
    if options.homes == "columns":  # There, --appliance has chosen among the homes.
        options = replace(options, appliances=())

    def to_logs(parts: Parts) -> Logs:
        return logs_of(without_unneeded(vet(join(parts, options, notes), notes), notes), notes)

    def to_dataset(logs: Logs) -> Dataset:
        plugs, mains = balanced(grid.fill(logs, options, notes), grid, options, notes)
        appliances = {plug.name: grid.recording(plug.name, plug.watts, notes) for plug in plugs}
        return Dataset(appliances, grid.recording(MAINS, mains.watts, notes) if mains else None)

    logs = for_each(channels, to_logs, notes)
    grid = choose_grid(list(logs.values()), options, notes)
    made = for_each(logs, to_dataset, notes)
    homes = {
        name: home
        for name, home in made.items()
        if home.appliances or (home.mains and not options.appliances)
    }
    if not homes:
        raise CagError("found too little to read. " + " ".join(notes.lines()[-4:]))
    if len(homes) < len(made):
        notes.add("the data", f"left out {counted(len(made) - len(homes), 'home')} with nothing to learn")
    common, given = weather_of(shared, notes), _given_weather(homes, grid, options)
    weather = {name: weather_of(temperatures.get(name, []), notes) or common for name in homes}
    files = sources.with_labels(files) + (
        [Path(options.weather)] if isinstance(options.weather, str | os.PathLike) else []
    )
    lines = notes.lines(summary=len(homes) > 1)
    return {
        name: replace(home, notes=lines, files=files, columns=notes.columns, weather=given or weather[name])
        for name, home in homes.items()
    }


def _channels(data: Data, options: ReadOptions, notes: Notes) -> tuple[list[Path], Parts]:
    """The files, and the channels of each."""
    if isinstance(data, pd.DataFrame | pd.Series):
        files, owners = [], [ONE_HOME]
        parts = [read_frame(pd.DataFrame(data), "the DataFrame", "power", options, notes)]
    else:
        found = sources.find([data] if isinstance(data, str | os.PathLike) else data, options, notes)
        files, owners, parts = list(found), list(found.values()), []
        with progress("Reading files", sum(file.stat().st_size for file in files)) as advance:
            for file in files:
                parts.append(sources.read_file(file, options, notes))
                advance(file.stat().st_size)
    notes.check_columns(options)
    if any(parts):
        check_choice([channel for part in parts for channel in part], options)
    if options.homes == "files":
        parts = [[replace(c, home=home) for c in part] for home, part in zip(owners, parts, strict=True)]
    return files, parts


def _given_weather(homes: dict[str, Dataset], grid: Grid, options: ReadOptions) -> Weather | None:
    """That of --weather, which goes before any in the data."""
    if options.weather is None:
        return None
    weather = read_weather(options.weather, grid.tz)
    if grid.origin_ms is None:
        raise CagError("the data has no timestamps to match the weather's; add them, or leave out --weather")
    recordings = [r for home in homes.values() for r in (home.mains, *home.appliances.values()) if r]
    origin_s = grid.origin_ms / 1000
    weather = weather.laid_over(
        origin_s, origin_s + max(r.stretches[-1].stop for r in recordings) * grid.period_s
    )
    first, last = (weather.times_s[[0, -1]] - origin_s) / grid.period_s
    if not any(r.stretches[0].start <= last and first < r.stretches[-1].stop for r in recordings):
        days = weather.times_s[[0, -1]].astype("datetime64[s]").astype("datetime64[D]")
        raise CagError(
            f"the weather runs from {days[0]} to {days[1]}; give --weather for the data's own days"
        )
    return weather
