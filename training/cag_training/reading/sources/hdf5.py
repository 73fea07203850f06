"""HDF5 files: CAG's own, NILMTK's, tables from pandas, and plain arrays."""

from dataclasses import replace
from pathlib import Path

import h5py
import pandas as pd

from cag_training.reading.channel import Channel
from cag_training.reading.inputs import Input
from cag_training.reading.sources import nilmtk, profiles
from cag_training.reading.sources.exports import read_frame
from cag_training.reading.sources.stores import attribute, decoded, load, load_frame, open_store


def read_hdf5(path: Path, source: Input) -> list[Channel]:
    with open_store(path) as store:
        if attribute(store, "format") == "cag-profiles":
            # A name that HDF5 cannot hold as a key, such as one with a slash, is kept in an attribute.
            arrays = {str(attribute(array, "name") or key): load(array) for key, array in store.items()}
            return profiles.from_arrays(arrays, {x: attribute(store, x) for x in profiles.FACTS}, source)
        if nilmtk.buildings_of(store):
            return nilmtk.read_store(store, source)
        frames = _frames(store, source, set())
    if not frames:
        source.note("holds no table")
    channels = []
    for key, frame in frames.items():
        own = replace(source, where=f"{path}, {key}", name=Path(key).name or source.name)
        channels += read_frame(frame, own if len(frames) > 1 else source)
    return channels


def _frames(group: h5py.Group, source: Input, seen: set[h5py.Group]) -> dict[str, pd.DataFrame]:
    """The tables in and below `group`. Its one-dimensional arrays are the columns of one."""
    if "pandas_type" in group.attrs:
        return {group.name: load_frame(group)}
    seen.add(group)  # Links can make a loop.
    frames: dict[str, pd.DataFrame] = {}
    columns = {}
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            frames |= {} if item in seen else _frames(item, source, seen)
        elif not isinstance(item, h5py.Dataset) or item.ndim != 1:
            source.note(f"left out {name}, which is not a column")
        elif item.dtype.names:
            rows = load(item)
            frames[item.name] = pd.DataFrame({field: decoded(rows[field]) for field in item.dtype.names})
        else:
            unit = attribute(item, "units") or attribute(item, "unit")
            columns[f"{name} ({unit})" if unit else name] = decoded(load(item))
    return frames | ({group.name: pd.DataFrame(columns)} if columns else {})
