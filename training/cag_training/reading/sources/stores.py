"""Opening a stranger's HDF5 file, and the pandas tables in it, without running or following anything.

PyTables, and so `pandas.read_hdf`, unpickles attributes as it opens a file. Only h5py is used here.
"""

import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (it lets h5py read the blosc filter, which NILMTK uses)
import numpy as np
import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.times import parse_zone
from cag_training.reading.notes import opening

MOST_BYTES = 8 * 2**30  # Of one array. A file of a few kilobytes can declare any size.


@contextmanager
def open_store(path: Path) -> Iterator[h5py.File]:
    with opening(path, "HDF5"), h5py.File(path, "r") as store:
        links: dict[str, Any] = {}
        store.visititems_links(links.__setitem__)
        outside = [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]
        items = (store[name] for name, link in links.items() if isinstance(link, h5py.HardLink))
        arrays = (item for item in items if isinstance(item, h5py.Dataset))
        outside = outside or [array.name[1:] for array in arrays if array.is_virtual or array.external]
        if outside:
            raise CagError(f"{path}: {outside[0]} refers to another file, which CAG never opens; copy it in")
        yield store


def load(dataset: h5py.Dataset) -> Any:
    check_size(dataset.nbytes, f"{dataset.file.filename}, {dataset.name}")
    return dataset[()]


def check_size(size: int, where: str) -> None:
    if size > MOST_BYTES:
        raise CagError(f"{where}: holds {size >> 30:,} GiB, over the limit of {MOST_BYTES >> 30}")


class Inert:
    """Stands in for every class and function that a pickle names, and keeps the arguments it was given."""

    args: tuple[Any, ...] = ()

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __call__(self, *args: Any) -> "Inert":
        return Inert(*args)

    def __setstate__(self, state: Any) -> None:
        pass

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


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


def load_frame(group: h5py.Group) -> pd.DataFrame:
    """What pandas stored in `group`, in its table or its fixed format."""
    return _load_table(group) if "table" in group else _load_fixed(group)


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
