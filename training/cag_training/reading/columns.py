"""From one column's cells to a channel."""

from typing import Any

import numpy as np
import pandas as pd

from cag_training.reading.channel import Channel
from cag_training.reading.faults import codes_in
from cag_training.reading.headers import WATT, Header, unit_of
from cag_training.reading.notes import Notes, counted, option
from cag_training.reading.numbers import NO_READING, parse_numbers
from cag_training.reading.options import Meaning, ReadOptions
from cag_training.reading.timestamps import Times

MOST = {"power": 1e8, "energy": 1e15}  # W and Wh. Anything larger is a timestamp or an error code.


def read_column(
    cells: "pd.Series[Any]",
    header: Header,
    told: Meaning,
    times: Times | None,
    where: str,
    options: ReadOptions,
    notes: Notes,
) -> Channel | None:
    """The cells of the meter that `header` names; or None, with a note, if they are no power or energy."""
    text = str(cells.name).strip()
    usual = unit_of(options.unit or "")
    if usual and header.quantity not in (None, usual.quantity):
        usual = None
    stated = told.unit or header.unit or usual
    numbers = parse_numbers(cells, options.decimal or ".", stated or WATT, where)
    stated = numbers.unit or stated
    unit = stated or WATT
    values = numbers.values * unit.scale
    values[np.abs(values) > MOST[unit.quantity]] = np.nan
    filled = cells.notna().to_numpy() & (times.valid if times else True)
    odd = cells[filled & np.isnan(values)]
    words = sum(str(cell).strip().lower() not in NO_READING for cell in odd)
    if cells.dtype.kind in "bMm" or len(odd) == filled.sum() or words > filled.sum() / 2:
        notes.leave_out(where, text, "it holds no numbers")
        return None
    if header.quantity == "energy" and not stated:
        notes.leave_out(where, text, f"it is energy in no stated unit; give {option(text, 'kWh')}, or Wh")
        return None
    if len(odd):
        example = f"row {odd.index[0]} has {str(odd.iloc[0])[:40]!r}"
        notes.add(where, f"{text!r} has a gap at {counted(len(odd), 'cell')} without a number ({example})")
    if not times and not filled.all():
        notes.add(where, f"{text!r} has a gap at {counted(np.count_nonzero(~filled), 'empty cell')}")
    if (codes := codes_in(numbers.values, counts=unit.quantity == "energy")).any():
        code = f"{numbers.values[codes][0]:g}, a code for no reading"
        notes.add(where, f"{text!r} has a gap at {counted(codes.sum(), 'cell')} of {code}")
        values[codes] = np.nan
    # With timestamps, an empty cell is a moment at which only other meters reported.
    rows = filled if times and not filled.all() else slice(None)
    return Channel(
        header.name,
        where,
        times.ms[rows] if times else np.arange(len(values)),
        values[rows].astype(np.float32 if unit.quantity == "power" else np.float64),
        unit.quantity,
        times.tz if times else None,
        column=text,
        unit=stated.symbol if stated else None,
        told=told,
        timed=times is not None,
    )
