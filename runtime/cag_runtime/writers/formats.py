"""The formats: how each is named, what it needs, and which function writes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from cag_runtime.errors import CagError
from cag_runtime.extras import require_extra
from cag_runtime.writers.source import Source

Location = str | PathLike[str]


@dataclass(frozen=True)
class Format:
    endings: tuple[str, ...]
    writer: str  # "module:function" in this package, imported on use. It takes a source and a path.
    extra: str | None = None
    # The least that a value takes on disk, and that a step of a profile takes besides its values.
    value_bytes: float = 0
    row_bytes: float = 0

    def least_bytes(self, source: Source) -> float:
        request = source.request
        row = (len(request.names) + len(source.derived)) * self.value_bytes + self.row_bytes
        return request.rows * request.steps * row

    def write(self, source: Source, path: Path) -> None:
        resolve_name(f"{__package__}.{self.writer}")(source, path)


class Output(NamedTuple):
    path: Path
    format: Format


FORMATS = {
    "npz": Format((".npz",), "npz:write_npz", None, 4),
    "csv": Format((".csv",), "csv:write_csv", None, 2, 45),
    "csv.gz": Format((".csv.gz",), "csv:write_csv_gz", None, 0.02, 2),
    "parquet": Format((".parquet", ".pq"), "parquet:write_parquet", "parquet", 0.18, 0.18),
    "hdf5": Format((".h5", ".hdf5"), "hdf5:write_hdf5", "hdf5", 4),
    "nilmtk": Format((".nilmtk.h5",), "nilmtk:write_nilmtk", "hdf5", 12),
}
EVENT_FORMATS = {
    "csv": Format((".csv",), "events:write_events"),
    "csv.gz": Format((".csv.gz",), "events:write_events_gz"),
}
PLOT_FORMATS = {kind: Format((f".{kind}",), f"plot:write_{kind}", "plot") for kind in ("png", "svg", "pdf")}


def choose_output(location: Location, formats: Mapping[str, Format], name: str | None = None) -> Output:
    """In the format that is named, or else in the one with the longest ending that the file has."""
    path = Path(location).expanduser()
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
    return Output(path, formats[name])
