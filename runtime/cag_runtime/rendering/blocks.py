"""Turning blocks into watts. A block is the steps of one row of a generator's output."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys, select
from cag_runtime.model.generators import Generator
from cag_runtime.model.manifest import Appliance
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.scalers import Scalers

CALL_VALUES = 2**16  # Values per call of a generator: its intermediates then fit in the CPU's cache.
# onnxruntime rounds differently the rows that do not fill its last vector, and a value would then
# depend on what else was asked for. So every call gets a multiple of this many rows.
ROW_MULTIPLE = 16

OpenSession = Callable[[Generator], Session]  # It opens each one once.


class Rows(NamedTuple):
    """A row for each."""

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

    @cached_property
    def _scalers(self) -> Scalers:
        return Scalers(self._clusters, self._make.peak_w)

    @cached_property
    def _constants_w(self) -> Floats:
        return np.array([[min(x.scaler_w[0], self._make.peak_w)] for x in self._clusters], np.float32)

    def fill(self, blocks: Rows, out: Floats) -> None:
        """`out` is (blocks, width)."""
        session = self._open_session(self._generator) if self._generator else None
        step = max(CALL_VALUES // self.width // ROW_MULTIPLE, 1) * ROW_MULTIPLE
        for at in range(0, len(out), step):
            some, watts = select(blocks, slice(at, at + step)), out[at : at + step]
            if session:
                noise = session.noise.draw(some.key, some.use_key, some.number)
                block = some.number.astype(np.float32)
                inputs = {"noise": noise, "cluster": some.cluster, "length": some.length, "block": block}
                self._scalers.write(session.run(inputs), some.cluster, watts)
            else:
                watts[:] = self._constants_w[some.cluster]
            if self._levelled:
                watts += some.level_w.repeat(self.width).reshape(watts.shape)
                watts.clip(0, self._make.top_w, out=watts)
