"""Rendering: a plan becomes watts, block by block, through the generators and the scalers."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints, copy_runs, unroll
from cag_runtime.generators import Session
from cag_runtime.joins import MARGIN, blend
from cag_runtime.manifest import Appliance
from cag_runtime.planning.spans import PlannedUses, Segments, Span
from cag_runtime.scalers import Scalers

IDLE_LENGTH = 2**20  # What the idle cluster's generator is told of its endless segment.
CALL_VALUES = 2**17  # Values per call of a generator: its intermediates then fit in the CPU's cache.
CALL_ROWS = 4096
# A kernel rounds the rows that do not fill its last vector differently, and then a value would depend
# on what else was asked for. So every call gets a multiple of this many rows.
ROW_MULTIPLE = 16
CONSTANT_WIDTH = 16


class Renderer:
    """Generates the segments' blocks end to end on a tape, blends them there, and copies them into place."""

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
        self._scalers, self._generated = Scalers(appliance.clusters), self._source < len(sessions)
        idle = None if self._idle is None else appliance.clusters[self._idle].generator
        self._standby = 0 if idle is None else self._widths[idle]  # The width of its blocks, if it varies.

    def lay_idle(self, out: Floats, span: Span, uses: PlannedUses, *purpose: int | str) -> None:
        """Fill `out`, (profiles, steps), with what shows between the uses."""
        if not self._standby:
            out.fill(0 if self._idle is None else self._levels[self._idle])
            return
        # Standby is one endless segment per profile. It is left out under the uses that hide whole blocks.
        steps, long = out.shape[1], (uses.stop - uses.start >= self._standby).nonzero()[0]
        hidden = np.minimum(np.maximum((uses.start[long], uses.stop[long]), span.lo), span.hi)
        hidden += uses.profile[long] * steps - span.lo
        ends = np.arange(1, 2 * span.n + 1) // 2 * steps
        begin, end = np.sort(np.concatenate([ends, hidden.ravel()])).reshape(-1, 2).T
        profile = np.minimum(begin // steps, span.n - 1)
        begin, end, zeros = (
            begin + (span.lo - profile * steps),
            end + (span.lo - profile * steps),
            profile * 0,
        )
        keys = span.keys(*purpose, "idle").take(profile)
        pieces = Segments(profile, zeros, zeros + IDLE_LENGTH, end, zeros + self._idle, keys, keys, zeros > 0)
        tape, zero = self._record(pieces, begin, end)
        copy_runs(tape, zero + begin, out, profile * steps + (begin - span.lo), end - begin)

    def lay_segments(self, out: Floats, span: Span, segments: Segments) -> None:
        """Write the segments over `out`. They are to include those within `MARGIN` of the span."""
        begin, end = np.maximum(segments.start, span.lo - MARGIN), np.minimum(segments.stop, span.hi + MARGIN)
        tape, zero = self._record(segments, begin, end)
        blend(tape, zero, segments, begin, end, self._generated.take(segments.cluster), self._scalers.top_w)
        begin, end = np.maximum(begin, span.lo), np.minimum(end, span.hi)
        copy_runs(tape, zero + begin, out, segments.profile * out.shape[1] + (begin - span.lo), end - begin)

    def _record(self, segments: Segments, begin: Ints, end: Ints) -> tuple[Floats, Ints]:
        """A tape and offsets: step t of a segment, from its `begin` to its `end`, is `tape[zero + t]`."""
        sources, zero, tapes, at = self._source.take(segments.cluster), -segments.start, [], 0
        sources[begin >= end] = -1
        for source, width in enumerate(self._widths):
            if not len(which := (sources == source).nonzero()[0]):
                continue
            start = segments.start.take(which)
            first = (begin.take(which) - start) // width
            counts = (end.take(which) - start + (width - 1)) // width - first
            shift = counts.cumsum() - counts - first  # From a block's number to its row.
            zero[which] = shift * width + (at - start)
            counts[-1] += -counts.sum() % ROW_MULTIPLE
            owner = np.arange(len(counts)).repeat(counts)
            tapes.append((source, at, which.take(owner), np.arange(len(owner)) - shift.take(owner)))
            at += len(owner) * width
        tape = np.empty(at, np.float32)
        for source, at, owner, block in tapes:
            self._generate(tape[at:], source, segments, owner, block)
        return tape, zero

    def _generate(self, tape: Floats, source: int, segments: Segments, owner: Ints, block: Ints) -> None:
        """Write the watts of these blocks of these segments from the start of `tape`."""
        width, cluster = self._widths[source], segments.cluster.take(owner)
        out = tape[: len(owner) * width].reshape(-1, width)
        if source == len(self._sessions):
            out[:] = self._levels.take(cluster)[:, None]
            return
        rank, length = self._rank.take(cluster), segments.length.take(owner)
        key, use_key, session = segments.key.take(owner), segments.use_key.take(owner), self._sessions[source]
        step = max(min(CALL_VALUES // width, CALL_ROWS) // ROW_MULTIPLE, 1) * ROW_MULTIPLE
        for at in range(0, len(out), step):
            rows = slice(at, at + step)
            values = session.blocks(rank[rows], length[rows], block[rows], key[rows], use_key[rows])
            self._scalers.write(values, cluster[rows], out[rows])
