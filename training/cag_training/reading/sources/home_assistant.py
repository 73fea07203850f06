"""Home Assistant's history export: `entity_id,state,last_changed`, with a row only when a state changes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cag_runtime.times import parse_duration
from cag_training.reading.channel import Channel, in_order
from cag_training.reading.headers import parse_header, words_of
from cag_training.reading.notes import Notes, counted, listed
from cag_training.reading.options import ReadOptions
from cag_training.reading.power import HOUR_MS
from cag_training.reading.tables import Table, read_table

COLUMNS = ("entity_id", "state", "last_changed")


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
        sensors = {each: its for each, its in sensors.items() if its.quantity or options.names(its.name)}
    if others := [each for each in entities if each not in sensors]:
        notes.add(table.where, f"left out {listed(others, 9)}, as not named like sensors of power")
    sensor = entity.isin(list(sensors))
    frame = pd.DataFrame({"time": changed, "entity": entity.str[len("sensor.") :], "value": state})[sensor]
    frame["value"] = frame["value"].fillna("unknown") if frame["value"].dtype.kind == "O" else frame["value"]
    channels = [in_order(channel)[0] for channel in read_table(replace(table, frame=frame), options, notes)]
    if channels and not options.unit:
        notes.add(
            table.where, "Home Assistant exports no units, so its sensors count as W; --unit sets another"
        )
    end_ms = max((int(channel.times_ms[-1]) for channel in channels), default=0)
    return [_held(channel, end_ms, options, notes) for channel in channels]


def _columns(table: Table) -> dict[str, str]:
    return {"_".join(words_of(str(column))): str(column) for column in table.frame}


def _held(channel: Channel, end_ms: int, options: ReadOptions, notes: Notes) -> Channel:
    """Hold the last state to the end of the export, and drop the hourly means that stand for older days."""
    times, values = channel.times_ms, channel.values
    if channel.quantity == "energy":
        return channel
    means = int(np.append(times % HOUR_MS == 0, False).argmin())
    if means >= 3 and np.median(np.diff(times[:means])) == HOUR_MS:
        if means == len(times):
            return replace(channel, step_ms=HOUR_MS)
        if options.period is None or parse_duration(options.period) * 1000 < HOUR_MS:
            count = counted(means, "hourly mean")
            notes.add(channel.name, f"left out {count}, which show no single uses; --period 1h keeps them")
            times, values = times[means:], values[means:]
    if times[-1] < end_ms:
        times, values = np.append(times, end_ms), np.append(values, values[-1])
    return replace(channel, times_ms=times, values=values, on_change=True)
