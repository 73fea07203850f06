"""Tables in columns, and the exports that are known by their signature: CAG's own, and other programs'."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_runtime.clock import HOUR_MS
from cag_runtime.errors import CagError
from cag_runtime.homes.weather import says_outdoors
from cag_runtime.names import words_of
from cag_runtime.stamps import is_clock, is_date
from cag_runtime.times import parse_duration
from cag_runtime.writers import events
from cag_training.reading.channel import MAINS, Channel, in_order
from cag_training.reading.headers import distinct, parse_header
from cag_training.reading.notes import counted, opening
from cag_training.reading.numbers import TEXT, parse_numbers, with_decimal_mark
from cag_training.reading.options import Input, Meaning
from cag_training.reading.tables import chosen_rows, read_table
from cag_training.reading.times import Moments, in_zone, pop_times, unix_ms, zone_of

# Since its release of November 2025, an export stamps each hourly mean with the hour's end.
STAMPED_AT_END_FROM = np.datetime64("2025-11-01")
# The dashboard's types of row. A battery counts like a second grid: it takes energy in, and gives it back.
_TYPES = {
    "grid_consumption": "grid import",
    "grid_return": "grid export",
    "solar_production": "solar generation",
    "battery_in": "battery export",
    "battery_out": "battery generation",
}
MOST_BYTES = 8 * 2**30  # Of one array. A file of a few kilobytes can declare any size.
_SUMS = ("_total", "_mains", "_solar")  # What a profile may hold besides its appliances.
FACTS = ("period_s", "start", "tz")


def read_parquet(path: Path, source: Input) -> list[Channel]:
    with opening(path, "Parquet"):
        frame = pd.read_parquet(path)
    return read_frame(frame, source)


def read_frame(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """Leaves `frame` as it was. Its index counts as a column, unless it only numbers the rows."""
    frame = frame.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame
    index = frame.index
    numbered = index.name is None and index.dtype.kind in "iu" and not (np.asarray(index) > 10**8).any()
    frame = frame.reset_index(drop=numbered, allow_duplicates=True)
    frame.columns = distinct([" ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in frame])
    frame.index += 1
    return read_any_table(typed(frame), source)


def typed(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with columns of numbers, of moments or of text, and none of mixed objects."""
    frame = frame.infer_objects()
    return frame.astype({column: TEXT for column in frame if frame[column].dtype.kind in "OSU"})


def read_any_table(frame: pd.DataFrame, source: Input) -> list[Channel]:
    headers = set(frame.columns)
    if {"entity_id", "state", "last_changed"} <= {"_".join(words_of(column)) for column in frame.columns}:
        return _read_history(frame, source)
    if list(frame)[:3] == ["entity_id", "type", "unit"] and any(map(is_date, headers)):
        return _read_dashboard(frame, source)
    if sum(map(is_date, headers)) > 9:
        return read_frame(_upright(frame), source)
    lower = [column.lower() for column in frame.columns]
    if lower[:2] == ["profile", "time"] and "total" in lower and len(frame):
        return _read_profile_table(frame, source)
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


def _upright(frame: pd.DataFrame) -> pd.DataFrame:
    """A table with a row per meter and a column per time, turned. The first columns name the meter."""
    dates = list(filter(is_date, frame.columns))
    labels = frame.loc[:, : dates[0]].iloc[:, :-1].astype(TEXT).fillna("")
    return frame[dates].set_axis([" ".join(row) or "value" for row in labels.to_numpy()]).T


def _with_a_row_per_step(frame: pd.DataFrame) -> pd.DataFrame:
    """Utilities often write a row per day, with a column for each time of day, range of times or hour."""
    starts = {x: start for x in frame.columns if is_clock(start := re.split(r" ?- ?| to | \(no", x)[0])}
    hours = [column for column in frame.columns if re.fullmatch(r"(?i)(he?|hour|hora) ?\d\d?", column)]
    starts = starts or {column: f"{at}:00" for at, column in enumerate(hours) if len(hours) == 24}
    if len(clocks := list(starts.values())) < 12:
        return frame
    if clocks[-1].startswith(("0:00", "00:00", "24:00")):  # Each header is its interval's end.
        clocks = ["00:00", *clocks[:-1]]
    others = [column for column in frame.columns if column not in starts]
    rows = frame.melt(others, var_name="time of day", value_name="reading ", ignore_index=False)
    rows["time of day"] = np.repeat(clocks, len(frame))
    return typed(rows.sort_index(kind="stable").reset_index(drop=True))


def _read_dashboard(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """Home Assistant's, with a row per entity. No numbers overrule the types that it gives them."""
    names = []
    for number, (entity, kind, unit) in enumerate(frame.iloc[:, :3].to_numpy(str), start=1):
        name = f"{_TYPES[kind]} {number}" if kind in _TYPES else re.sub(r"^\w+[.:]", "", entity)
        names.append(f"{name} ({unit})")
    meters = frame.iloc[:, 3:].set_axis(names)[frame["type"].isin([*_TYPES, "device_consumption"]).tolist()]
    channels = read_frame(meters.T, source.assuming(energy="interval"))
    return [
        replace(x, told=Meaning(role=x.role)) if x.role in ("generation", "export") else x for x in channels
    ]


def _read_history(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """Home Assistant's, which has a row only when a state changes."""
    frame = chosen_rows(frame, source).rename(columns=lambda column: "_".join(words_of(column)))
    entity, state = frame["entity_id"].str.strip(), frame["state"]
    entities = list(entity.dropna().unique())
    sensors = {x: parse_header(x[len("sensor.") :]) for x in entities if x.lower().startswith("sensor.")}
    # Where some sensors say that they measure power, the others measure something else.
    if any(header.quantity == "power" and not header.other for header in sensors.values()):
        sensors = {x: h for x, h in sensors.items() if h.quantity or source.meaning(x) or says_outdoors(x)}
    for other in (each for each in entities if each not in sensors):
        source.leave_out(other, "it is no sensor of power by its name", *["W"] * other.startswith("sensor."))
    names = entity.str[len("sensor.") :]
    state = state.fillna("unknown") if state.dtype.kind == "O" else state
    frame = pd.DataFrame({"time": frame["last_changed"], "entity": names, "value": state})
    channels = list(map(in_order, read_table(frame[entity.isin(list(sensors))], source)))
    end_ms = max((int(channel.times_ms[-1]) for channel in channels), default=0)
    return [_held(x, end_ms, source) if x.quantity == "power" else x for x in channels]


def _held(channel: Channel, end_ms: int, source: Input) -> Channel:
    """Hold the last state to the end of the export, and drop the hourly means that stand for older days."""
    times, values = channel.times_ms, channel.values
    if (means := int(np.append(times % HOUR_MS == 0, False).argmin())) >= 3:
        # The export leaves out a mean that has come twice already. Any other missing hour is a gap.
        given = pd.Series(values[:means], times[:means])
        hours = np.arange(times[0], times[means - 1] + 1, HOUR_MS)
        repeated = given.where((given.diff() == 0) | (given == given.min())).reindex(hours, method="ffill")
        watts = given.reindex(hours).fillna(repeated).to_numpy()
        hours -= HOUR_MS * (np.datetime64(end_ms, "ms") >= STAMPED_AT_END_FROM)
        if means == len(times):
            return replace(channel, times_ms=hours, values=watts, step_ms=HOUR_MS)
        if parse_duration(source.options.period or 1) * 1000 < HOUR_MS:
            channel.note(f"left out {means:,} hourly means, which show no uses; --period 1h keeps them")
            hours, watts = hours[:0], watts[:0]
        times, values = np.append(hours, times[means:]), np.append(watts, values[means:])
    if times[-1] < end_ms:
        times, values = np.append(times, end_ms), np.append(values, values[-1])
    return replace(channel, times_ms=times, values=values, silence="unchanged")


def read_npz(path: Path, source: Input) -> list[Channel]:
    """What `cag-sample` writes. Each profile has its own channels, under its own `home`."""
    with opening(path, "profiles"), np.load(path, allow_pickle=False) as arrays:
        if "_period_s" not in arrays:
            raise source.stop("was not written by cag-sample; save other arrays as a CSV table")
        for member in arrays.zip.infolist():
            check_size(member.file_size, f"{path}, {member.filename}")
        return from_arrays(arrays, {fact: arrays[f"_{fact}"].item() for fact in FACTS}, source)


def check_size(size: int, where: str) -> None:
    if size > MOST_BYTES:
        raise CagError(f"{where}: holds {size >> 30:,} GiB, over the limit of {MOST_BYTES >> 30}")


def from_arrays(arrays: Mapping[str, Floats], facts: dict[str, Any], source: Input) -> list[Channel]:
    arrays = {name: arrays[name] for name in arrays if name in _SUMS or not name.startswith("_")}
    ((profiles, steps),) = {array.shape for array in arrays.values()}
    start, step_ms = pd.Timestamp(facts["start"]).tz_convert(facts["tz"]), round(facts["period_s"] * 1000)
    times = pd.date_range(start, periods=steps, freq=f"{step_ms}ms")
    made = (_profile(n, times, {name: x[n] for name, x in arrays.items()}, source) for n in range(profiles))
    return [replace(channel, step_ms=step_ms, tz=facts["tz"]) for profile in made for channel in profile]


def _read_profile_table(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """Columns `profile,time,<appliances>,total`, and then perhaps `solar`, `mains` and others."""
    if not (times := pop_times(frame.iloc[:, 1:2].copy(), source)):
        raise source.stop("its time column holds no dates; write times like 2024-01-31 18:30:00")
    total = [column.lower() for column in frame.columns].index("total")
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    names = {column: re.sub(r"^'(?=[=+@-])", "", column) for column in frame.columns[2:total]}
    names |= {column: name for column in frame.columns[total:] if (name := f"_{column.lower()}") in _SUMS}
    source, channels = with_decimal_mark(frame[list(names)], source), []
    watts = {name: parse_numbers(frame[x], None, source)[0].astype(np.float32) for x, name in names.items()}
    for number, rows in enumerate(frame.groupby(frame.columns[0], sort=False).indices.values()):
        when = in_zone(times.moments[rows], source)
        channels += _profile(number, when.dropna(), {x: watts[x][rows][when.notna()] for x in watts}, source)
    return channels


def _profile(number: int, times: Moments, watts: dict[str, Floats], source: Input) -> list[Channel]:
    """Its appliances, and a mains of what the home consumed."""
    if any(np.isinf(each).any() for each in watts.values()):
        raise source.stop("holds watts that are not finite")
    plugs = {name: each for name, each in watts.items() if name not in _SUMS}
    mains = watts.get("_mains", watts.get("_total", sum(plugs.values()))) + watts.get("_solar", 0)
    whole = Channel(MAINS, source, unix_ms(times), np.asarray(mains), tz=zone_of(times), generated=True)
    whole.home = f"profile {number}"
    return [*(replace(whole, name=name, values=x) for name, x in plugs.items()), replace(whole, role="mains")]
