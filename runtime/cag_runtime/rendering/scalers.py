"""Scalers: from a generator's output to watts."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.generators import Cluster

TABLE_VALUES = 2**15  # Entries that the look-up tables of one generator's scalers share.
CLUSTER_VALUES = 385, 2**13  # The fewest and the most for each.


class Scalers:
    """One generator's clusters' maps from [-1, 1] to watts, as one finely stepped look-up table."""

    def __init__(self, clusters: Sequence[Cluster], peak_w: float) -> None:
        size = int(np.clip(TABLE_VALUES // len(clusters), *CLUSTER_VALUES))
        grid = np.linspace(0, 1, size)
        self._table = np.empty(len(clusters) * size, np.float32)
        for row, cluster in zip(self._table.reshape(-1, size), clusters, strict=True):
            last = len(cluster.scaler_w) - 1
            row[:] = np.interp(grid * last, np.arange(last + 1), cluster.scaler_w)
        np.minimum(self._table, peak_w, out=self._table)
        self._half = np.float32((size - 1) / 2)
        self._middles = (np.arange(len(clusters)) * size + size / 2).astype(np.float32)

    def write(self, values: Floats, clusters: Ints, out: Floats) -> None:
        """The watts of `values` into `out`. Both are (rows, width), and `values` is overwritten."""
        values *= self._half
        # NumPy adds a whole array faster than a column, casts to int32 faster than to int64,
        # and wraps an index faster than it checks one.
        values += self._middles.take(clusters).repeat(values.shape[1]).reshape(values.shape)
        self._table.take(values.astype(np.int32), mode="wrap", out=out)
