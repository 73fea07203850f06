"""HDF5 files: CAG's own, NILMTK's, tables from pandas, and plain arrays.

PyTables, and so `pandas.read_hdf`, unpickles attributes as it opens a file. Only h5py is used here, so that a
stranger's file runs no code.
"""

import io
import pickle
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (it lets h5py read the blosc filter, which NILMTK uses)
import numpy as np
import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.times import parse_zone
from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.headers import role_of
from cag_training.reading.notes import opening
from cag_training.reading.options import Input
from cag_training.reading.sources.exports import FACTS, check_size, from_arrays, read_frame


def read_hdf5(path: Path, source: Input) -> list[Channel]:
    with opening(path, "HDF5"), h5py.File(path, "r") as store:
        _check_links(store, source)
        if attribute(store, "format") == "cag-profiles":
            # A name that HDF5 cannot hold as a key, such as one with a slash, is kept in an attribute.
            arrays = {str(attribute(array, "name") or key): load(array) for key, array in store.items()}
            return from_arrays(arrays, {x: attribute(store, x) for x in FACTS}, source)
        named = [key for key in store if re.fullmatch(r"building\d+", key) and "elec" in store[key]]
        if buildings := {int(key[8:]): store[key] for key in named}:
            return _read_nilmtk(buildings, attribute(store, "metadata") or {}, source)
        frames = _frames(store, source, set())
    channels = []
    for key, frame in frames.items():
        own = replace(source, where=f"{path}, {key}", name=Path(key).name or source.name)
        channels += read_frame(frame, own if len(frames) > 1 else source)
    return channels


def _frames(group: h5py.Group, source: Input, seen: set[h5py.Group]) -> dict[str, pd.DataFrame]:
    """The tables in and below `group`. Its one-dimensional arrays are the columns of one."""
    if "pandas_type" in group.attrs:
        return {group.name: _load_table(group) if "table" in group else _load_fixed(group)}
    seen.add(group)  # Links can make a loop.
    frames: dict[str, pd.DataFrame] = {}
    columns = {}
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            frames |= {} if item in seen else _frames(item, source, seen)
        elif not isinstance(item, h5py.Dataset) or item.ndim != 1:
            source.leave_out(name, "it is not a column")
        elif item.dtype.names:
            rows = load(item)
            frames[item.name] = pd.DataFrame({field: decoded(rows[field]) for field in item.dtype.names})
        else:
            unit = attribute(item, "units") or attribute(item, "unit")
            columns[f"{name} ({unit})" if unit else name] = decoded(load(item))
    return frames | ({group.name: pd.DataFrame(columns)} if columns else {})


def _read_nilmtk(buildings: dict[int, h5py.Group], metadata: Any, source: Input) -> list[Channel]:
    """A table per meter under `/buildingN/elec`, described by each building's metadata."""
    options, generated = source.options, "cag" in metadata  # By cag-sample, with a building per profile.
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
        elif role != "appliance" or source.options.wants(name):
            for leg in legs:
                own, whole = (f"{name} L{leg}", name) if len(legs) > 1 else (name, "")
                found = _read_meter(building[f"elec/meter{leg}"], replace(source, name=own))
                channels += [replace(x, role=role, told=told, whole=whole, column=own) for x in found]
    return channels


def _read_meter(group: h5py.Group, source: Input) -> list[Channel]:
    """Its active power, or else its apparent. NILMTK keeps UTC, whether or not the index says so."""
    frame = _load_table(group)
    for kind in (kind for kind in ("active", "apparent") if ("power", kind) in frame):
        source.notes.add(source.name, f"read its {kind} power")
        watts = frame["power", kind].to_frame("Power (W)")
        return read_frame(watts.rename_axis("time (UTC)"), source)
    source.leave_out(source.name, "its meter logs no power")
    return []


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


def _check_links(store: h5py.File, source: Input) -> None:
    links: dict[str, Any] = {}
    store.visititems_links(links.__setitem__)
    outside = [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]
    items = (store[name] for name, link in links.items() if isinstance(link, h5py.HardLink))
    arrays = (item for item in items if isinstance(item, h5py.Dataset))
    for name in outside or [array.name[1:] for array in arrays if array.is_virtual or array.external]:
        raise source.stop(f"{name} refers to another file, which CAG never opens; copy its data in")


def load(dataset: h5py.Dataset) -> Any:
    check_size(dataset.nbytes, f"{dataset.file.filename}, {dataset.name}")
    return dataset[()]


class Inert:
    """Stands in for every class and function that a pickle names, and keeps the arguments it was given."""

    args: tuple[Any, ...] = ()

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __call__(self, *args: Any) -> "Inert":
        return Inert(*args)

    __setstate__ = __setitem__ = __call__  # What they would store is dropped.


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Inert]:
        return Inert


def attribute(item: h5py.HLObject, name: str) -> Any:
    """An attribute, or None. Of a pickled one, only lists, dicts, text and numbers come through."""
    value = item.attrs.get(name)
    if not isinstance(value, bytes):
        return None if isinstance(value, h5py.Empty) else value
    if value.endswith(b"."):  # PyTables tells pickles by the same sign.
        return _PlainUnpickler(io.BytesIO(value), encoding="latin1").load()
    return value.decode()


def decoded(values: Any) -> Any:
    """An array with text in place of bytes."""
    if values.dtype.kind == "S" or h5py.check_string_dtype(values.dtype):
        return np.char.decode(values.astype("S"), "utf-8")
    return values


def _load_table(group: h5py.Group) -> pd.DataFrame:
    table = group["table"]
    rows, info = load(table), attribute(group, "info") or {}
    columns = {}
    for field in attribute(group, "values_cols"):
        kind, tz = attribute(table, f"{field}_dtype"), info.get(field, {}).get("tz")
        block = rows[field].reshape(len(rows), -1)
        for name, values in zip(attribute(table, f"{field}_kind"), block.T, strict=True):
            if attribute(table, f"{field}_meta") == "category":
                names = _load_table(group[f"meta/{field}/meta"]).iloc[:, 0]
                values = names.reindex(values).to_numpy()
            columns[name] = _typed(values, kind, tz)
    index = _typed(rows["index"], attribute(table, "index_kind"), info.get("index", {}).get("tz"))
    return pd.DataFrame(columns).set_axis(pd.Index(index))


def _load_fixed(group: h5py.Group) -> pd.DataFrame:
    def array(name: str) -> Any:
        item = group.get(name)
        if item is None or item.dtype.kind == "O":
            raise CagError(
                f"{group.file.filename}, {group.name}: has pickled text or several levels of labels, "
                "which CAG does not open; save it with format='table', or as Parquet"
            )
        kind = attribute(item, "kind") or attribute(item, "value_type")
        return _typed(load(item), kind, attribute(item, "tz"))

    if "values" in group:
        return pd.DataFrame({attribute(group, "name") or "value": array("values")}, array("index"))
    columns: dict[str, Any] = {}
    for block in range(attribute(group, "nblocks")):
        values = array(f"block{block}_values")
        each = [values] if isinstance(values, pd.Index) else values.T
        columns |= dict(zip(array(f"block{block}_items"), each, strict=True))
    return pd.DataFrame(columns).set_axis(pd.Index(array("axis1")))


def _typed(values: Any, kind: Any, tz: Any) -> Any:
    if kind == "bool":
        return values.astype(bool)
    if not str(kind).startswith("datetime64"):
        return decoded(values)
    unit = next((unit for unit in ("s", "ms", "us") if kind.startswith(f"datetime64[{unit}")), "ns")
    moments = pd.DatetimeIndex(values.ravel().astype(f"datetime64[{unit}]"))
    if tz is None:
        return moments
    # A pickled zone is a call whose first argument is its name.
    name = tz.args[0] if isinstance(tz, Inert) and tz.args else tz
    return moments.tz_localize("UTC").tz_convert(parse_zone(name if isinstance(name, str) else "UTC"))
