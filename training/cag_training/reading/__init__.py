"""From the files that users have to a `Dataset`.

sources/   open a file, and find its tables
tables     make a channel of each column, with the help of headers, roles, numbers, dates and timestamps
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

import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.progress import progress
from cag_training.reading import sources, totals
from cag_training.reading.channel import MAINS, Meter
from cag_training.reading.doubts import vet
from cag_training.reading.grid import Grid, put_on_grid
from cag_training.reading.joining import check_choice, join
from cag_training.reading.mains import consumption, without_unneeded
from cag_training.reading.notes import Notes
from cag_training.reading.options import ReadOptions
from cag_training.reading.silence import fill_in_off
from cag_training.reading.sources.frames import read_frame
from cag_training.recording import Dataset

__all__ = ["Data", "ReadOptions", "read"]

Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame


def read(data: Data, options: ReadOptions = ReadOptions()) -> Dataset:  # noqa: B008 (it is frozen)
    """Read files, folders or a DataFrame. The result's notes say what was converted and left out."""
    notes = Notes()
    if isinstance(data, pd.DataFrame | pd.Series):
        files, parts = [], [read_frame(pd.DataFrame(data), "the DataFrame", "power", options, notes)]
    else:
        files = sources.find([data] if isinstance(data, str | os.PathLike) else data, options, notes)
        parts = []
        with progress("Reading files", sum(file.stat().st_size for file in files)) as advance:
            for file in files:
                parts.append(sources.read_file(file, options, notes))
                advance(file.stat().st_size)
    notes.check_columns(options)
    if not any(parts):
        raise CagError("found no power to read. " + " ".join(notes.lines()[:4]))
    check_choice([channel for part in parts for channel in part], options)
    meters = without_unneeded(vet(join(parts, options, notes), notes), notes)
    del parts
    grid = put_on_grid(meters, options, notes)
    plugs, mains = _balanced([meter for meter in meters if len(meter.watts)], grid, options, notes)
    if not (plugs or mains) or (options.appliances and not plugs):
        raise CagError("found too little to read. " + " ".join(notes.lines()[-4:]))
    appliances = {plug.name: grid.recording(plug.name, plug.watts, notes) for plug in plugs}
    whole = grid.recording(MAINS, mains.watts, notes) if mains else None
    return Dataset(appliances, whole, notes.lines(), sources.with_labels(files), notes.columns)


def _balanced(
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
