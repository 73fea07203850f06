"""From a table, wide or long, to one channel per column of power or energy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cag_runtime.arrays import Floats
from cag_training.reading.channel import Channel, mains_name
from cag_training.reading.headers import (
    KIND_WORDS,
    NAME_WORDS,
    WATT,
    Header,
    parse_header,
    same_name,
    unit_of,
    words_of,
)
from cag_training.reading.notes import Notes, counted
from cag_training.reading.numbers import TEXT, decimal_mark, is_number, parse_numbers
from cag_training.reading.options import ReadOptions
from cag_training.reading.timestamps import UNIX_RANGE_S, Times, in_utc, pop_times

MOST_NAMES = 2000  # A column with more distinct values numbers the rows, and names no appliances.
_NOT_POWER = "whose name does not say power drawn; if it is, name it with --appliance"
_NO_READING = ("unavailable", "unknown", "nan", "n/a", "na", "null", "none", "-")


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
    keys = _pop_keys(frame, times)
    if frame.empty:
        notes.add(where, "has no column beside its times")
    texts = (frame[column] for column in frame if frame[column].dtype == TEXT)
    options = replace(options, decimal=options.decimal or decimal_mark(texts, where, table.commas))
    headers, channels = _chosen(table, bool(keys), options, notes), []
    meters = list(_meters(keys)) if keys else [("", slice(None))]
    for label, rows in meters:
        when = times and in_utc(times[rows], options.tz, where, notes)
        for column, header in headers.items():
            cells = frame[column].iloc[rows] if keys else frame.pop(column)
            if label:
                cells = cells.rename(label if len(headers) == 1 else f"{label} {column}")
                meter = parse_header(label)
                # One meter's label adds nothing to a column that names its appliance.
                meter = replace(meter, name="") if len(meters) == 1 and header.name else meter
                header = _combined(meter, header, by_label=len(headers) == 1)
            if label and header.other and not options.names(header.name):
                notes.add(where, f"left out {label!r}, {_NOT_POWER}")
            elif channel := _channel(cells, header, when, table, options, notes):
                channels.append(channel)
        pa.default_memory_pool().release_unused()  # Or the text's memory is kept to the end.
    # A plug that logs both power and energy is one appliance.
    powered = {channel.name for channel in channels if channel.quantity == "power"}
    for name in powered.intersection(channel.name for channel in channels if channel.quantity == "energy"):
        notes.add(where, f"left out the energy of {name}, whose power is there too")
    return [channel for channel in channels if channel.quantity == "power" or channel.name not in powered]


def read_meter(table: Table, options: ReadOptions, notes: Notes, mains: bool = False) -> list[Channel]:
    """A table known to hold the time and then the watts of the one meter that it is named for."""
    frame = table.frame.iloc[:, :2]
    times = pop_times(frame, table.where, options, notes)
    if times is None or frame.empty:
        notes.add(table.where, "holds no rows of time and power")
        return []
    times, header = (
        in_utc(times, options.tz, table.where, notes),
        Header(table.name, WATT, "power", other=False),
    )
    channel = _channel(frame.iloc[:, 0].rename(table.name), header, times, table, options, notes)
    return [replace(channel, mains=mains)] if channel else []


def _pop_keys(frame: pd.DataFrame, times: Times | None) -> dict[str, "pd.Series[str]"]:
    """Take out the columns that say whose reading each row of a long table is, of what, and in which unit."""
    texts = [column for column in frame.columns if _holds_words(frame[column])]
    names = [column for column in frame.columns if NAME_WORDS.issuperset(words_of(column))]
    kinds = [column for column in texts if KIND_WORDS.issuperset(words_of(column))]
    units = [column for column in texts if _is_unit(column)]
    # Numbers under "Plug" are its watts, unless they tell apart rows of one time or are called an id.
    names = [n for n in names if n in texts or words_of(n)[1:] == ["id"] or _tells_apart(frame[n], times)]
    names = names or [column for column in texts if _tells_apart(frame[column], times)][:1]
    keys = {}
    for column in dict.fromkeys(names + kinds + units):
        if frame.shape[1] > 1 and frame[column].nunique() <= min(MOST_NAMES, max(20, len(frame) / 2)):
            keys[column] = _spelled_alike(frame.pop(column), keep_case=column in units)
    return keys


def _is_unit(column: str) -> bool:
    return words_of(column)[:1] in (["unit"], ["units"])


def _tells_apart(cells: "pd.Series[Any]", times: Times | None) -> bool:
    if times is None:
        return False
    pairs = pd.DataFrame({"time": times.ms, "cell": pd.factorize(cells)[0]}).drop_duplicates()
    return len(pairs) > 1.25 * pairs["time"].nunique()


def _spelled_alike(cells: "pd.Series[Any]", keep_case: bool) -> "pd.Series[str]":
    """Each name in the spelling that it first has."""
    codes, found = pd.factorize(cells.astype(TEXT).fillna(""))
    kind = words_of(str(cells.name))[:1]  # A plug that has only a number is called "plug 7".
    names = [
        " ".join([*kind, name.removesuffix(".0")]) if name.removesuffix(".0").isdigit() else name
        for name in found
    ]
    first: dict[str, str] = {}
    usual = [first.setdefault(name if keep_case else same_name(name), name.strip()) for name in names]
    return pd.Series(usual, dtype=TEXT).iloc[codes].set_axis(cells.index)


def _holds_words(cells: "pd.Series[Any]") -> bool:
    sample = cells.iloc[:: max(1, len(cells) // 49)].dropna().astype(str).str.strip().str.lower()
    sample = sample[~sample.isin(_NO_READING)]
    return sum(map(is_number, sample)) < len(sample) / 2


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


def _meters(keys: dict[str, "pd.Series[str]"]) -> Iterator[tuple[str, Any]]:
    """Each meter of a long table: its keys, put together as a header such as "fridge (kW)", and its rows."""
    for key, rows in pd.DataFrame(keys).groupby(list(keys), sort=False).indices.items():
        labels = zip(keys, key if isinstance(key, tuple) else (key,), strict=True)
        yield (
            " ".join(f"({text})" if _is_unit(column) else str(text) for column, text in labels if text),
            rows,
        )


def _combined(label: Header, column: Header, by_label: bool) -> Header:
    """The header that a long table's column would have, for one meter, in a wide table."""
    name = label.name or column.name if by_label or not column.name else f"{label.name} {column.name}".strip()
    other = label.other and not column.quantity
    return Header(name, label.unit or column.unit, label.quantity or column.quantity, other)


def _channel(
    cells: "pd.Series[Any]",
    header: Header,
    times: Times | None,
    table: Table,
    options: ReadOptions,
    notes: Notes,
) -> Channel | None:
    where, text = table.where, cells.name
    stated = unit_of(options.unit or "")
    if stated and header.quantity not in (None, stated.quantity):
        stated = None
    unit = header.unit or stated or WATT
    numbers = parse_numbers(cells, options.decimal or ".", unit, where)
    unit, named = numbers.unit or unit, numbers.unit or header.unit or stated
    values = numbers.values * unit.scale
    values[np.abs(values) > (UNIX_RANGE_S[0] if unit.quantity == "power" else 1e15)] = np.nan
    filled = cells.notna().to_numpy() & (times.valid if times else True)
    odd = cells[filled & np.isnan(values)]
    words = odd[~odd.astype(str).str.strip().str.lower().isin(_NO_READING)]
    if cells.dtype.kind in "bMm" or len(odd) == filled.sum() or len(words) > filled.sum() / 2:
        notes.add(where, f"left out {text!r}, which does not hold watts")
        return None
    if header.quantity == "energy" and not named:
        notes.add(
            where, f"left out {text!r}, which is energy in no stated unit; give --unit Wh or --unit kWh"
        )
        return None
    if len(odd):
        example = f"row {odd.index[0]} has {str(odd.iloc[0])[:40]!r}"
        notes.add(where, f"{text!r} has a gap at {counted(len(odd), 'cell')} without a number ({example})")
    if not times and not filled.all():
        notes.add(where, f"{text!r} has a gap at {counted(np.count_nonzero(~filled), 'empty cell')}")
    name = header.name or table.name
    if not header.name and name != text:
        notes.add(where, f"{text!r} names no appliance, so it is called {name}")
    if unit.scale != 1:
        notes.add(where, f"converted {text!r} from {unit.symbol}")
    if not named and (doubt := _doubt(values[np.isfinite(values)])):
        notes.add(where, f"{text!r} is read as watts, but {doubt}")
    # With timestamps, an empty cell is a moment at which only other meters reported.
    rows = filled if times and not filled.all() else slice(None)
    return Channel(
        name,
        where,
        times.ms[rows] if times else np.arange(len(values)),
        values[rows].astype(np.float32 if unit.quantity == "power" else np.float64),
        unit.quantity,
        times.tz if times else None,
        mains=bool(mains_name(name)),
        timed=times is not None,
    )


def _doubt(values: Floats) -> str | None:
    """Why numbers with no unit may be something else."""
    low, high, steps = values.min(), values.max(), np.diff(values)
    if np.count_nonzero(steps) >= 10 and steps.min() >= 0:
        return "it only rises; if it counts energy, give --unit Wh or --unit kWh"
    if (low, high) == (0, 1) and np.isin(values, (0, 1)).all():
        return "it holds only 0 and 1; if it is a flag, choose the others with --appliance"
    if 0 < high < 4 and (values * 10 % 1).round(3).any():
        return "it stays below 4; if it is in kilowatts, give --unit kW"
    if low < high and any(0.92 * volts < low and high < 1.08 * volts for volts in (120, 230)):
        return "it looks like a voltage; if it is one, choose the others with --appliance"
    return None
