"""HDF5 files: CAG's own, NILMTK's, tables from pandas, and plain arrays."""

from pathlib import Path

import h5py
import pandas as pd

from cag_training.reading.channel import Channel
from cag_training.reading.headers import name_from_path
from cag_training.reading.notes import Notes
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources import nilmtk, profiles
from cag_training.reading.sources.frames import read_frame
from cag_training.reading.sources.stores import attribute, decoded, load, load_frame, open_store


def read_hdf5(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    with open_store(path) as store:
        if attribute(store, "format") == profiles.HDF5_FORMAT:
            return profiles.read_profile_store(store, options, notes)
        if nilmtk.buildings_of(store):
            return nilmtk.read_store(store, options, notes)
        frames = _frames(store, notes, set())
    if not frames:
        notes.add(str(path), "holds no table")
    channels = []
    for key, frame in frames.items():
        where, name = (f"{path}, {key}", Path(key).name) if len(frames) > 1 else (str(path), "")
        channels += read_frame(frame, where, name or name_from_path(path), options, notes)
    return channels


def _frames(group: h5py.Group, notes: Notes, seen: set[h5py.Group]) -> dict[str, pd.DataFrame]:
    """The tables in and below `group`. Its one-dimensional arrays are the columns of one."""
    if "pandas_type" in group.attrs:
        return {group.name: load_frame(group)}
    seen.add(group)  # Links can make a loop.
    frames: dict[str, pd.DataFrame] = {}
    columns = {}
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            frames |= {} if item in seen else _frames(item, notes, seen)
        elif not isinstance(item, h5py.Dataset) or item.ndim != 1:
            notes.add(group.file.filename, f"left out {name}, which is not a column")
        elif item.dtype.names:
            rows = load(item)
            frames[item.name] = pd.DataFrame({field: decoded(rows[field]) for field in item.dtype.names})
        else:
            unit = attribute(item, "units") or attribute(item, "unit")
            columns[f"{name} ({unit})" if unit else name] = decoded(load(item))
    return frames | ({group.name: pd.DataFrame(columns)} if columns else {})
