"""Which files to read, and with which reader. A new kind of file is a module here and a line in `READERS`."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from cag_runtime.errors import CagError
from cag_training.reading.channel import Channel
from cag_training.reading.notes import Notes, listed
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources import excel, frames, hdf5, profiles, redd, text, tracebase

Reader = Callable[[Path, ReadOptions, Notes], list[Channel]]

READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), text.read_text),
    **dict.fromkeys((".parquet", ".pq"), frames.read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), excel.read_workbook),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), hdf5.read_hdf5),
    ".npz": profiles.read_npz,
}
_HOUSE = re.compile(r"(?:clean_|raw_)?house_?(\d+)(?:_part\d+)?(?:\.csv(?:\.\w+)?)?", re.IGNORECASE)


def find(paths: Iterable[str | os.PathLike[str]], options: ReadOptions, notes: Notes) -> dict[Path, str]:
    """The files named and those in the folders named, each once, with its home under --homes files."""
    given = list(paths)
    weather = Path(options.weather).resolve() if isinstance(options.weather, str | os.PathLike) else None
    files: dict[Path, tuple[Path, Path]] = {}  # Each file, and the file or folder that is its home.
    houses: dict[Path, int] = {}
    for each in given:
        if not isinstance(each, str | os.PathLike):
            raise CagError(f"data must be paths or a pandas DataFrame, but it holds a {type(each).__name__}")
        path = Path(each)
        if not path.exists():
            raise CagError(f"{path}: no such file or folder")
        holds_homes = len(given) == 1 and path.is_dir() and not (path / redd.LABELS).exists()
        for file in _in_folder(path, notes) if path.is_dir() else [path]:
            if file.resolve() != weather or file == path:
                files.setdefault(
                    file.resolve(), (file, path / file.relative_to(path).parts[0] if holds_homes else path)
                )
            if house := next(filter(None, map(_HOUSE.fullmatch, file.relative_to(path.parent).parts)), None):
                houses[file] = int(house[1])
    if not files:
        raise CagError("no data was given; name a file or a folder")
    names = _home_names({home for _, home in files.values()})
    found = {file: names[home] for file, home in files.values()}
    # REFIT, REDD and UK-DALE number their houses, and use one name for other appliances in each.
    if not houses or (options.homes and options.building is None):
        return found
    chosen = options.choose_building(set(houses.values()), os.path.commonpath(files), "files")
    return {file: home for file, home in found.items() if houses.get(file, chosen) == chosen}


def _home_names(homes: set[Path]) -> dict[Path, str]:
    """Their names without endings, or their paths where those clash. The parts of a REFIT house share one."""
    paths = {home: re.sub(r"_part\d+(?=\.csv)", "", str(home), flags=re.IGNORECASE) for home in homes}
    stems = {
        path: re.sub(r"(\.[a-z]\w{1,6}){1,2}$", "", Path(path).resolve().name) for path in paths.values()
    }
    clash = len(set(stems.values())) < len(stems)
    return {home: path if clash else stems[path] or path for home, path in paths.items()}


def with_labels(files: list[Path]) -> list[Path]:
    """The files, and the others that reading them opens."""
    return list(dict.fromkeys([*files, *filter(None, map(redd.labels_of, files))]))


def read_file(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    if redd.labels_of(path) or redd.is_fast_mains(path):
        return redd.read_channel(path, options, notes)
    if tracebase.is_day_file(path):
        return tracebase.read_day(path, options, notes)
    if path.suffix.lower() in (".json", ".zip", ".mat", ".npy", ".pkl", ".pickle", ".db", ".tar", ".tgz"):
        raise CagError(f"{path}: CAG reads no {path.suffix} files; unpack or export it to {listed(READERS)}")
    return READERS.get(_suffix(path), text.read_text)(path, options, notes)


def _suffix(path: Path) -> str:
    packed = path.suffix.lower() in (".gz", ".gzip", ".bz2", ".xz")
    return (Path(path.stem).suffix.lower() or ".csv") if packed else path.suffix.lower()


def _in_folder(folder: Path, notes: Notes) -> list[Path]:
    files: list[Path] = []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if not path.is_file() or any(part.startswith((".", "~$", "__MACOSX")) for part in parts):
            continue
        if (
            _suffix(path) not in READERS
            or path.name.lower().startswith(("readme", "licen"))
            or redd.is_extra(path)
        ):
            if path.name != redd.LABELS:
                notes.add(str(path), "left out, as not a recording of a known kind")
            continue
        files.append(path)
    if not files:
        raise CagError(f"{folder}: holds no recordings; CAG reads {listed(READERS)}")
    return files
