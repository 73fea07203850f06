"""Which files to read, and with which reader. A new kind of file is a module here and a line in `READERS`."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.progress import progress
from cag_training.reading.channel import Channel
from cag_training.reading.headers import name_from_path
from cag_training.reading.inputs import Input
from cag_training.reading.joining import Parts
from cag_training.reading.notes import Notes, listed
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources import data_sets, exports, hdf5, profiles, text

READERS: dict[str, Callable[[Path, Input], list[Channel]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), text.read_text),
    **dict.fromkeys((".parquet", ".pq"), exports.read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), text.read_workbook),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), hdf5.read_hdf5),
    ".npz": profiles.read_npz,
}
_NO_DATA = re.compile("readme|licen", re.IGNORECASE)
_HOUSE = re.compile(r"(?:clean_|raw_)?house_?(\d+)(?:_part\d+)?(?:\.csv(?:\.\w+)?)?", re.IGNORECASE)


def read_data(data: Any, options: ReadOptions, notes: Notes) -> tuple[list[Path], Parts]:
    """Every file that was opened, and the channels of each file, or of a DataFrame."""
    if isinstance(data, pd.DataFrame | pd.Series):
        files, source = {}, Input("the DataFrame", "power", options, notes)
        parts = [exports.read_frame(pd.DataFrame(data), source)]
    else:
        files, parts = _find([data] if isinstance(data, str | os.PathLike) else [*data], options, notes), []
        with progress("Reading files", sum(file.stat().st_size for file in files)) as advance:
            for file in files:
                parts.append(_read_file(file, Input(str(file), name_from_path(file), options, notes)))
                advance(file.stat().st_size)
    if options.homes == "files":
        homes = files.values() or ["home"]
        parts = [[replace(x, home=home) for x in part] for home, part in zip(homes, parts, strict=True)]
    return list(dict.fromkeys([*files, *filter(None, map(data_sets.labels_of, files))])), parts


def _find(given: list[Any], options: ReadOptions, notes: Notes) -> dict[Path, str]:
    """The files named and those in the folders named, each once, with its home under --homes files."""
    weather = Path(options.weather).resolve() if isinstance(options.weather, str | os.PathLike) else None
    files: dict[Path, tuple[Path, Path]] = {}  # Each file, and the file or folder that is its home.
    houses: dict[Path, int] = {}
    for each in given:
        if not isinstance(each, str | os.PathLike):
            raise CagError(f"data must be paths or a pandas DataFrame, but it holds a {type(each).__name__}")
        if not (path := Path(each)).exists():
            raise CagError(f"{path}: no such file or folder")
        holds_homes = len(given) == 1 and path.is_dir() and not (path / data_sets.LABELS).exists()
        for file in _in_folder(path, notes) if path.is_dir() else [path]:
            home = path / file.relative_to(path).parts[0] if holds_homes else path
            if file.resolve() != weather or file == path:
                files.setdefault(file.resolve(), (file, home))
            if house := next(filter(None, map(_HOUSE.fullmatch, file.relative_to(path.parent).parts)), None):
                houses[file] = int(house[1])
    if not files:
        raise CagError("no data was given; name a file or a folder")
    names = _home_names(home for _, home in files.values())
    found = {file: names[home] for file, home in files.values()}
    # REFIT, REDD and UK-DALE number their houses, and use one name for other appliances in each.
    if not houses or (options.homes and options.building is None):
        return found
    chosen = options.choose_building(set(houses.values()), os.path.commonpath(files), "files")
    return {file: home for file, home in found.items() if houses.get(file, chosen) == chosen}


def _home_names(homes: Iterable[Path]) -> dict[Path, str]:
    """Their names without endings, or their paths where those clash. The parts of a REFIT house share one."""
    paths = {home: re.sub(r"_part\d+(?=\.csv)", "", str(home), flags=re.IGNORECASE) for home in homes}
    stems = {x: re.sub(r"(\.[a-z]\w{1,6}){1,2}$", "", Path(x).resolve().name) for x in paths.values()}
    clash = len(set(stems.values())) < len(stems)
    return {home: path if clash else stems[path] or path for home, path in paths.items()}


def _read_file(path: Path, source: Input) -> list[Channel]:
    if path.suffix.lower() in (".json", ".zip", ".mat", ".npy", ".pkl", ".pickle", ".db", ".tar", ".tgz"):
        raise source.stop(f"CAG reads no {path.suffix} files; unpack or export it to {listed(READERS)}")
    if meter := data_sets.meter_of(path):
        return data_sets.read_meter(path, replace(source, name=meter))
    return READERS.get(_suffix(path), text.read_text)(path, source)


def _suffix(path: Path) -> str:
    packed = path.suffix.lower() in (".gz", ".gzip", ".bz2", ".xz")
    return (Path(path.stem).suffix.lower() or ".csv") if packed else path.suffix.lower()


def _in_folder(folder: Path, notes: Notes) -> list[Path]:
    files: list[Path] = []
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
        if hidden or not path.is_file() or path.name == data_sets.LABELS:
            continue
        if _suffix(path) not in READERS or _NO_DATA.match(path.name) or data_sets.is_extra(path):
            notes.add(str(path), "left out, as not a recording of a known kind")
        else:
            files.append(path)
    if not files:
        raise CagError(f"{folder}: holds no recordings; CAG reads {listed(READERS)}")
    return files
