"""NILMTK stores: a table per meter under `/buildingN/elec`, described by each building's metadata."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
import pandas as pd

from cag_training.reading.cadence import BRIDGED_MS
from cag_training.reading.channel import MAINS, Channel, in_order
from cag_training.reading.notes import Notes
from cag_training.reading.options import ReadOptions
from cag_training.reading.roles import role_of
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
    generated = "cag" in metadata  # By cag-sample, with a building per profile.
    every = options.building is None and (generated or options.splits_by("building"))
    numbers = sorted(buildings) if every else [options.choose_building(buildings, store.filename, "building")]
    each = {f"building {n}": _read_building(buildings[n], tz, generated, options, notes) for n in numbers}
    if options.splits_by("building"):
        return [replace(c, home=home, generated=generated) for home, own in each.items() for c in own]
    return profiles.in_sequence(list(each.values()), options, notes) if generated else each.popitem()[1]


def _read_building(
    building: h5py.Group, tz: str | None, generated: bool, options: ReadOptions, notes: Notes
) -> list[Channel]:
    metadata, where = attribute(building, "metadata") or {}, building.file.filename
    meters = sorted(int(key[5:]) for key in building["elec"] if re.fullmatch(r"meter\d+", key))
    details = {meter: metadata.get("elec_meters", {}).get(meter, {}) for meter in meters}
    meters = [meter for meter in meters if not details[meter].get("disabled")]
    site = [meter for meter in meters if details[meter].get("site_meter")]
    # A circuit's energy is in the meters below it, and the rest of it in the mains.
    circuits = {details[meter].get("submeter_of") for meter in meters} if site else set()
    channels = []
    for name, legs in _named(meters, site, metadata.get("appliances", [])).items():
        told = notes.meaning(options, name)
        role = told.role or (
            "mains" if legs[0] in site else "appliance" if generated else role_of(name, True)
        )
        if role == "ignore" or (role == "appliance" and circuits.intersection(legs) and not told.role):
            notes.leave_out(where, name, "--column says so" if told.role else "it feeds other meters")
        elif role == "appliance" and not options.wants(name):
            channels.append(Channel(name, where, np.zeros(0, np.int64), np.zeros(0)))
        elif found := [
            c for leg in legs if (c := _read_meter(building[f"elec/meter{leg}"], name, tz, notes))
        ]:
            channels.append(replace(_summed(found), role=role, told=told))
    return channels


def _read_meter(group: h5py.Group, name: str, tz: str | None, notes: Notes) -> Channel | None:
    frame, where = load_frame(group), group.file.filename
    column = next((key for key in (("power", "active"), ("power", "apparent")) if key in frame), None)
    if column is None:
        notes.leave_out(where, name, "its meter logs no power")
        return None
    if column[1] == "apparent":
        notes.add(name, "has only apparent power, whose VA count as W")
    # NILMTK keeps UTC, whether or not the index says so.
    times = without_strays(times_from(pd.DatetimeIndex(frame.index)), where, notes)
    watts = frame[column].to_numpy(np.float32)[times.valid]
    watts[np.isinf(watts)] = np.nan
    return Channel(name, where, times.ms[times.valid], watts, tz=tz or times.tz)


def _summed(legs: list[Channel]) -> Channel:
    """An appliance on several meters, at the times of the first."""
    total = legs[0]
    for leg, _ in map(in_order, legs[1:]):
        nearest = pd.Series(leg.values, leg.times_ms).reindex(
            total.times_ms, method="nearest", tolerance=BRIDGED_MS
        )
        total = replace(total, values=total.values + nearest.to_numpy(np.float32))
    return total


def _named(meters: list[int], site: list[int], appliances: list[dict[str, Any]]) -> dict[str, list[int]]:
    """The meters that feed the same appliances, under their name; with a number where two share one."""
    groups: dict[object, list[int]] = {}
    names = {}
    for meter in meters:
        fed = [at for at, each in enumerate(appliances) if meter in each["meters"] and meter not in site]
        labels = [str(appliances[at].get("original_name") or appliances[at]["type"]) for at in fed]
        names[meter] = MAINS if meter in site else " + ".join(dict.fromkeys(labels)) or f"meter{meter}"
        groups.setdefault(tuple(fed) or meter, []).append(meter)
    counts = Counter(names[first] for first, *_ in groups.values())
    return {
        names[legs[0]] + (f"_{legs[0]}" if counts[names[legs[0]]] > 1 else ""): legs
        for legs in groups.values()
    }
