"""HDF5: the arrays of the .npz as datasets, and its metadata as attributes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from cag_runtime.writers.names import escaped, stored_names
from cag_runtime.writers.source import Source

UNSAFE = r"/|^\.$"  # What HDF5 would take for a group.


@contextmanager
def new_store(path: Path) -> Iterator[h5py.File]:
    # Through a Python file, where a full disk is a plain OSError.
    with path.open("wb+") as file, h5py.File(file, "w", track_order=True) as store:
        yield store


def write_hdf5(source: Source, path: Path) -> None:
    whole = source.request
    names = stored_names(whole.names, partial(escaped, unsafe=UNSAFE))
    names |= {f"_{name}": f"_{name}" for name in source.derived}
    with new_store(path) as store:
        store.attrs.update(source.metadata | {"format": "cag-profiles"})
        datasets = {}
        for name, key in names.items():
            datasets[name] = store.create_dataset(key, (whole.rows, whole.steps), np.float32)
            datasets[name].attrs.update(name=escaped(name), units="W")
        with closing(source.parts(lambda part: part) if source.derived else source.arrays()) as parts:
            for part in parts:
                row, column = part.request.first - whole.first, part.request.offset - whole.offset
                for name, watts in {**part, **{f"_{x}": getattr(part, x) for x in source.derived}}.items():
                    datasets[name][row : row + len(watts), column : column + watts.shape[1]] = watts
