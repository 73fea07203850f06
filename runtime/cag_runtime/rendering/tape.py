"""The tape: segments generated in whole blocks, end to end, before they are copied into place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, copy_runs, unroll
from cag_runtime.draws import Laws, derive, uniforms
from cag_runtime.model.manifest import Appliance
from cag_runtime.planning.spans import Segments, Span
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.scalers import Scalers

CALL_VALUES = 2**17  # Values per call of a generator: its intermediates then fit in the CPU's cache.
CALL_ROWS = 4096
# onnxruntime rounds differently the rows that do not fill its last vector, and a value would then
# depend on what else was asked for. So every call gets a multiple of this many rows.
ROW_MULTIPLE = 16
CONSTANT_WIDTH = 16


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
        self._constants = np.array([cluster.scaler_w[0] for cluster in clusters], np.float32)
        self.scalers, self.generated = Scalers(clusters), self._source < len(sessions)
        levels = [np.zeros(1) if x.level_w is None else x.level_w for x in clusters]
        self._levels, self._shared_level = Laws(levels), appliance.shared_level
        self._levelled = np.array([x.level_w is not None for x in clusters])
        highest = max(
            (x.scaler_w.max() + law.max() for x, law in zip(clusters, levels, strict=True)), default=0
        )
        self.top_w = float(np.float32(min(highest, appliance.peak_w)))

    def record(self, segments: Segments, begin: Ints, end: Ints) -> Tape:
        """Generate each segment from its step `begin` to its step `end`."""
        sources = np.where(begin < end, self._source.take(segments.cluster), -1)
        zero, size = np.zeros_like(begin), 0
        tracks = []  # Per generator: its number, its place on the tape, and each row's segment and block.
        for source, width in enumerate(self._widths):
            if not len(which := (sources == source).nonzero()[0]):
                continue
            start = segments.start.take(which)
            first = (begin.take(which) - start) // width
            counts = (end.take(which) - start + (width - 1)) // width - first
            shift = counts.cumsum() - counts - first  # From a block's number to its row.
            zero[which] = shift * width + (size - start)
            counts[-1] += -counts.sum() % ROW_MULTIPLE  # The last segment runs on to fill the call.
            owner = np.arange(len(counts)).repeat(counts)
            tracks.append((source, size, which.take(owner), np.arange(len(owner)) - shift.take(owner)))
            size += len(owner) * width
        watts = np.empty(size, np.float32)
        for source, at, owner, block in tracks:
            rows = watts[at : at + len(owner) * self._widths[source]].reshape(len(owner), -1)
            self._generate(source, segments, owner, block, rows)
            if self._levelled.take(segments.cluster.take(owner)).any():
                rows += self._levels_of(segments).take(owner)[:, None]
                rows.clip(0, self.top_w, out=rows)
        return Tape(watts, segments, zero, begin, end)

    def _levels_of(self, segments: Segments) -> Floats:
        own, whether, *_ = uniforms(segments.key)
        place = np.where(whether < self._shared_level, uniforms(derive(segments.use_key, 0))[0], own)
        return self._levels.draw(segments.cluster, place).astype(np.float32)

    def _generate(self, source: int, segments: Segments, owner: Ints, block: Ints, out: Floats) -> None:
        """Fill each row of `out` with the watts of one block of one segment."""
        cluster = segments.cluster.take(owner)
        if source == len(self._sessions):
            out[:] = self._constants.take(cluster)[:, None]
            return
        rank, length = self._rank.take(cluster), segments.length.take(owner)
        key, use_key, session = segments.key.take(owner), segments.use_key.take(owner), self._sessions[source]
        step = max(min(CALL_VALUES // out.shape[1], CALL_ROWS) // ROW_MULTIPLE, 1) * ROW_MULTIPLE
        for at in range(0, len(out), step):
            rows = slice(at, at + step)
            values = session.blocks(rank[rows], length[rows], block[rows], key[rows], use_key[rows])
            self.scalers.write(values, cluster[rows], out[rows])
