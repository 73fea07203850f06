"""Generating segments: running a model's generators and scalers over their blocks."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, copy_runs, select, unroll
from cag_runtime.draws import Distributions, derive, uniform, uniforms
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import Appliance
from cag_runtime.planning.plans import Segments
from cag_runtime.rendering.blocks import ROW_MULTIPLE, BlockInputs, OpenSession, ScaledGenerator, fill_blocks


class RenderBuffer(NamedTuple):
    """Segments in whole blocks. Step t of segment i, from `begin[i]` to `end[i]`, is `watts[zero[i] + t]`."""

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


class SegmentGenerator:
    """For all the makes of a model, whose clusters are numbered in a row."""

    def __init__(self, makes: Sequence[Appliance], open_session: OpenSession) -> None:
        # A source is a make's generator, or all its constant clusters.
        of_cluster = [(make, cluster.generator) for make in makes for cluster in make.clusters]
        found = {source: ScaledGenerator(*source, open_session) for source in dict.fromkeys(of_cluster)}
        self._sources = sorted(found.values(), key=lambda source: source.shape)
        numbers = {source: number for number, source in enumerate(self._sources)}
        self._widths = np.array([source.width for source in self._sources])

        # By cluster.
        clusters, sizes = [x for make in makes for x in make.clusters], [len(x.clusters) for x in makes]
        sources = np.array([numbers[found[source]] for source in of_cluster], np.int64)
        self._source = sources.astype(np.min_scalar_type(len(self._sources)))  # Small numbers sort fastest.
        self._rank = np.empty_like(sources)  # Its number among its source's.
        self._rank[sources.argsort(kind="stable")] = unroll(np.bincount(sources))[1]
        self._levelled = np.array([cluster.level_w is not None for cluster in clusters], bool)
        self._levels = Distributions([np.zeros(1) if x.level_w is None else x.level_w for x in clusters])
        self._shared_level = np.repeat([make.shared_level for make in makes], sizes)

    def generate(
        self, segments: Segments, begin: Ints, end: Ints, factors: Floats | None = None
    ) -> RenderBuffer:
        """Generate each segment from its step `begin` to its step `end`, which is later, times its factor."""
        source = self._source.take(segments.cluster)
        order, sizes = source.argsort(kind="stable"), np.bincount(source)  # The segments go source by source.
        sources, width = sizes.nonzero()[0], self._widths[: len(sizes)].repeat(sizes)
        start = segments.start.take(order)
        # NumPy divides by an array faster in floats.
        first_blocks = ((begin.take(order) - start) / width).astype(np.int64)
        counts = np.ceil((end.take(order) - start) / width).astype(np.int64) - first_blocks

        # The last segment of each source runs on to fill its last call.
        ends = sizes.take(sources).cumsum()
        source_rows = np.add.reduceat(counts, ends - sizes.take(sources))
        counts[ends - 1] += (spare := -source_rows % ROW_MULTIPLE)
        source_rows += spare

        room, zero = counts * width, np.empty_like(begin)
        zero[order] = room.cumsum() - room - first_blocks * width - start
        watts = np.empty(room.sum(), np.float32)
        self._fill(sources, source_rows, self._blocks(segments, order, first_blocks, counts), watts)
        if factors is not None:
            watts *= factors.astype(np.float32).take(order).repeat(room)
        return RenderBuffer(watts, segments, zero, begin, end)

    def _fill(self, numbers: Ints, counts: Ints, blocks: BlockInputs, watts: Floats) -> None:
        """The sources with these numbers have so many blocks each."""
        each = zip((self._sources[number] for number in numbers.tolist()), counts.tolist(), strict=True)
        for _, alike in groupby(each, lambda pair: pair[0].shape):
            sources, own_counts = zip(*alike, strict=True)
            rows, width = sum(own_counts), sources[0].width
            out = watts[: rows * width].reshape(rows, width)
            fill_blocks(sources, own_counts, select(blocks, slice(rows)), out)
            blocks, watts = select(blocks, slice(rows, None)), watts[rows * width :]

    def _blocks(self, segments: Segments, order: Ints, first_blocks: Ints, counts: Ints) -> BlockInputs:
        """So many blocks of each segment, in that order."""
        place, number = unroll(counts)
        number += first_blocks.take(place)
        owner = order.take(place)
        return BlockInputs(
            cluster=self._rank.take(segments.cluster).take(owner),
            length=segments.length.astype(np.float32).take(owner),
            number=number,
            key=segments.key.take(owner),
            use_key=segments.use_key.take(owner),
            level_w=self._levels_w(segments).take(owner),
        )

    def _levels_w(self, segments: Segments) -> Floats:
        levels_w = np.zeros(len(segments.key), np.float32)
        if len(which := self._levelled.take(segments.cluster).nonzero()[0]):
            keys, cluster = segments.key.take(which), segments.cluster.take(which)
            for_level, for_sharing, *_ = uniforms(keys)
            shared = for_sharing < self._shared_level.take(cluster)
            of_use = uniform(derive(segments.use_key.take(which), 0))
            levels_w[which] = self._levels.draw(cluster, np.where(shared, of_use, for_level))
        return levels_w
