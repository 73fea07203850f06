"""Tables that are already in columns: DataFrames and Parquet files."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cag_training.reading.channel import Channel
from cag_training.reading.dates import is_clock
from cag_training.reading.headers import name_from_path
from cag_training.reading.notes import Notes, counted, opening
from cag_training.reading.numbers import TEXT
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources import home_assistant, profiles
from cag_training.reading.sources.layout import distinct
from cag_training.reading.tables import Table, read_table


def read_parquet(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    with opening(path, "Parquet"):
        frame = pd.read_parquet(path)
    return read_frame(frame, str(path), name_from_path(path), options, notes)


def read_frame(
    frame: pd.DataFrame, where: str, name: str, options: ReadOptions, notes: Notes
) -> list[Channel]:
    """Leaves `frame` as it was. Its index counts as a column, unless it only numbers the rows."""
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    index = frame.index
    numbered = index.name is None and index.dtype.kind in "iu" and not (index > 10**8).any()
    levels = [] if numbered else range(index.nlevels)
    columns = [(index.names[at] or "index", index.get_level_values(at).array) for at in levels]
    columns += [(header, cells.array) for header, cells in frame.items()]
    headers = [" ".join(map(str, each)) if isinstance(each, tuple) else str(each) for each, _ in columns]
    frame = pd.DataFrame(
        dict(zip(distinct(headers), (cells for _, cells in columns), strict=True)), copy=False
    )
    frame.index += 1
    return read_any_table(Table(typed(frame), where, name), options, notes)


def typed(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with columns of numbers, of moments or of text, and none of mixed objects."""
    frame = frame.infer_objects()
    return frame.astype({column: TEXT for column in frame if frame[column].dtype.kind in "OSU"})


def read_any_table(table: Table, options: ReadOptions, notes: Notes) -> list[Channel]:
    """Some programs' exports are known by their columns, in whatever format they were saved."""
    if home_assistant.is_history(table):
        return home_assistant.read_history(table, options, notes)
    if home_assistant.is_dashboard(table):
        return home_assistant.read_dashboard(table, options, notes)
    if profiles.is_profile_table(table):
        return profiles.read_profile_table(table, options, notes)
    if profiles.is_event_table(table):
        notes.add(table.where, "left out, as a list of uses and not a recording")
        return []
    frame = table.frame
    # REFIT marks the rows in which its plugs exceed its mains.
    if {"Aggregate", "Issues"} <= set(frame) and (marked := frame["Issues"].isin([1, "1"])).any():
        notes.add(table.where, f"left out {counted(marked.sum(), 'row')} marked under Issues")
        frame = frame[~marked]
    is_sense = {"Device ID", "Avg Wattage"} <= set(frame)  # It writes no row for a device that is off.
    channels = read_table(replace(table, frame=_with_a_row_per_step(frame)), options, notes)
    return [replace(channel, silence="off") for channel in channels] if is_sense else channels


def _with_a_row_per_step(frame: pd.DataFrame) -> pd.DataFrame:
    """Utilities often write a row per day, with a column for each time of day."""
    clocks = [column for column in frame.columns if is_clock(column)]
    if len(clocks) < 12:
        return frame
    if clocks[-1].startswith(("0:00", "00:00", "24:00")):  # Each header is its interval's end.
        frame = frame.rename(columns=dict(zip(clocks, ["00:00", *clocks[:-1]], strict=True)))
    others = [column for column in frame.columns if not is_clock(column)]
    rows = frame.melt(others, var_name="time of day", value_name="reading ", ignore_index=False)
    return typed(rows.sort_index(kind="stable").reset_index(drop=True))
