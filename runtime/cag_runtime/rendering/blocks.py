"""Turning blocks into watts. A block is the steps of one row of a generator's output."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys, select
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.generators import Cluster, Generator, NoiseSlice
from cag_runtime.rendering.generators import Bytes, Noise, Session

TABLE_VALUES = 2**15  # Entries that the look-up tables of one generator's scalers share.
CLUSTER_VALUES = 385, 2**13  # The fewest and the most for each.
CALL_VALUES = 2**16  # Values per call of a generator: its intermediates then fit in the CPU's cache.
# onnxruntime rounds differently the rows that do not fill its last vector, and a value would then
# depend on what else was asked for. So every call gets a multiple of this many rows.
ROW_MULTIPLE = 16

OpenSession = Callable[[Generator], Session]  # It opens each one once.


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


class BlockInputs(NamedTuple):
    """A row for each block."""

    cluster: Ints  # Counted among its source's.
    length: Floats  # Of its segment.
    number: Ints  # Within its segment.
    key: Keys
    use_key: Keys
    level_w: Floats


class ScaledGenerator:
    """One of a make's generators, with its clusters' scalers. With None, the make's constant clusters."""

    def __init__(self, make: Appliance, generator: int | None, open_session: OpenSession) -> None:
        self._make, self._open_session = make, open_session
        self._generator = None if generator is None else make.generators[generator]
        self._clusters = [cluster for cluster in make.clusters if cluster.generator == generator]
        self._levelled = any(cluster.level_w is not None for cluster in self._clusters)
        self.width = self._generator.width if self._generator else ROW_MULTIPLE  # Any would do.
        self._slices = self._generator.noise if self._generator else (NoiseSlice(1),)
        self.shape = repr((self.width, self._slices))  # Text, which sorts.

    @cached_property
    def noise(self) -> Noise:
        return Noise(self._slices)

    @cached_property
    def _scalers(self) -> Scalers:
        return Scalers(self._clusters, self._make.peak_w)

    @cached_property
    def _constants_w(self) -> Floats:
        return np.array([[min(x.scaler_w[0], self._make.peak_w)] for x in self._clusters], np.float32)

    def fill(self, blocks: BlockInputs, noise: Bytes, out: Floats) -> None:
        """`out` is (blocks, width)."""
        if self._generator:
            block = blocks.number.astype(np.float32)
            inputs = {"noise": noise, "cluster": blocks.cluster, "length": blocks.length, "block": block}
            self._scalers.write(self._open_session(self._generator).run(inputs), blocks.cluster, out)
        else:
            out[:] = self._constants_w[blocks.cluster]
        if self._levelled:
            out += blocks.level_w.repeat(self.width).reshape(out.shape)
            out.clip(0, self._make.top_w, out=out)


def fill_blocks(
    sources: Sequence[ScaledGenerator], counts: Sequence[int], blocks: BlockInputs, out: Floats
) -> None:
    """Sources of one `shape`, each with so many of the blocks. Those with few draw their noise together."""
    borders = list(pairwise(accumulate(counts, initial=0)))
    step = max(CALL_VALUES // out.shape[1] // ROW_MULTIPLE, 1) * ROW_MULTIPLE
    for at in range(0, len(out), step):
        some, watts = select(blocks, slice(at, at + step)), out[at : at + step]
        noise = sources[0].noise.draw(some.key, some.use_key, some.number)
        for source, (first, end) in zip(sources, borders, strict=True):
            if first < at + step and end > at:
                rows = slice(max(first - at, 0), end - at)
                source.fill(select(some, rows), noise[rows], watts[rows])
