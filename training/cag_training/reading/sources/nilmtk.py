"""NILMTK stores: a table per meter under `/buildingN/elec`, described by each building's metadata."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
import pandas as pd

from cag_training.reading.channel import MAINS, Channel, summed
from cag_training.reading.inputs import Input
from cag_training.reading.roles import role_of
from cag_training.reading.sources.stores import attribute, load_frame
from cag_training.reading.times import from_moments, without_strays


def buildings_of(store: h5py.File) -> dict[int, h5py.Group]:
    return {int(x[8:]): store[x] for x in store if re.fullmatch(r"building\d+", x) and "elec" in store[x]}


def read_store(store: h5py.File, source: Input) -> list[Channel]:
    buildings, metadata, options = buildings_of(store), attribute(store, "metadata") or {}, source.options
    generated = "cag" in metadata  # By cag-sample, with a building per profile.
    apart = generated or options.splits_by("building")
    every = apart and options.building is None
    numbers = sorted(buildings) if every else [options.choose_building(buildings, source.where, "building")]
    return [
        replace(x, home=f"building {n}" * apart, tz=metadata.get("timezone") or x.tz, generated=generated)
        for n in numbers
        for x in _read_building(buildings[n], generated, source)
    ]


def _read_building(building: h5py.Group, generated: bool, source: Input) -> list[Channel]:
    metadata = attribute(building, "metadata") or {}
    meters = sorted(int(key[5:]) for key in building["elec"] if re.fullmatch(r"meter\d+", key))
    details = {meter: metadata.get("elec_meters", {}).get(meter, {}) for meter in meters}
    meters = [meter for meter in meters if not details[meter].get("disabled")]
    site = [meter for meter in meters if details[meter].get("site_meter")]
    # A circuit's energy is in the meters below it, and the rest of it in the mains.
    circuits = {details[meter].get("submeter_of") for meter in meters} if site else set()
    channels = []
    for name, legs in _named(meters, site, metadata.get("appliances", [])).items():
        told = source.meaning(name)
        literal = generated and name != "solar"  # cag-sample's appliances may have any name.
        role = told.role or ("mains" if legs[0] in site else "appliance" if literal else role_of(name, True))
        if role == "ignore" or (role == "appliance" and circuits.intersection(legs) and not told.role):
            source.leave_out(name, "--column says so" if told.role else "it feeds other meters")
        elif role == "appliance" and not source.options.wants(name):
            channels.append(Channel(name, source, np.zeros(0, np.int64), np.zeros(0)))
        elif found := [x for leg in legs if (x := _read_meter(building[f"elec/meter{leg}"], name, source))]:
            channels.append(replace(summed(found), role=role, told=told))
    return channels


def _read_meter(group: h5py.Group, name: str, source: Input) -> Channel | None:
    frame = load_frame(group)
    column = next((key for key in (("power", "active"), ("power", "apparent")) if key in frame), None)
    if column is None:
        source.leave_out(name, "its meter logs no power")
        return None
    if column[1] == "apparent":
        source.notes.add(name, "has only apparent power, whose VA count as W")
    # NILMTK keeps UTC, whether or not the index says so.
    times = without_strays(from_moments(pd.DatetimeIndex(frame.index)), source)
    watts = frame[column].to_numpy(np.float32)[times.valid]
    watts[np.isinf(watts)] = np.nan
    return Channel(name, source, times.ms[times.valid], watts, tz=times.tz)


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
    return {names[x[0]] + f"_{x[0]}" * (counts[names[x[0]]] > 1): x for x in groups.values()}
