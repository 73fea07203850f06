"""From one column's cells to a channel."""

from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_training.reading.channel import Channel, mains_name
from cag_training.reading.headers import (
    WATT,
    Header,
    unit_of,
)
from cag_training.reading.notes import Notes, counted
from cag_training.reading.numbers import NO_READING, parse_numbers
from cag_training.reading.options import ReadOptions
from cag_training.reading.timestamps import Times

MOST = {"power": 1e8, "energy": 1e15}  # W and Wh. Anything larger is a timestamp or an error code.


def read_column(
    cells: "pd.Series[Any]",
    header: Header,
    times: Times | None,
    where: str,
    options: ReadOptions,
    notes: Notes,
) -> Channel | None:
    """The cells of the meter that `header` names; or None, with a note, if they are no power or energy."""
    text = cells.name
    stated = unit_of(options.unit or "")
    if stated and header.quantity not in (None, stated.quantity):
        stated = None
    unit = header.unit or stated or WATT
    numbers = parse_numbers(cells, options.decimal or ".", unit, where)
    unit, named = numbers.unit or unit, numbers.unit or header.unit or stated
    values = numbers.values * unit.scale
    values[np.abs(values) > MOST[unit.quantity]] = np.nan
    filled = cells.notna().to_numpy() & (times.valid if times else True)
    odd = cells[filled & np.isnan(values)]
    words = odd[~odd.astype(str).str.strip().str.lower().isin(NO_READING)]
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
    if unit.scale != 1:
        notes.add(where, f"converted {text!r} from {unit.symbol}")
    if not named and (doubt := _doubt(values[np.isfinite(values)])):
        notes.add(where, f"{text!r} is read as watts, but {doubt}")
    # With timestamps, an empty cell is a moment at which only other meters reported.
    rows = filled if times and not filled.all() else slice(None)
    return Channel(
        header.name,
        where,
        times.ms[rows] if times else np.arange(len(values)),
        values[rows].astype(np.float32 if unit.quantity == "power" else np.float64),
        unit.quantity,
        times.tz if times else None,
        mains=bool(mains_name(header.name)),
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
