"""Tables in columns. Some programs' exports are known by their headers, in whatever format they come."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime.stamps import is_clock
from cag_runtime.writers import events
from cag_training.reading.channel import Channel
from cag_training.reading.inputs import Input
from cag_training.reading.notes import counted, opening
from cag_training.reading.numbers import TEXT
from cag_training.reading.sources import home_assistant, profiles
from cag_training.reading.sources.layout import distinct
from cag_training.reading.tables import read_table


def read_parquet(path: Path, source: Input) -> list[Channel]:
    with opening(path, "Parquet"):
        frame = pd.read_parquet(path)
    return read_frame(frame, source)


def read_frame(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """Leaves `frame` as it was. Its index counts as a column, unless it only numbers the rows."""
    index = frame.index.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame.index
    numbered = index.name is None and index.dtype.kind in "iu" and not (np.asarray(index) > 10**8).any()
    levels = [] if numbered else range(index.nlevels)
    columns = [(index.names[at] or "index", index.get_level_values(at).array) for at in levels]
    columns += [(header, cells.array) for header, cells in frame.items()]
    headers = distinct([" ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x, _ in columns])
    frame = pd.DataFrame(dict(zip(headers, (cells for _, cells in columns), strict=True)), copy=False)
    frame.index += 1
    return read_any_table(_typed(frame), source)


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with columns of numbers, of moments or of text, and none of mixed objects."""
    frame = frame.infer_objects()
    return frame.astype({column: TEXT for column in frame if frame[column].dtype.kind in "OSU"})


def read_any_table(frame: pd.DataFrame, source: Input) -> list[Channel]:
    headers = set(frame)
    if home_assistant.is_history(frame):
        return home_assistant.read_history(frame, source)
    if home_assistant.DASHBOARD in headers:
        return home_assistant.read_dashboard(frame, source)
    if profiles.is_profile_table(frame):
        return profiles.read_profile_table(frame, source)
    if headers >= set(events.HEADER):
        source.note("left out, as a list of uses and not a recording")
        return []
    if {"Device ID", "Avg Wattage"} <= headers:  # Sense writes no row for a device that is off.
        return [replace(channel, silence="off") for channel in read_table(frame, source)]
    if {"Aggregate", "Issues"} <= headers and (marked := frame["Issues"].isin([1, "1"])).any():  # REFIT.
        source.note(f"left out {counted(marked.sum(), 'row')} marked under Issues")
        frame = frame[~marked]
    if {"_time", "_value"} <= headers:  # InfluxDB. These tell of the query, and not of the readings.
        frame = frame.drop(columns=["result", "table", "_start", "_stop"], errors="ignore")
    return read_table(_with_a_row_per_step(frame), source)


def _with_a_row_per_step(frame: pd.DataFrame) -> pd.DataFrame:
    """Utilities often write a row per day, with a column for each time of day, range of times or hour."""
    starts = {x: start for x in frame.columns if is_clock(start := re.split(r" ?- ?| to ", x)[0])}
    hours = [column for column in frame.columns if re.fullmatch(r"(?i)(he?|hour|hora) ?\d\d?", column)]
    starts = starts or {column: f"{at}:00" for at, column in enumerate(hours) if len(hours) == 24}
    if len(clocks := list(starts.values())) < 12:
        return frame
    if clocks[-1].startswith(("0:00", "00:00", "24:00")):  # Each header is its interval's end.
        clocks = ["00:00", *clocks[:-1]]
    others = [column for column in frame.columns if column not in starts]
    frame = frame.rename(columns=dict(zip(starts, distinct(clocks), strict=True)))
    rows = frame.melt(others, var_name="time of day", value_name="reading ", ignore_index=False)
    return _typed(rows.sort_index(kind="stable").reset_index(drop=True))
