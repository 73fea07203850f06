"""The tape: segments generated in whole blocks, end to end, before they are copied into place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, copy_runs, unroll
from cag_runtime.draws import Laws, derive, uniform
from cag_runtime.model.manifest import Appliance
from cag_runtime.planning.spans import Segments, Span
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.scalers import Scalers

CALL_VALUES = 2**16  # Values per call of a generator: its intermediates then fit in the CPU's cache.
CALL_ROWS = 4096
# onnxruntime rounds differently the rows that do not fill its last vector, and a value would then
# depend on what else was asked for. So every call gets a multiple of this many rows.
ROW_MULTIPLE = 16
CONSTANT_WIDTH = 16
FOR_LEVEL, FOR_SHARING, FOR_OPENING, FOR_CLOSING = range(4)  # The uniform draws of a segment.


class Tape(NamedTuple):
    """Step t of segment i, from `begin[i]` to `end[i]`, is `watts[zero[i] + t]`."""

    watts: Floats
    segments: Segments
    zero: Ints
    begin: Ints
    end: Ints

    def copy_to(self, out: Floats, span: Span) -> None:
        """Write what lies within the span over `out`, which is (profiles, steps)."""
        begin, end = np.maximum(self.begin, span.lo), np.minimum(self.end, span.hi)
        places = self.segments.profile * out.shape[1] + (begin - span.lo)
        copy_runs(self.watts, self.zero + begin, out, places, end - begin)


class _Track(NamedTuple):
    """One generator's part of a tape, with a row per block."""

    source: int
    segments: Ints
    counts: Ints  # Of each one's rows.
    block: Ints  # Per row: its number within its segment.
    place: slice


class Recorder:
    """Runs one appliance's generators and scalers."""

    def __init__(self, appliance: Appliance, sessions: Sequence[Session]) -> None:
        clusters, self._sessions = appliance.clusters, sessions
        # Constant levels count as one more generator, after the real ones.
        self._widths = [*(generator.width for generator in appliance.generators), CONSTANT_WIDTH]
        self._source = np.array(
            [len(sessions) if c.generator is None else c.generator for c in clusters], int
        )
        self._rank = np.empty_like(self._source)  # Per cluster: its number among its generator's.
        self._rank[np.argsort(self._source, kind="stable")] = unroll(np.bincount(self._source))[1]
        self._constants = np.array([min(x.scaler_w[0], appliance.peak_w) for x in clusters], np.float32)
        self.scalers, self.generated = Scalers(clusters, appliance.peak_w), self._source < len(sessions)
        levels = [np.zeros(1) if x.level_w is None else x.level_w for x in clusters]
        self._levels, self._shared_level = Laws(levels), appliance.shared_level
        self._levelled = {
            int(at) for at, x in zip(self._source, clusters, strict=True) if x.level_w is not None
        }
        highest = max(
            (x.scaler_w.max() + law.max() for x, law in zip(clusters, levels, strict=True)), default=0
        )
        self.top_w = float(np.float32(min(highest, appliance.peak_w)))

    def record(self, segments: Segments, begin: Ints, end: Ints) -> Tape:
        """Generate each segment from its step `begin` to its step `end`."""
        sources = np.where(begin < end, self._source.take(segments.cluster), -1)
        zero, size = np.zeros_like(begin), 0
        tracks = []
        for source, width in enumerate(self._widths):
            if not len(which := (sources == source).nonzero()[0]):
                continue
            start = segments.start.take(which)
            first = (begin.take(which) - start) // width
            counts = (end.take(which) - start + (width - 1)) // width - first
            ends = counts.cumsum()
            shift = ends - counts - first  # From a block's number to its row.
            zero[which] = shift * width + (size - start)
            spare = -int(ends[-1]) % ROW_MULTIPLE
            counts[-1] += spare  # The last segment runs on to fill the call.
            block = np.arange(ends[-1] + spare) - shift.repeat(counts)
            tracks.append(_Track(source, which, counts, block, slice(size, size + len(block) * width)))
            size += len(block) * width
        watts = np.empty(size, np.float32)
        for track in tracks:
            self._generate(track, segments, watts[track.place].reshape(len(track.block), -1))
        return Tape(watts, segments, zero, begin, end)

    def _generate(self, track: _Track, segments: Segments, out: Floats) -> None:
        """Fill each row of `out` with the watts of one block of one segment."""
        owner, levels_w = track.segments.repeat(track.counts), None
        if track.source in self._levelled:
            levels_w = self._levels_of(segments, track.segments).repeat(track.counts)
        step = max(min(CALL_VALUES // out.shape[1], CALL_ROWS) // ROW_MULTIPLE, 1) * ROW_MULTIPLE
        for at in range(0, len(out), step):
            rows = slice(at, at + step)
            self._call(track.source, segments, owner[rows], track.block[rows], watts := out[rows])
            if levels_w is not None:
                watts += levels_w[rows].repeat(out.shape[1]).reshape(watts.shape)
                watts.clip(0, self.top_w, out=watts)

    def _call(self, source: int, segments: Segments, owner: Ints, block: Ints, out: Floats) -> None:
        cluster = segments.cluster.take(owner)
        if source == len(self._sessions):
            out[:] = self._constants.take(cluster)[:, None]
            return
        keys = segments.key.take(owner), segments.use_key.take(owner)
        values = self._sessions[source].blocks(
            self._rank.take(cluster), segments.length.take(owner), block, *keys
        )
        self.scalers.write(values, cluster, out)

    def _levels_of(self, segments: Segments, which: Ints) -> Floats:
        keys, of_use = segments.key.take(which), uniform(derive(segments.use_key.take(which), 0))
        place = np.where(uniform(keys, FOR_SHARING) < self._shared_level, of_use, uniform(keys, FOR_LEVEL))
        return self._levels.draw(segments.cluster.take(which), place).astype(np.float32)
