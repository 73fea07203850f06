"""NILMTK stores: a table per meter under `/buildingN/elec`, described by each building's metadata."""

import re
from collections import Counter
from typing import Any

import h5py
import numpy as np
import pandas as pd

from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.notes import Notes
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources import profiles
from cag_training.reading.sources.stores import attribute, load_frame
from cag_training.reading.timestamps import times_from, without_strays


def buildings_of(store: h5py.File) -> dict[int, h5py.Group]:
    return {
        int(key[8:]): store[key]
        for key in store
        if re.fullmatch(r"building\d+", key) and "elec" in store[key]
    }


def read_store(store: h5py.File, options: ReadOptions, notes: Notes) -> list[Channel]:
    buildings, metadata = buildings_of(store), attribute(store, "metadata") or {}
    tz = metadata.get("timezone")
    if options.building is None and "cag" in metadata:  # Written by cag-sample, with a building per profile.
        each = [_read_building(buildings[number], tz, options, notes) for number in sorted(buildings)]
        return profiles.in_sequence(each, options, notes)
    return _read_building(buildings[options.choose_building(buildings, store.filename)], tz, options, notes)


def _read_building(building: h5py.Group, tz: str | None, options: ReadOptions, notes: Notes) -> list[Channel]:
    metadata, where = attribute(building, "metadata") or {}, building.file.filename
    meters = sorted(int(key[5:]) for key in building["elec"] if re.fullmatch(r"meter\d+", key))
    details = metadata.get("elec_meters", {})
    meters = [meter for meter in meters if not details.get(meter, {}).get("disabled")]
    site = [meter for meter in meters if details.get(meter, {}).get("site_meter")]
    channels = []
    for meter, name in _names(meters, site, metadata.get("appliances", [])).items():
        if meter not in site and not options.wants(name):
            channels.append(Channel(name, where, np.zeros(0, np.int64), np.zeros(0)))
            continue
        frame = load_frame(building[f"elec/meter{meter}"])
        column = next((key for key in (("power", "active"), ("power", "apparent")) if key in frame), None)
        if column is None:
            notes.add(where, f"left out {name}, whose meter logs no power")
            continue
        if column[1] == "apparent":
            notes.add(name, "has only apparent power, whose VA count as W")
        # NILMTK keeps UTC, whether or not the index says so.
        times = without_strays(times_from(pd.DatetimeIndex(frame.index)), where, notes)
        watts = frame[column].to_numpy(np.float32)[times.valid]
        watts[np.isinf(watts)] = np.nan
        channels.append(
            Channel(name, where, times.ms[times.valid], watts, tz=tz or times.tz, mains=meter in site)
        )
    return channels


def _names(meters: list[int], site: list[int], appliances: list[dict[str, Any]]) -> dict[int, str]:
    """Each meter's appliances, with the meter's number where that is needed to tell two apart."""
    names = {}
    for meter in meters:
        fed = [
            str(each.get("original_name") or each["type"]) for each in appliances if meter in each["meters"]
        ]
        names[meter] = MAINS if meter in site else " + ".join(dict.fromkeys(fed)) or f"meter{meter}"
    counts = Counter(names.values())
    return {meter: f"{name}_{meter}" if counts[name] > 1 else name for meter, name in names.items()}
