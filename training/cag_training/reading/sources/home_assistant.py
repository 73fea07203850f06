"""Home Assistant's exports: the history, with a row only when a state changes, and the energy dashboard."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.times import parse_duration
from cag_training.reading.channel import Channel, in_order
from cag_training.reading.headers import parse_header, words_of
from cag_training.reading.notes import Notes, counted, option
from cag_training.reading.options import ReadOptions
from cag_training.reading.power import HOUR_MS
from cag_training.reading.tables import Table, read_table
from cag_training.reading.temperatures import names_temperature

COLUMNS = ("entity_id", "state", "last_changed")
# Since its release of November 2025, an export stamps each hourly mean with the hour's end.
STAMPED_AT_END_MS = int(pd.Timestamp("2025-11-01").timestamp()) * 1000
# The dashboard's types of row. A battery counts like a second grid: it takes energy in, and gives it back.
_TYPES = {
    "grid_consumption": "grid import",
    "grid_return": "grid export",
    "solar_production": "solar generation",
    "battery_in": "battery export",
    "battery_out": "battery generation",
}
_DASHBOARD_ROW = re.compile(r"(?:\w+[.:](\S+) )?(\w+) (\S+)")


def is_dashboard(table: Table) -> bool:
    return list(table.frame)[:1] == ["entity_id type unit"]


def read_dashboard(table: Table, options: ReadOptions, notes: Notes) -> list[Channel]:
    """It has been turned upright, so that each header is an entity, its type and its unit."""
    names = {"entity_id type unit": "time"}
    for number, column in enumerate(table.frame.columns[1:], start=1):
        row = _DASHBOARD_ROW.fullmatch(column)
        if row and (row[2] == "device_consumption" or row[2] in _TYPES):
            names[column] = (
                f"{_TYPES[row[2]]} {number} ({row[3]})" if row[2] in _TYPES else f"{row[1]} ({row[3]})"
            )
        else:
            notes.leave_out(table.where, column, "it is no meter of electricity")
    frame = table.frame[list(names)].rename(columns=names)
    return read_table(replace(table, frame=frame), replace(options, energy="interval"), notes)


def is_history(table: Table) -> bool:
    return set(COLUMNS) <= set(_columns(table))


def read_history(table: Table, options: ReadOptions, notes: Notes) -> list[Channel]:
    entity, state, changed = (table.frame[_columns(table)[column]] for column in COLUMNS)
    entity = entity.str.strip()
    entities = list(entity.dropna().unique())
    sensors = {
        each: parse_header(each[len("sensor.") :]) for each in entities if each.lower().startswith("sensor.")
    }
    # Where some sensors say that they measure power, the others measure something else.
    if any(header.quantity == "power" and not header.other for header in sensors.values()):
        sensors = {
            each: its
            for each, its in sensors.items()
            if its.quantity or notes.meaning(options, each) or names_temperature(each, bare=False)
        }
    for other in (each for each in entities if each not in sensors):
        remedy = f"; if it is one, give {option(other, 'W')}" if other.lower().startswith("sensor.") else ""
        notes.leave_out(table.where, other, f"it is not named like a sensor of power{remedy}")
    sensor = entity.isin(list(sensors))
    frame = pd.DataFrame({"time": changed, "entity": entity.str[len("sensor.") :], "value": state})[sensor]
    frame["value"] = frame["value"].fillna("unknown") if frame["value"].dtype.kind == "O" else frame["value"]
    channels = [in_order(channel)[0] for channel in read_table(replace(table, frame=frame), options, notes)]
    end_ms = max((int(channel.times_ms[-1]) for channel in channels), default=0)
    return [_held(channel, end_ms, options, notes) for channel in channels]


def _columns(table: Table) -> dict[str, str]:
    return {"_".join(words_of(str(column))): str(column) for column in table.frame}


def _held(channel: Channel, end_ms: int, options: ReadOptions, notes: Notes) -> Channel:
    """Hold the last state to the end of the export, and drop the hourly means that stand for older days."""
    times, values = channel.times_ms, channel.values
    if channel.quantity == "energy" or channel.role == "temperature":
        return channel
    means = int(np.append(times % HOUR_MS == 0, False).argmin())
    if means >= 3:
        hours, watts = _every_hour(times[:means], values[:means])
        hours -= HOUR_MS * (end_ms >= STAMPED_AT_END_MS)
        if means == len(times):
            return replace(channel, times_ms=hours, values=watts, step_ms=HOUR_MS)
        if options.period is None or parse_duration(options.period) * 1000 < HOUR_MS:
            count = counted(means, "hourly mean")
            notes.add(channel.name, f"left out {count}, which show no single uses; --period 1h keeps them")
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
