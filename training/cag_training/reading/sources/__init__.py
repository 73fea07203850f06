"""Which files to read, and with which reader. A new kind of file is a module here and a line in `READERS`."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cag_runtime.errors import require
from cag_runtime.progress import progress
from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.headers import name_from_path, role_of
from cag_training.reading.joining import Parts
from cag_training.reading.notes import Notes, listed, opening
from cag_training.reading.options import Input, ReadOptions
from cag_training.reading.sources import exports, hdf5, text
from cag_training.reading.tables import read_table

READERS: dict[str, Callable[[Path, Input], list[Channel]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), lambda *x: exports.read_any_table(*text.load_text(*x))),
    **dict.fromkeys((".parquet", ".pq"), exports.read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), text.read_workbook),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), hdf5.read_hdf5),
    ".npz": exports.read_npz,
}
_HOUSE = re.compile(r"(?:clean_|raw_)?house_?(\d+)(?:_part\d+)?(?:\.csv(?:\.\w+)?)?", re.IGNORECASE)
_ENDING = re.compile(r"(?i)(_part\d+)?(\.[a-z]\w{1,6}){1,2}$")  # The parts of a REFIT house are one home.
LABELS = "labels.dat"
_CHANNEL = re.compile(r"channel_(\d+)\.dat(\.\w+)?", re.IGNORECASE)
_TRACEBASE = re.compile(r"(dev(?:ice)?_\w+?)_\d{4}\.\d\d\.\d\d\.csv(\.\w+)?", re.IGNORECASE)


def read_data(data: Any, options: ReadOptions, notes: Notes) -> tuple[list[Path], Parts]:
    """Every file that was opened, and the channels of each file, or of a DataFrame."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return [], [exports.read_frame(pd.DataFrame(data), Input("the DataFrame", "power", options, notes))]
    files, parts = _find([data] if isinstance(data, str | os.PathLike) else [*data], options, notes), []
    top = os.path.commonpath([home.parent for home in files.values()])
    with progress("Reading files", sum(file.stat().st_size for file in files)) as advance:
        for file, home in files.items():
            parts.append(_read_file(file, Input(str(file), name_from_path(file), options, notes)))
            for channel in parts[-1] if options.homes == "files" else ():
                channel.home = os.path.relpath(home if home.is_dir() else _ENDING.sub("", str(home)), top)
            advance(file.stat().st_size)
    return list(dict.fromkeys([*files, *filter(None, map(_labels_of, files))])), parts


def _find(given: list[Any], options: ReadOptions, notes: Notes) -> dict[Path, Path]:
    """The files named and those in the folders named, each once, with the file or folder that is its home."""
    paths = given and all(isinstance(each, str | os.PathLike) for each in given)
    require(paths, "the data must be a file, a folder, a list of them or a pandas DataFrame")
    weather = Path(options.weather).resolve() if isinstance(options.weather, str | os.PathLike) else None
    files: dict[Path, tuple[Path, Path]] = {}
    houses: dict[Path, int] = {}
    for path in map(Path, given):
        require(path.exists(), f"{path}: no such file or folder")
        holds_homes = len(given) == 1 and path.is_dir() and not (path / LABELS).exists()
        for file in _in_folder(path, weather, notes) if path.is_dir() else [path]:
            home = path / file.relative_to(path).parts[0] if holds_homes else path
            files.setdefault(file.resolve(), (file, home.parent.resolve() / home.name))
            if house := next(filter(None, map(_HOUSE.fullmatch, file.relative_to(path.parent).parts)), None):
                houses[file] = int(house[1])
    # REFIT, REDD and UK-DALE number their houses, and use one name for other appliances in each.
    if not houses or (options.homes and options.building is None):
        return dict(files.values())
    chosen = options.choose_building(set(houses.values()), os.path.commonpath(files), "files")
    return {file: home for file, home in files.values() if houses.get(file, chosen) == chosen}


def _read_file(path: Path, source: Input) -> list[Channel]:
    if path.suffix.lower() in (".json", ".zip", ".mat", ".npy", ".pkl", ".pickle", ".db", ".tar", ".tgz"):
        raise source.stop(f"CAG reads no {path.suffix} files; unpack or export it to {listed(READERS)}")
    if meter := _meter_of(path):
        return _read_meter(path, replace(source, name=meter))
    return READERS.get(_suffix(path), READERS[".csv"])(path, source)


def _suffix(path: Path) -> str:
    packed = path.suffix.lower() in (".gz", ".gzip", ".bz2", ".xz")
    return (Path(path.stem).suffix.lower() or ".csv") if packed else path.suffix.lower()


def _in_folder(folder: Path, weather: Path | None, notes: Notes) -> list[Path]:
    files: list[Path] = []
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
        if hidden or not path.is_file() or path.name == LABELS or path.resolve() == weather:
            continue
        # UK-DALE keeps button presses, and a second record of the mains, beside its channels.
        extra = path.suffix == ".dat" and path.with_name(LABELS).is_file() and not _labels_of(path)
        if extra or _suffix(path) not in READERS or re.match("(?i)readme|licen", path.name):
            notes.add(str(path), "left out, as not a recording of a known kind")
        else:
            files.append(path)
    require(files, f"{folder}: holds no recordings; CAG reads {listed(READERS)}")
    return files


def _labels_of(path: Path) -> Path | None:
    """For a channel's file, the labels beside it."""
    labels = path.with_name(LABELS)
    return labels if _CHANNEL.fullmatch(path.name) and labels.is_file() else None


def _meter_of(path: Path) -> str | None:
    """A tracebase plug, or a channel's label, with its number if others have that label too. Else None."""
    if plug := _TRACEBASE.fullmatch(path.name):
        return plug[1]
    if not (file := _labels_of(path)):
        return MAINS if path.name.lower().startswith("mains.dat") else None
    with opening(file, "lines of a channel's number and its name"):
        rows = [line.split(maxsplit=1) for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
        labels = {int(channel): label.strip() for channel, label in rows}
    label = labels.get(number := int(_CHANNEL.sub(r"\1", path.name)), "")
    require(label, f"{file}: does not name channel {number}; add a line such as '{number} kettle'")
    return f"{label}_{number}" if list(labels.values()).count(label) > 1 else label


def _read_meter(path: Path, source: Input) -> list[Channel]:
    name = source.name
    if not source.options.wants(name) and (source.meaning(name).role or role_of(name)) == "appliance":
        return []  # A house can be gigabytes.
    frame = text.load_text(path, replace(source, notes=Notes()))[0].iloc[:, :2]
    frame.columns = ["time", "Power (W)"][: frame.shape[1]]
    return [replace(x, column=name) for x in read_table(frame, source.assuming(date_order="dmy"))]
