"""HDF5: the arrays of the .npz as datasets, and its metadata as attributes."""

from functools import partial
from typing import BinaryIO

import h5py
import numpy as np

from cag_runtime.writers.names import escaped, stored_names
from cag_runtime.writers.source import Source

UNSAFE = r"/|^\.$"  # What HDF5 would take for a group.


def write(source: Source, file: BinaryIO) -> None:
    whole = source.request
    names = stored_names(whole.names, partial(escaped, unsafe=UNSAFE))
    names |= {f"_{name}": f"_{name}" for name in source.derived}
    with h5py.File(file, "w", track_order=True) as store:
        store.attrs.update(source.metadata | {"format": "cag-profiles"})
        datasets = {}
        for name, key in names.items():
            datasets[name] = store.create_dataset(key, (whole.rows, whole.steps), np.float32)
            datasets[name].attrs.update(name=escaped(name), units="W")
        for part in source.parts(lambda part: part):
            row, column = part.request.first - whole.first, part.request.offset - whole.offset
            for name, watts in {**part, **{f"_{x}": getattr(part, x) for x in source.derived}}.items():
                datasets[name][row : row + len(watts), column : column + watts.shape[1]] = watts
