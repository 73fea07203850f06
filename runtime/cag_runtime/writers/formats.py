"""The formats: how each is named, what it needs, and which module writes it."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import NamedTuple

from cag_runtime.errors import CagError
from cag_runtime.extras import require_extra
from cag_runtime.writers.source import Source

Location = str | PathLike[str]


class Format(NamedTuple):
    endings: tuple[str, ...]
    module: str  # In this package, and imported on use. Its `write` takes a source and an open file.
    extra: str | None = None
    # The least that a value takes on disk, and that a step of a profile takes besides its values.
    value_bytes: float = 0
    row_bytes: float = 0

    def write(self, source: Source, path: Path) -> None:
        with path.open("wb+") as file:  # Through a Python file, a full disk is a plain OSError.
            import_module(f"{__package__}.{self.module}").write(replace(source, ending=self.endings[0]), file)


Output = tuple[Path, Format]

FORMATS = {
    "npz": Format((".npz",), "npz", None, 4),
    "csv": Format((".csv",), "csv", None, 2, 45),
    "csv.gz": Format((".csv.gz",), "csv", None, 0.02, 2),
    "parquet": Format((".parquet", ".pq"), "parquet", "parquet", 0.18, 0.18),
    "hdf5": Format((".h5", ".hdf5"), "hdf5", "hdf5", 4),
    "nilmtk": Format((".nilmtk.h5",), "nilmtk", "hdf5", 12),
}
EVENT_FORMATS = {name: Format((f".{name}",), "events") for name in ("csv", "csv.gz")}
PLOT_FORMATS = {name: Format((f".{name}",), "plot", "plot") for name in ("png", "svg", "pdf")}


def choose_output(location: Location, formats: Mapping[str, Format], name: str | None = None) -> Output:
    """In the format that is named, or else in the one with the longest ending that the file has."""
    path = Path(expanduser(location))  # noqa: PTH111, since Path's own raises for a name such as ~old.csv.
    endings = {ending: key for key, format in formats.items() for ending in format.endings}
    found = [ending for ending in endings if path.name.lower().endswith(ending)]
    implied = endings[max(found, key=len)] if found else None
    if name is None or (name, implied) == ("csv", "csv.gz"):
        name = implied
    if name is None:
        raise CagError(f"cannot tell the format of {path}; end its name with one of {', '.join(endings)}")
    if name not in formats:
        raise CagError(f"unknown format {name!r}; give one of {', '.join(formats)}")
    if extra := formats[name].extra:
        require_extra(extra, f"writing {path}")
    return path, formats[name]
