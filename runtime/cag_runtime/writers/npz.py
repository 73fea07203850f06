"""NumPy's .npz: a zip of .npy files. `numpy.savez` needs whole arrays, so they are streamed here."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.writers.names import escaped, stored_names
from cag_runtime.writers.source import Source

# What would lead out of the folder that the zip is unpacked in, or make `numpy.load` pick another array.
UNSAFE = r"^/|\\|(?<=^[A-Za-z]):|\.\.(?=/)|\.(?=npy$)"


def write_npz(source: Source, path: Path) -> None:
    shape = source.request.rows, source.request.steps
    with ZipFile(path, "w") as archive:

        def member(name: str) -> IO[bytes]:
            return archive.open(f"{name}.npy", "w", force_zip64=True)

        def write_array(name: str, parts: Iterable[Floats]) -> None:
            header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
            with member(name) as file:
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(watts.data for watts in parts)

        names = stored_names(source.request.names, partial(escaped, unsafe=UNSAFE))
        with closing(source.arrays()) as arrays:
            for (name,), pieces in groupby(arrays, attrgetter("request.names")):
                write_array(names[name], (piece[name] for piece in pieces))
        for name in source.derived:  # A zip takes one member at a time, so each generates the homes again.
            with closing(source.parts(attrgetter(name))) as parts:
                write_array(f"_{name}", parts)
        for key, value in source.metadata.items():
            with member(f"_{key}") as file:
                np.save(file, value, allow_pickle=False)
