"""From a table, wide or long, to one channel per meter."""

from dataclasses import replace

import pandas as pd
import pyarrow as pa

from cag_runtime.homes.weather_files import NO_READING, is_plain_temperature, says_outdoors
from cag_runtime.names import same_name
from cag_training.reading.channel import Channel, summed
from cag_training.reading.columns import read_column, read_temperature
from cag_training.reading.headers import Header, parse_header
from cag_training.reading.inputs import Input
from cag_training.reading.labels import chosen_rows, is_unit, pop_series
from cag_training.reading.notes import one_line
from cag_training.reading.numbers import Cells, holds_words, with_decimal_mark
from cag_training.reading.roles import names_a_load, phase_of, role_of, without_phase
from cag_training.reading.sessions import from_sessions
from cag_training.reading.time_columns import pop_times
from cag_training.reading.times import Stamps, in_utc
from cag_training.reading.units import without_other_numbers
from cag_training.recording import Column

_NOT_POWER = "its name does not say power"


def read_table(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """`frame` has distinct text headers, and is indexed by row number. It is used up, to save memory."""
    frame = _with_units_in_headers(chosen_rows(frame, source))
    for column in [column for column in frame.columns if source.meaning(column).role == "ignore"]:
        source.leave_out(column, "--column says so")
        del frame[column]
    if frame.empty:
        source.note("holds no rows of data")
        return []
    columns = frame.columns
    times = pop_times(frame, source)
    source.notes.columns |= {one_line(column): Column("time") for column in columns if column not in frame}
    columns = frame.columns
    series = pop_series(frame, times.stamps.ms if times else None, source)
    source.notes.columns |= {one_line(column): Column("labels") for column in columns if column not in frame}
    source = with_decimal_mark(frame, source)
    labels = {label for _, label in series}
    stays_ms = times.sessions_ms if times else None
    headers = _value_columns(frame, any(labels), stays_ms is not None, source)
    homes: dict[str, list[Channel]] = {}
    for (home, label), rows in series.items():
        when = in_utc(times.stamps[rows], source) if times else None
        found = []
        for column, header in headers.items():
            cells = frame.pop(column) if len(series) == 1 else frame[column].iloc[rows]
            header = _header_for(label, header, len(labels), len(headers))
            cells = cells if stays_ms is None else cells.astype(object).fillna("-")  # Keeps the rows aligned.
            if channel := _read_series(cells, label, header, len(headers) * len(labels) == 1, when, source):
                found.append(replace(channel, home=home, stamps_end=bool(times and times.stamps_end)))
        if found and when and stays_ms is not None:
            found = [from_sessions(found, stays_ms[rows][when.valid], source)]
        homes.setdefault(home, []).extend(found)
        pa.default_memory_pool().release_unused()  # Or the text's memory is kept to the end.
    return [x for own in homes.values() for x in _with_phases_summed(without_other_numbers(own), source)]


def _with_units_in_headers(frame: pd.DataFrame) -> pd.DataFrame:
    """Where several columns hold units, each has that of the column before it."""
    pairs = {frame.columns[at - 1]: unit for at, unit in enumerate(frame.columns) if at and is_unit(unit)}
    for column, unit in pairs.items() if len(pairs) > 1 else ():
        units = frame.pop(unit).astype(str).str.strip()
        units = units.where(~units.str.lower().isin(NO_READING))
        if units.nunique() > 1:
            frame[column] = frame[column].astype(str) + " " + units
        if units.count():
            frame = frame.rename(columns={column: f"{column} ({units.dropna().iloc[0]})"})
    return frame


def _value_columns(frame: pd.DataFrame, long: bool, sessions: bool, source: Input) -> dict[str, Header]:
    """The columns that may hold power, energy or the temperature outdoors, by their headers."""
    headers = {column: parse_header(column, frame.columns) for column in frame.columns}
    # Beside a plain "Power", or the "value" of a long table, the other columns tell of the same plug.
    plain = {header.quantity for header in headers.values() if not header.name and not header.other}
    chosen, of_a_plug = {}, long or "power" in plain
    for column, header in headers.items():
        aside = not sessions and ("power" in plain or (long and None in plain and bool(header.name)))
        its_own = names_a_load(header.name) or role_of(header.name) != "appliance"
        aside &= header.quantity != "power" and (same_name(header.name) == "total" or not its_own)
        bare = not of_a_plug and "temp" in column.lower()
        outdoors = says_outdoors(column) or (bare and is_plain_temperature(column))
        if (told := source.meaning(column)).is_temperature or (outdoors and not told):
            chosen[column] = Header(column, None, "temperature", other=False)
        elif told or not (header.other or aside):
            chosen[column] = replace(header, other=False)
        elif holds_words(frame[column]):
            source.leave_out(column, "it holds no numbers")
        else:
            source.leave_out(column, _NOT_POWER, "temperature" if "temp" in column.lower() else "W")
    return chosen


def _header_for(label: str, column: Header, labels: int, columns: int) -> Header:
    """The header that one series' part of a column would have in a wide table."""
    if not label or column.quantity == "temperature":
        return column
    meter = parse_header(label)
    if not column.name or (columns == 1 and (labels > 1 or role_of(meter.name) != "appliance")):
        name = meter.name or column.name
    else:
        name = f"{meter.name} {column.name}".strip() if labels > 1 else column.name
    quantity = "temperature" if says_outdoors(label) else meter.quantity or column.quantity
    return Header(name, meter.unit or column.unit, quantity, meter.other and not column.quantity)


def _read_series(
    cells: Cells, label: str, header: Header, alone: bool, times: Stamps | None, source: Input
) -> Channel | None:
    """One label's rows of one column. `alone` says that the table holds no other."""
    column, name = str(cells.name), header.name or source.name
    told = source.meaning(column, label, *([] if header.other else [name]))
    cells = cells.rename(f"{label} {column}" if label and parse_header(column).name else label or column)
    if told.is_temperature or (header.quantity == "temperature" and not told):
        return read_temperature(cells, told, times, source)
    if told.role == "ignore" or (header.other and not told):
        source.leave_out(label or column, *(["--column says so"] if told else [_NOT_POWER, "W"]))
    elif channel := read_column(cells, replace(header, name=name), told, times, source):
        if not header.name and name != column:
            source.note(f"{column!r} names no appliance, so it is called {name}")
        return replace(channel, role=told.role or role_of(name, alone or not header.name))
    return None


def _with_phases_summed(channels: list[Channel], source: Input) -> list[Channel]:
    """One appliance for "Oven L1" and "Oven L2", unless the table has their total too."""
    groups: dict[object, list[Channel]] = {}
    for at, channel in enumerate(channels):
        whole = parse_header(without_phase(channel.name)).name
        is_phase = phase_of(channel.name) and channel.role == "appliance" and not channel.told.role
        groups.setdefault((whole or source.name, channel.quantity) if is_phase else at, []).append(channel)
    kept = []
    for key, phases in groups.items():
        if not isinstance(key, tuple) or len({phase_of(x.name) for x in phases}) < max(2, len(phases)):
            kept += phases
            continue
        has_total = same_name(key[0]) in [same_name(channel.name) for channel in channels]
        for phase in phases:
            phase.report("ignore" if has_total else "appliance", f"it is a phase of {key[0]}")
        kept += [] if has_total else [replace(summed(phases), name=key[0], column="")]
    return kept
