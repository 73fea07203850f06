"""HDF5: the arrays of the .npz as datasets, and its metadata as attributes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.profiles import Profiles
from cag_runtime.request import Request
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
    names = stored_names(whole.appliances, partial(escaped, unsafe=UNSAFE))
    if source.noisy:
        names["_mains"] = "_mains"

    def encode(part: Profiles) -> tuple[Request, list[Floats]]:
        return part.request, [*part.values(), *([part.mains] if source.noisy else [])]

    with new_store(path) as store:
        store.attrs.update(source.metadata | {"format": "cag-profiles"})
        datasets = [store.create_dataset(key, (whole.n, whole.steps), np.float32) for key in names.values()]
        for name, dataset in zip(names, datasets, strict=True):
            dataset.attrs.update(name=escaped(name), units="W")
        for part, arrays in source.parts(encode):
            row, column = part.first - whole.first, part.offset - whole.offset
            for dataset, watts in zip(datasets, arrays, strict=True):
                dataset[row : row + part.n, column : column + part.steps] = watts
