"""Home Assistant's exports: the history, with a row only when a state changes, and the energy dashboard."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.weather_files import says_outdoors
from cag_runtime.names import words_of
from cag_runtime.planning.calendar import HOUR_MS
from cag_runtime.times import parse_duration
from cag_training.reading.channel import Channel, in_order
from cag_training.reading.headers import parse_header
from cag_training.reading.inputs import Input
from cag_training.reading.labels import chosen_rows
from cag_training.reading.notes import counted
from cag_training.reading.options import Meaning
from cag_training.reading.tables import read_table

DASHBOARD = "entity_id type unit"  # The header of its times, once it has been turned upright.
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


def read_dashboard(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """Each header is an entity, its type and its unit. The types are certain, so no numbers overrule them."""
    names = {DASHBOARD: "time"}
    for number, column in enumerate(frame.columns[1:], start=1):
        row = re.fullmatch(r"(?:\w+[.:](\S+) )?(\w+) (\S+)", column)
        if row and (row[2] == "device_consumption" or row[2] in _TYPES):
            name = f"{_TYPES[row[2]]} {number}" if row[2] in _TYPES else row[1]
            names[column] = f"{name} ({row[3]})"
        else:
            source.leave_out(column, "it is no meter of electricity")
    channels = read_table(frame[list(names)].rename(columns=names), source.assuming(energy="interval"))
    certain = ("generation", "export")
    return [replace(x, told=Meaning(role=x.role)) if x.role in certain else x for x in channels]


def is_history(frame: pd.DataFrame) -> bool:
    return {"entity_id", "state", "last_changed"} <= {"_".join(words_of(column)) for column in frame.columns}


def read_history(frame: pd.DataFrame, source: Input) -> list[Channel]:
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
        hours, watts = _every_hour(times[:means], values[:means])
        hours -= HOUR_MS * (np.datetime64(end_ms, "ms") >= STAMPED_AT_END_FROM)
        if means == len(times):
            return replace(channel, times_ms=hours, values=watts, step_ms=HOUR_MS)
        if parse_duration(source.options.period or 1) * 1000 < HOUR_MS:
            count = counted(means, "hourly mean")
            channel.note(f"left out {count}, which show no single uses; --period 1h keeps them")
            hours, watts = hours[:0], watts[:0]
        times, values = np.append(hours, times[means:]), np.append(watts, values[means:])
    if times[-1] < end_ms:
        times, values = np.append(times, end_ms), np.append(values, values[-1])
    return replace(channel, times_ms=times, values=values, silence="unchanged")


def _every_hour(times: Ints, means: Floats) -> tuple[Ints, Floats]:
    """The export leaves out a mean that has come twice already. Any other missing hour is a gap."""
    hours = np.arange(times[0], times[-1] + 1, HOUR_MS)
    last = np.searchsorted(times, hours, side="right") - 1
    repeats = (np.diff(means, prepend=np.nan) == 0) | (means <= np.nanmin(means))
    return hours, np.where((times[last] == hours) | repeats[last], means[last], np.nan).astype(means.dtype)
