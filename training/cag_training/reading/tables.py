"""From a table, wide or long, to one channel per column of power or energy."""

from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa

from cag_training.reading.channel import Channel, mains_name
from cag_training.reading.columns import read_column
from cag_training.reading.headers import (
    WATT,
    Header,
    parse_header,
    same_name,
)
from cag_training.reading.long_tables import header_for, meters_of, pop_keys
from cag_training.reading.notes import Notes
from cag_training.reading.numbers import TEXT, decimal_mark
from cag_training.reading.options import ReadOptions
from cag_training.reading.timestamps import in_utc, pop_times

_NOT_POWER = "whose name does not say power drawn; if it is, name it with --appliance"


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # Distinct text headers; indexed by row number. Reading uses it up, to save memory.
    where: str
    name: str  # For a column whose header names no appliance.
    commas: bool = True  # False if the separator leaves room for 1.234 to mean 1234.


def read_table(table: Table, options: ReadOptions, notes: Notes) -> list[Channel]:
    frame, where = table.frame, table.where
    if frame.empty:
        notes.add(where, "holds no rows of data")
        return []
    times = pop_times(frame, where, options, notes)
    keys = pop_keys(frame, times)
    if frame.empty:
        notes.add(where, "has no column beside its times")
    texts = (frame[column] for column in frame if frame[column].dtype == TEXT)
    options = replace(options, decimal=options.decimal or decimal_mark(texts, where, table.commas))
    headers = _chosen(table, bool(keys), options, notes)
    meters = meters_of(keys) if keys else {"": slice(None)}
    channels = []
    for label, rows in meters.items():
        when = times and in_utc(times[rows], options.tz, where, notes)
        for column, header in headers.items():
            cells = frame[column].iloc[rows] if keys else frame.pop(column)
            if label:
                cells = cells.rename(label if len(headers) == 1 else f"{label} {column}")
                header = header_for(label, header, len(meters), len(headers))
                if header.other and not options.names(header.name):
                    notes.add(where, f"left out {label!r}, {_NOT_POWER}")
                    continue
            named = replace(header, name=header.name or table.name)
            if channel := read_column(cells, named, when, where, options, notes):
                channels.append(channel)
                if not header.name and channel.name != column:
                    notes.add(where, f"{column!r} names no appliance, so it is called {channel.name}")
        pa.default_memory_pool().release_unused()  # Or the text's memory is kept to the end.
    return _without_doubled_energy(channels, notes)


def read_meter(table: Table, options: ReadOptions, notes: Notes, mains: bool = False) -> list[Channel]:
    """A table known to hold the time and then the watts of the one meter that it is named for."""
    frame, where = table.frame.iloc[:, :2], table.where
    times = pop_times(frame, where, options, notes)
    if times is None or frame.empty:
        notes.add(where, "holds no rows of time and power")
        return []
    cells, header = frame.iloc[:, 0].rename(table.name), Header(table.name, WATT, "power", other=False)
    channel = read_column(cells, header, in_utc(times, options.tz, where, notes), where, options, notes)
    return [replace(channel, mains=mains)] if channel else []


def _chosen(table: Table, long: bool, options: ReadOptions, notes: Notes) -> dict[str, Header]:
    """The columns that may hold power or energy, by their headers."""
    headers = {column: parse_header(column) for column in table.frame.columns}
    # Beside a plain "Power", or the "value" of a long table, the other columns tell of the same plug.
    plain = {header.quantity for header in headers.values() if not header.name and not header.other}
    chosen = {}
    for column, header in headers.items():
        aside = "power" in plain or (long and None in plain and bool(header.name))
        aside &= header.quantity != "power" and (same_name(column) == "total" or not mains_name(column))
        if (header.other or aside) and not options.names(header.name):
            notes.add(table.where, f"left out {column.strip()!r}, {_NOT_POWER}")
        else:
            chosen[column] = header
    return chosen


def _without_doubled_energy(channels: list[Channel], notes: Notes) -> list[Channel]:
    """A plug that logs both power and energy is one appliance."""
    powered = {channel.name for channel in channels if channel.quantity == "power"}
    kept = []
    for channel in channels:
        if channel.quantity == "energy" and channel.name in powered:
            notes.add(channel.where, f"left out the energy of {channel.name}, whose power is there too")
        else:
            kept.append(channel)
    return kept
