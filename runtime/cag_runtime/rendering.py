"""Rendering: a plan becomes watts, block by block, through the generators and the scalers."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cag_runtime.arrays import Floats, Ints, Keys, unroll
from cag_runtime.generators import Session
from cag_runtime.manifest import Appliance, Cluster
from cag_runtime.planning.spans import PlannedUses, Segments, Span

BLEND = 32  # Steps on each side of a smooth join over which its step in level is taken out.
MARGIN = 2 * BLEND  # Steps at each end of a rendering that only serve its neighbours.
IDLE_LENGTH = 2**20  # What the idle cluster's generator is told of its endless segment.
CALL_VALUES = 2**16  # Values per call of a generator: its intermediates then fit in the CPU's cache.
TABLE_VALUES = 2**16  # Entries that the look-up tables of one appliance's scalers share.
CONSTANT_WIDTH = 64


def _blend_weights() -> tuple[Floats, Floats]:
    """Weights that measure a join's step from a line fitted to each side, and the ramp that undoes it."""
    distance = np.arange(BLEND) + 0.5
    near = np.vander(distance[: BLEND // 2], 2)
    level_at_join = np.pad(np.linalg.pinv(near)[1], (0, BLEND // 2))
    ramp = (1 - distance / BLEND) / 2
    return np.r_[-level_at_join[::-1], level_at_join].round(9), np.r_[ramp[::-1], -ramp]


class Scalers:
    """Every cluster's map from [-1, 1] to watts, as one finely stepped look-up table."""

    def __init__(self, clusters: Sequence[Cluster]) -> None:
        self._size = max(TABLE_VALUES // max(len(clusters), 1), 1024)
        grid = (np.arange(self._size) / (self._size - 1)).astype(float)
        rows = [
            np.interp(grid * (len(c.scaler_w) - 1), np.arange(len(c.scaler_w)), c.scaler_w) for c in clusters
        ]
        self._table = np.array(rows, np.float32).ravel()

    def watts(self, values: Floats, clusters: Ints) -> Floats:
        """Overwrites `values`, which is (rows, width)."""
        half = np.float32((self._size - 1) / 2)
        values *= half
        values += (clusters * self._size + (half + 0.5)).astype(np.float32)[:, None]
        return self._table.take(values.astype(np.intp), mode="clip", out=values)


class Renderer:
    def __init__(self, appliance: Appliance, sessions: Sequence[Session]) -> None:
        self._sessions, self._idle = sessions, appliance.idle
        self._widths = [*(generator.width for generator in appliance.generators), CONSTANT_WIDTH]
        # Constant levels count as one more generator, after the real ones.
        self._source = np.array(
            [len(sessions) if c.generator is None else c.generator for c in appliance.clusters], np.int64
        )
        self._rank = np.array([(self._source[:i] == s).sum() for i, s in enumerate(self._source)], np.int64)
        self._levels = np.array([cluster.scaler_w[0] for cluster in appliance.clusters], np.float32)
        self._scalers = Scalers(appliance.clusters)
        self._measure, self._ramp = _blend_weights()

    def render(self, span: Span, uses: PlannedUses, segments: Segments | None, idle_keys: Keys) -> Floats:
        """(profiles, steps) watts. The first and last MARGIN steps are not final."""
        watts = np.empty((span.n, span.hi - span.lo), np.float32)
        idle_source = -1 if self._idle is None else self._source[self._idle]
        if self._idle is not None and idle_source < len(self._sessions):
            self._fill(watts, span, idle_source, *_idle_segments(span, uses, self._idle, idle_keys))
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
                part = segments.select(which)
                self._fill(watts, span, source, part, part.start)
        self._blend(watts, span, segments, shown & (sources < len(self._sessions)))
        return watts

    def _fill(self, watts: Floats, span: Span, source: int, segments: Segments, begin: Ints) -> None:
        """Write each segment from step `begin` to its stop."""
        width, flat = self._widths[source], watts.reshape(-1)
        begin = np.maximum(begin, span.lo) - segments.start
        end = np.minimum(segments.stop, span.hi) - segments.start
        first_block = begin // width
        owners, places = unroll((end - 1) // width - first_block + 1)
        origin = segments.profile * watts.shape[1] + segments.start - span.lo
        windows = sliding_window_view(flat, min(width, len(flat)), writeable=True)
        rows = max(CALL_VALUES // width, 1)
        for at in range(0, len(owners), rows):
            owner = owners[at : at + rows]
            block, cluster = first_block[owner] + places[at : at + rows], segments.cluster[owner]
            if source == len(self._sessions):
                values = np.repeat(self._levels[cluster, None], width, axis=1)
            else:
                keys = segments.key[owner], segments.use_key[owner]
                output = self._sessions[source].blocks(
                    self._rank[cluster], segments.length[owner], block, *keys
                )
                values = self._scalers.watts(output, cluster)
            offset = block * width
            target = origin[owner] + offset
            low = np.maximum(begin[owner] - offset, 0)
            count = np.minimum(end[owner] - offset, width) - low
            if len(full := np.flatnonzero(count == width)):
                windows[target[full]] = values[full]
            if len(part := np.flatnonzero(count < width)):
                count, low = count[part], low[part]
                before = count.cumsum() - count
                steps = np.arange(before[-1] + count[-1])
                taken = values.take(steps + np.repeat(part * width + low - before, count))
                flat[steps + np.repeat(target[part] + low - before, count)] = taken

    def _blend(self, watts: Floats, span: Span, segments: Segments, generated: np.ndarray) -> None:
        """Where the recording had no edge between two segments, take out the step between their levels."""
        usable = generated & (segments.length >= 2 * BLEND)
        after = np.flatnonzero(segments.smooth[1:] & usable[1:] & usable[:-1]) + 1
        join, profile = segments.start[after], segments.profile[after]
        meeting = (segments.stop[after - 1] == join) & (segments.profile[after - 1] == profile)
        meeting &= (join >= span.lo + BLEND) & (join <= span.hi - BLEND)
        meeting &= segments.stop[after] >= np.minimum(join + BLEND, span.hi)
        if meeting.any():
            windows = sliding_window_view(watts, 2 * BLEND, axis=1, writeable=True)
            where = profile[meeting], join[meeting] - span.lo - BLEND
            around = windows[where]
            step = (around * self._measure).sum(axis=1, keepdims=True)
            windows[where] = np.maximum(around + step * self._ramp, 0)


def _idle_segments(span: Span, uses: PlannedUses, cluster: int, keys: Keys) -> tuple[Segments, Ints]:
    """The times between uses, and where each begins. All are parts of one segment that starts at step 0."""
    places = np.arange(len(uses.start)) + uses.profile
    begin, stop = np.full(len(places) + span.n, span.lo), np.full(len(places) + span.n, span.hi)
    stop[places], begin[places + 1] = uses.start, uses.stop
    profile = np.repeat(np.arange(span.n), np.bincount(uses.profile, minlength=span.n) + 1)
    there = begin < stop
    profile, zero = profile[there], np.zeros(there.sum(), np.int64)
    key = keys[profile]
    return Segments(
        profile, zero, zero + IDLE_LENGTH, stop[there], zero + cluster, key, key, zero > 0
    ), begin[there]
