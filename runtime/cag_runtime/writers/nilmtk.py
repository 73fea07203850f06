"""A NILMTK store. Profile i is building i + 1; its meter 1 is the mains, and the rest are appliances.

A meter is a table as pandas 2 stores one. It is laid out here with h5py, because PyTables ignores a
full disk when it closes a file, and because NILMTK cannot read what pandas 3 writes by default.
"""

import pickle
import re
from collections import Counter
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np

from cag_runtime.arrays import Bools
from cag_runtime.errors import require
from cag_runtime.request import Request
from cag_runtime.sampler import Sampler
from cag_runtime.writers.source import Source

DEVICE = "cag"
COLUMNS = [("power", "active")]
BLOCK = "values_block_0"
ROW = np.dtype([("index", np.int64), (BLOCK, np.float32, (1,))])

# NILMTK's types, by what an appliance's name holds. The first that matches counts. One type outside
# NILMTK's vocabulary breaks every look-up in the store, so anything else is "unknown".
TYPES = {
    "heat pump": "heat.?pump(?!.*dryer)",
    "electric vehicle": "electric.?(vehicle|car)|wallbox|(?<![a-z])(ev|evse|cars?)(?![a-z])|(ev|car)charg",
    "baby monitor": "baby.?(monitor|phone)",
    "boiler": "boiler|furnace",
    "dehumidifier": "dehumidifier",
    "immersion heater": "immersion",
    "electric shower heater": "shower",
    "electric water heating appliance": "water.?heater",
    "electric space heater": "(space|electric|fan|storage).?heater",
    "vacuum cleaner": "vacuum|hoover",
    "hair dryer": "hair.?dryer",
    "clothes iron": "^(clothes|steam)?.?iron$",
    "fridge freezer": "(fridge|refrigerator).*freezer",
    "freezer": "freezer",
    "fridge": "fridge|refrigerator",
    "kettle": "kettle",
    "coffee maker": "coffee",
    "microwave": "microwave",
    "toaster": "toaster",
    "stove": "stove|(?<![a-z])hob(?![a-z])",
    "oven": "oven",
    "dish washer": "dish.?wash",
    "washer dryer": "washer.?dryer",
    "washing machine": "washing|washer",
    "tumble dryer": "(tumble|laundry|clothes).?dryer|^dryer",
    "printer": "printer",
    "broadband router": "router",
    "television": "television|(?<![a-z])tv(?![a-z])",
    "computer monitor": "monitor|lcd",
    "laptop computer": "laptop|notebook",
    "server computer": "server",
    "desktop computer": "desktop|computer|imac|(?<![a-z])pc(?![a-z])",
    "light": "lamp|light",
}
# NILMTK finds each of these by the other's name too. So `elec["fridge"]` needs them numbered in one row.
SYNONYMS = {"freezer": "fridge", "fridge freezer": "fridge", "washer dryer": "washing machine"}


class Submeter(NamedTuple):
    number: int  # The same in every building that has it.
    name: str
    type: str
    owned: Bools  # Per profile.


def appliance_type(name: str) -> str:
    return next((kind for kind, words in TYPES.items() if re.search(words, name.lower())), "unknown")


def write(source: Source, file: BinaryIO) -> None:
    whole, solar = source.request, source.sampler.mains.solar
    last = replace(whole, offset=whole.offset + whole.steps).start
    require(last.timestamp() * 1e9 < 2**63, "NILMTK's timestamps end in 2262; give an earlier --start")
    with h5py.File(file, "w", track_order=True) as store:
        _set_attributes(store, CLASS="GROUP", PYTABLES_FORMAT_VERSION="2.1", metadata=_dataset(source))
        blank, row_type = _blank_meter(store, source), h5py.h5t.py_create(ROW)
        for part in source.parts(lambda part: part):
            rows, at = np.empty(part.request.steps, ROW), part.request.offset - whole.offset
            rows["index"] = part.times.astype("datetime64[ns]").view(np.int64)
            readings = [part.mains, *([] if whole.total else part.values()), *([part.solar] if solar else [])]
            # Through h5py's low level, since `table[a:b] = rows` works out the types anew for every meter.
            memory, file_space = h5py.h5s.create_simple(rows.shape), blank["table"].id.get_space()
            file_space.select_hyperslab((at,), rows.shape)
            submeters = _submeters(source.sampler, part.request)
            for profile in range(part.request.rows):
                if at == 0:
                    own = [meter for meter in submeters if meter.owned[profile]]
                    tables = _add_building(store, part.request.first + profile + 1, own, blank)
                for number, table in tables.items():
                    rows[BLOCK][:, 0] = readings[number - 1][profile]
                    table.write(memory, file_space, rows, row_type)


def _submeters(sampler: Sampler, request: Request) -> list[Submeter]:
    span, solar = request.span, sampler.mains.solar
    loads = {} if request.total else {name: sampler.loads[name] for name in request.appliances}
    found = [(name, appliance_type(load.appliance), load.owned(span)) for name, load in loads.items()]
    if solar:  # NILMTK has no type for it.
        found.append(("solar", "unknown", solar.roofs(span)["kwp"] > 0))
    return [
        Submeter(number, name, kind, np.array([owned.any()]) if request.sum else owned)
        for number, (name, kind, owned) in enumerate(found, start=2)
    ]


def _set_attributes(item: h5py.HLObject, **values: Any) -> None:
    """As PyTables stores them: text as it is, and anything else as a pickle, here of plain data only."""
    for name, value in values.items():
        if isinstance(value, str):
            item.attrs[name] = np.array(value.encode(), h5py.string_dtype("utf-8", len(value)))
        else:
            item.attrs[name] = np.bytes_(pickle.dumps(value, protocol=0))


def _dataset(source: Source) -> dict[str, Any]:
    period_s = source.request.period_s
    period = int(period_s) if period_s % 1 == 0 else period_s
    power = {"physical_quantity": "power", "type": "active", "lower_limit": -(10**9), "upper_limit": 10**9}
    device = {"model": DEVICE, "sample_period": period, "max_sample_period": period, "measurements": [power]}
    return {
        "name": "CAG",
        "timezone": source.request.tz,
        "meter_devices": {DEVICE: device},
        "cag": source.metadata,
    }


def _add_building(
    store: h5py.File, building: int, submeters: list[Submeter], blank: h5py.Group
) -> dict[int, h5py.h5d.DatasetID]:
    """Describe a building, and return its meters' empty tables by their numbers."""
    meters: dict[int, dict[str, Any]] = {1: {"site_meter": True}}
    meters |= {x.number: {"submeter_of": 1} for x in submeters}
    appliances, counts = [], Counter[str]()
    for number, name, kind, _ in sorted(submeters, key=lambda x: x.type in SYNONYMS):
        counts[family := SYNONYMS.get(kind, kind)] += 1
        appliances.append(
            {"type": kind, "instance": counts[family], "meters": [number], "original_name": name}
        )
    for number, meter in meters.items():
        meter |= {"device_model": DEVICE, "data_location": f"/building{building}/elec/meter{number}"}
    group = store.create_group(f"building{building}", track_order=True)  # Which lifts a 64 kB limit.
    _set_attributes(group, metadata={"instance": building, "elec_meters": meters, "appliances": appliances})
    for meter in meters.values():
        store.copy(blank, meter["data_location"])
    return {number: h5py.h5d.open(group.id, f"elec/meter{number}/table".encode()) for number in meters}


def _blank_meter(store: h5py.File, source: Source) -> h5py.Group:
    """One with no name, and so not kept. Copying it is several times faster than setting attributes."""
    group = store.create_group(None)
    levels = {"names": ["physical_quantity", "type"], "type": "MultiIndex"}
    _set_attributes(
        group,
        pandas_type="frame_table",
        pandas_version="0.15.2",
        table_type="appendable_frame",
        index_cols=[(0, "index")],
        values_cols=[BLOCK],
        non_index_axes=[(1, COLUMNS)],
        info={1: levels, "index": {"tz": source.request.tz}},
    )
    table = group.create_dataset("table", (source.request.steps,), ROW)
    block = {f"{BLOCK}_kind": COLUMNS, f"{BLOCK}_dtype": "float32"}
    _set_attributes(table, CLASS="TABLE", VERSION="2.7", index_kind="datetime64", **block)
    return group
