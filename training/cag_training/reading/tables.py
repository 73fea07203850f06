"""From a table, wide or long, to one channel per column of power or energy."""

import re
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa

from cag_runtime.errors import CagError
from cag_training.reading.channel import Channel
from cag_training.reading.columns import read_column
from cag_training.reading.doubts import switches
from cag_training.reading.headers import WATT, Header, parse_header, same_name
from cag_training.reading.long_tables import (
    KIND_WORDS,
    Keys,
    header_for,
    holds_words,
    is_home,
    is_unit,
    meters_of,
    pop_homes,
    pop_keys,
)
from cag_training.reading.notes import Notes, option
from cag_training.reading.numbers import TEXT, decimal_mark
from cag_training.reading.options import ReadOptions
from cag_training.reading.roles import names_a_load, role_of
from cag_training.reading.temperatures import names_temperature, read_temperature
from cag_training.reading.timestamps import in_utc, pop_times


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
    for column in frame.columns:
        if notes.meaning(options, column).role == "ignore":
            notes.leave_out(where, column, "--column says so")
            del frame[column]
    _fold_in_units(frame)
    columns = list(frame.columns)
    times = pop_times(frame, where, options, notes)
    notes.set_aside([column for column in columns if column not in frame], "time")
    columns = list(frame.columns)
    homes, home_names = pop_homes(frame, next(filter(options.splits_by, columns), None))
    keys = pop_keys(frame, times, homes)
    notes.set_aside([column for column in columns if column not in frame], "labels")
    if frame.empty:
        notes.add(where, "has no column beside its times")
    texts = (frame[column] for column in frame if frame[column].dtype == TEXT)
    options = replace(options, decimal=options.decimal or decimal_mark(texts, where, table.commas))
    mark = options.decimal or "."
    temperatures = _pop_temperatures(frame, bool(keys), options, notes)
    headers = _chosen(table, bool(keys), options, notes)
    if not options.homes or options.homes == "files":
        _check_one_home(keys, headers, where)
    meters = meters_of(keys, homes)
    labels = len({label for _, label in meters})
    channels: dict[int, list[Channel]] = {}
    for (home, label), rows in meters.items():
        when, own = times and in_utc(times[rows], options.tz, where, notes), channels.setdefault(home, [])
        for column, cells in temperatures.items():
            own += read_temperature(
                cells.iloc[rows], notes.meaning(options, column), when, where, mark, notes
            )
        for column, header in headers.items():
            cells = frame.pop(column) if len(meters) == 1 else frame[column].iloc[rows]
            if label:
                cells = cells.rename(label if len(headers) == 1 else f"{label} {column}")
                header = header_for(label, header, labels, len(headers))
            name = header.name or table.name
            told = notes.meaning(options, column, label, *([] if header.other else [name]))
            if told.role == "temperature" or (not told and names_temperature(label, bare=False)):
                own += read_temperature(cells, told, when, where, mark, notes)
            elif told.role == "ignore" or (header.other and not told):
                notes.leave_out(where, str(cells.name), "--column says so" if told else _not_power(label))
            elif channel := read_column(cells, replace(header, name=name), told, when, where, options, notes):
                alone = not header.name or len(headers) * labels == 1
                own.append(replace(channel, role=told.role or role_of(name, alone)))
                if not header.name and name != column:
                    notes.add(where, f"{column!r} names no appliance, so it is called {name}")
        pa.default_memory_pool().release_unused()  # Or the text's memory is kept to the end.
    return [
        replace(c, home=home_names[home])
        for home, own in channels.items()
        for c in _without_extras(own, notes)
    ]


def read_meter(table: Table, options: ReadOptions, notes: Notes) -> list[Channel]:
    """A table known to hold the time and then the watts of the one meter that it is named for."""
    frame, where, name = table.frame.iloc[:, :2], table.where, table.name
    times = pop_times(frame, where, options, notes)
    if times is None or frame.empty:
        notes.add(where, "holds no rows of time and power")
        return []
    told, times = notes.meaning(options, name), in_utc(times, options.tz, where, notes)
    if told.role == "ignore":
        notes.leave_out(where, name, "--column says so")
        return []
    header = Header(name, WATT, "power", other=False)
    channel = read_column(frame.iloc[:, 0].rename(name), header, told, times, where, options, notes)
    return [replace(channel, role=told.role or role_of(name, alone=True))] if channel else []


def _not_power(column: str) -> str:
    if "temp" in column.lower():
        return f"it may not be the temperature outdoors; if it is, give {option(column, 'temperature')}"
    return f"its name does not say power; if it is, give {option(column, 'W')}"


def _fold_in_units(frame: pd.DataFrame) -> None:
    """Where several columns hold units, each has that of the column before it."""
    units = [at for at, column in enumerate(frame.columns) if at and is_unit(column)]
    if len(units) > 1:
        pairs = {frame.columns[at - 1]: frame.columns[at] for at in units}
        symbols = {column: frame.pop(unit).dropna().astype(str).unique() for column, unit in pairs.items()}
        if mixed := [column for column in symbols if len(symbols[column]) > 1]:
            raise CagError(f"the column {mixed[0]!r} changes its unit from row to row; write it in one")
        frame.columns = [f"{c} ({symbols[c][0]})" if len(symbols.get(c, ())) else c for c in frame.columns]


def _pop_temperatures(frame: pd.DataFrame, long: bool, options: ReadOptions, notes: Notes) -> Keys:
    """Take out the columns of outdoor temperature. Beside a plain "Power", a plain one is the plug's own."""
    bare = not long and not any(
        not (h := parse_header(c)).name and h.quantity == "power" for c in frame.columns
    )
    found = {}
    for column in frame.columns:
        told = notes.meaning(options, column)
        if told.role == "temperature" or (not told and names_temperature(column, bare)):
            found[column] = frame.pop(column)
    return found


def _chosen(table: Table, long: bool, options: ReadOptions, notes: Notes) -> dict[str, Header]:
    """The columns that may hold power or energy, by their headers."""
    headers = {column: parse_header(column) for column in table.frame.columns}
    # Beside a plain "Power", or the "value" of a long table, the other columns tell of the same plug.
    plain = {header.quantity for header in headers.values() if not header.name and not header.other}
    chosen = {}
    for column, header in headers.items():
        aside = "power" in plain or (long and None in plain and bool(header.name))
        its_own = names_a_load(header.name) or role_of(header.name) != "appliance"
        aside &= header.quantity != "power" and (same_name(header.name) == "total" or not its_own)
        if (header.other or aside) and not notes.meaning(options, column):
            words = holds_words(table.frame[column])
            notes.leave_out(table.where, column, "it holds no numbers" if words else _not_power(column))
        else:
            chosen[column] = replace(header, other=False)
    # A letter in brackets after the unit is a phase, as in Shelly's "Active energy Wh (A)".
    phases = {c: found[1] for c in chosen if not chosen[c].name and (found := re.search(r"\(([ABC])\)$", c))}
    if len(set(phases.values())) > 1:
        chosen |= {c: replace(chosen[c], name=f"Phase {letter}") for c, letter in phases.items()}
    return chosen


def _check_one_home(keys: Keys, headers: dict[str, Header], where: str) -> None:
    """Rows that each hold a mains, or several appliances, belong to whole homes."""
    named = [header.name for header in headers.values() if header.name]
    whole = len(named) > 1 or any(role_of(name) == "mains" for name in named)
    for key, cells in keys.items():
        owns = not is_unit(key) and same_name(key).strip("_") not in KIND_WORDS
        if owns and (whole or is_home(key)) and (count := cells.nunique()) > 1:
            raise CagError(f"{where}: its column {key!r} tells {count} homes apart; give --homes {key!r}")


def _without_extras(channels: list[Channel], notes: Notes) -> list[Channel]:
    """Without the energy of what has its power there too, and bare numbers among columns that name units."""

    def whose(channel: Channel) -> str:
        return channel.name if channel.role in ("appliance", "mains") else channel.role

    powered = {whose(channel) for channel in channels if channel.quantity == "power"}
    with_units = sum(bool(c.unit and not c.told.unit and c.role != "temperature") for c in channels) > 1
    kept = []
    for channel in channels:
        bare = with_units and not (channel.unit or channel.told) and channel.role == "appliance"
        if channel.quantity == "energy" and whose(channel) in powered:
            notes.leave_out(channel.where, channel.column, "its power is there too")
        elif bare and not (names_a_load(channel.name) or switches(channel.values)):
            remedy = option(channel.name, "W")
            notes.leave_out(
                channel.where, channel.column, f"it alone has no unit; if it is power, give {remedy}"
            )
        else:
            kept.append(channel)
    return kept
