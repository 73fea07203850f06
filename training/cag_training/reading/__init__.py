"""From the files that users have to a `Dataset`.

sources/   open a file, and find its tables
tables     make a channel of each column, with the help of headers, numbers, dates and timestamps
joining    gather each appliance's channels from all the files
cadence    tell how often each meter reports
power      turn readings into spans of steady watts
grid       average the spans over uniform steps
"""

import os
from collections.abc import Sequence

import pandas as pd

from cag_runtime.errors import CagError
from cag_training.reading import sources
from cag_training.reading.grid import to_dataset
from cag_training.reading.joining import join
from cag_training.reading.notes import Notes
from cag_training.reading.options import ReadOptions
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
        parts = [sources.read_file(file, options, notes) for file in files]
    if not any(parts):
        raise CagError("found no power to read. " + " ".join(notes.lines()[:4]))
    return to_dataset(join(parts, options, notes), sources.with_labels(files), options, notes)
