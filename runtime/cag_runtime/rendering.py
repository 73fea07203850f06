"""Rendering: a plan becomes watts, block by block, through the generators and the scalers."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys, unroll
from cag_runtime.generators import Session
from cag_runtime.joins import blend
from cag_runtime.manifest import Appliance, Cluster
from cag_runtime.planning.spans import Segments, Span

IDLE_LENGTH = 2**20  # What the idle cluster's generator is told of its endless segment.
CALL_VALUES = 2**17  # Values per call of a generator: its intermediates then fit in the CPU's cache.
CALL_ROWS = 4096
TABLE_VALUES = 2**16  # Entries that the look-up tables of one appliance's scalers share.
CONSTANT_WIDTH = 64


def _windows(flat: Floats, width: int) -> Floats:
    """A writeable view of every run of `width` values."""
    return np.ndarray((max(len(flat) - width + 1, 0), width), flat.dtype, flat.data, strides=flat.strides * 2)


class Scalers:
    """Every cluster's map from [-1, 1] to watts, as one finely stepped look-up table."""

    def __init__(self, clusters: Sequence[Cluster]) -> None:
        size = max(TABLE_VALUES // max(len(clusters), 1), 385)
        grid = np.linspace(0, 1, size)
        self._table = np.empty(len(clusters) * size, np.float32)
        for row, cluster in zip(self._table.reshape(-1, size), clusters, strict=True):
            last = len(cluster.scaler_w) - 1
            row[:] = np.interp(grid * last, np.arange(last + 1), cluster.scaler_w)
        self.top_w = float(self._table.max(initial=0))
        self._half = np.float32((size - 1) / 2)
        self._middles = (np.arange(len(clusters)) * size + size / 2).astype(np.float32)

    def watts(self, values: Floats, clusters: Ints) -> Floats:
        """Overwrites `values`, which is (rows, width)."""
        values *= self._half
        # NumPy adds one number, or a whole array, much faster than a column.
        middles = self._middles[clusters]
        values += (
            middles[0]
            if (middles == middles[0]).all()
            else middles.repeat(values.shape[1]).reshape(values.shape)
        )
        return self._table.take(values.astype(np.intp), mode="clip", out=values)


class Renderer:
    def __init__(self, appliance: Appliance, sessions: Sequence[Session]) -> None:
        self._sessions, self._idle = sessions, appliance.idle
        self._widths = [*(generator.width for generator in appliance.generators), CONSTANT_WIDTH]
        # Constant levels count as one more generator, after the real ones.
        self._source = np.array(
            [len(sessions) if c.generator is None else c.generator for c in appliance.clusters], np.int64
        )
        self._rank = np.empty_like(self._source)
        self._rank[np.argsort(self._source, kind="stable")] = unroll(np.bincount(self._source))[1]
        self._levels = np.array([cluster.scaler_w[0] for cluster in appliance.clusters], np.float32)
        self._scalers = Scalers(appliance.clusters)

    def render(self, span: Span, segments: Segments | None, idle_keys: Keys) -> Floats:
        """(profiles, steps) watts. The first and last `joins.MARGIN` steps are not final."""
        watts = np.empty((span.n, span.hi - span.lo), np.float32)
        idle_source = -1 if self._idle is None else self._source[self._idle]
        if self._idle is not None and idle_source < len(self._sessions):
            self._lay_idle(watts, span, self._idle, idle_keys)
        else:
            watts.fill(0 if self._idle is None else self._levels[self._idle])
        if segments is None:
            return watts
        shown = np.maximum(segments.start, span.lo) < np.minimum(segments.stop, span.hi)
        sources = self._source[segments.cluster]
        for source in range(len(self._widths)):
            chosen = shown & (sources == source)
            if source == idle_source == len(self._sessions):
                chosen &= segments.cluster != self._idle
            if len(which := np.flatnonzero(chosen)):
                self._fill(watts, span, source, segments, which)
        blend(watts, span, segments, shown & (sources < len(self._sessions)), self._scalers.top_w)
        return watts

    def _generate(self, source: int, cluster: Ints, length: Ints, block: Ints, *keys: Keys) -> Floats:
        """(rows, width) watts."""
        if source == len(self._sessions):
            return np.repeat(self._levels[cluster, None], CONSTANT_WIDTH, axis=1)
        values = self._sessions[source].blocks(self._rank[cluster], length, block, *keys)
        return self._scalers.watts(values, cluster)

    def _lay_idle(self, watts: Floats, span: Span, cluster: int, keys: Keys) -> None:
        """Fill everything from one endless segment per profile, for the uses to be written over."""
        source = int(self._source[cluster])
        width = self._widths[source]
        rows, stop = max(CALL_VALUES // width, 1), -(-span.hi // width)
        for first in range(span.lo // width, stop, rows):
            blocks = np.arange(first, min(first + rows, stop))
            low, high = max(first * width, span.lo), min((first + rows) * width, span.hi)
            for profile in range(0, span.n, homes := rows // len(blocks)):
                key = keys[profile : profile + homes].repeat(len(blocks))
                block = np.tile(blocks, len(key) // len(blocks))
                values = self._generate(source, block * 0 + cluster, block * 0 + IDLE_LENGTH, block, key, key)
                wanted = values.reshape(-1, len(blocks) * width)[
                    :, low - first * width : high - first * width
                ]
                watts[profile : profile + homes, low - span.lo : high - span.lo] = wanted

    def _fill(self, watts: Floats, span: Span, source: int, segments: Segments, which: Ints) -> None:
        """Write the blocks of these segments, as far as they lie within the span."""
        width, flat, start = self._widths[source], watts.reshape(-1), segments.start[which]
        begin, end = np.maximum(span.lo - start, 0), np.minimum(segments.stop[which], span.hi) - start
        owners, blocks = unroll((end - 1) // width - begin // width + 1)
        blocks += (begin // width)[owners]
        origin = segments.profile[which] * watts.shape[1] + start - span.lo
        windows = _windows(flat, width)
        rows = min(max(CALL_VALUES // width, 1), CALL_ROWS)
        for at in range(0, len(owners), rows):
            owner, block = owners[at : at + rows], blocks[at : at + rows]
            index = which[owner]
            keys = segments.key[index], segments.use_key[index]
            values = self._generate(source, segments.cluster[index], segments.length[index], block, *keys)
            offset = block * width
            low = np.maximum(begin[owner] - offset, 0)
            count, target = np.minimum(end[owner] - offset, width) - low, origin[owner] + offset + low
            full = (count == width).nonzero()[0]
            windows[target[full]] = values.take(full, axis=0)
            count[full] = 0
            before, places = count.cumsum() - count, np.arange(count.sum())
            taken = values.take(places + (np.arange(0, values.size, width) + low - before).repeat(count))
            places += (target - before).repeat(count)
            flat[places] = taken
