"""From one column's cells to a channel: of power, of energy or of the temperature outdoors."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.weather_files import NO_READING, says_outdoors, scale_of, to_celsius
from cag_runtime.planning.calendar import DAY_MS
from cag_training.reading.channel import Channel
from cag_training.reading.faults import codes_in
from cag_training.reading.headers import WATT, Header, unit_of
from cag_training.reading.inputs import Input
from cag_training.reading.notes import counted
from cag_training.reading.numbers import TEXT, Cells, parse_numbers
from cag_training.reading.options import Meaning
from cag_training.reading.times import Stamps


def read_column(
    cells: Cells, header: Header, told: Meaning, times: Stamps | None, source: Input
) -> Channel | None:
    """The cells of the meter that `header` names; or None, with a note, if they are no power or energy."""
    column, usual = str(cells.name).strip(), unit_of(source.options.unit or "")
    usual = usual if usual and header.quantity in (None, usual.quantity) else None
    numbers, stated = parse_numbers(cells, told.unit or header.unit or usual, source)
    unit = stated or WATT
    values = numbers * unit.scale
    values[np.abs(values) > (1e8 if unit.quantity == "power" else 1e15)] = np.nan  # A timestamp, or a code.
    filled = cells.notna().to_numpy() & (times.valid if times else True)
    odd = cells[filled & np.isnan(values)]
    words = sum(str(cell).strip().lower() not in NO_READING for cell in odd)
    if cells.dtype.kind in "bMm" or len(odd) == filled.sum() or words > filled.sum() / 2:
        source.leave_out(column, "it holds no numbers")
        return None
    if header.quantity == "energy" and not stated:
        source.leave_out(column, "it is energy in no stated unit", "kWh", "Wh")
        return None
    if len(odd):
        example = f"row {odd.index[0]} has {str(odd.iloc[0])[:40]!r}"
        source.note(f"{column!r} has a gap at {counted(len(odd), 'cell')} without a number ({example})")
    if not times and not filled.all():
        source.note(f"{column!r} has a gap at {counted(np.count_nonzero(~filled), 'empty cell')}")
    if (codes := codes_in(numbers, counts=unit.quantity == "energy")).any():
        code = f"{numbers[codes][0]:g}, a code for no reading"
        source.note(f"{column!r} has a gap at {counted(codes.sum(), 'cell')} of {code}")
        values[codes] = np.nan
    # With timestamps, an empty cell is a moment at which only other meters reported.
    rows = filled if times and not filled.all() else slice(None)
    ms, tz = (times.ms[rows], times.tz) if times else (np.arange(len(values)), None)
    values = values[rows].astype(np.float32 if unit.quantity == "power" else np.float64)
    channel = Channel(header.name, source, ms, values, unit.quantity, tz, column=column, told=told)
    return replace(channel, unit=stated.symbol if stated else None, timed=times is not None)


def read_temperature(cells: Cells, told: Meaning, times: Stamps | None, source: Input) -> Channel | None:
    """The column in degrees Celsius; or None, with a note, if it may be some other temperature."""
    column = str(cells.name)
    plain = cells.str.replace(r"\s*°?\s*[CFK]?$", "", regex=True) if cells.dtype == TEXT else cells
    degrees = parse_numbers(plain, None, source)[0]
    known = (degrees > -90) & (degrees < 900) & (times.valid if times else False)  # Others are codes.
    if times is None or np.count_nonzero(known) < 2:
        source.leave_out(column, "it holds no temperatures with times")
        return None
    ms, degrees = times.ms[known], degrees[known]
    scale = scale_of(f"{column} {cells[known].iloc[0]} {told.role}", degrees, ms / 1000)
    celsius = to_celsius(degrees, scale or "°C")
    outdoors = celsius.max() < 55 and (says_outdoors(column) or _is_like_outdoors(celsius, ms))
    if not (told.role or outdoors):
        source.leave_out(column, "it may not be the temperature outdoors", "temperature")
    elif not scale:
        source.leave_out(column, "it may be Fahrenheit or Celsius", "celsius", "fahrenheit")
    else:
        return Channel(column, source, ms, celsius, "temperature", column=column, unit=scale, told=told)
    return None


def _is_like_outdoors(celsius: Floats, ms: Ints) -> bool:
    """Rooms and devices stay warm, and fridges steady. Outdoors gets cold, or swings with the day."""
    low, high = np.quantile(celsius, (0.01, 0.99))
    by_day = pd.Series(celsius).groupby(ms // DAY_MS)
    return bool(high - low > 6 and (low < 12 or (low < 25 and (by_day.max() - by_day.min()).median() > 7)))
