"""Rendering: a plan becomes watts. First comes what shows between the uses, and then the uses over it."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys, firsts_of, stacked
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import Appliance
from cag_runtime.planning.plans import Segments
from cag_runtime.planning.standby import standby_spells
from cag_runtime.planning.units import Units
from cag_runtime.rendering.blocks import OpenSession
from cag_runtime.rendering.edges import MARGIN, EdgeMixer
from cag_runtime.rendering.segments import SegmentGenerator

IDLE_LENGTH = 2**20  # What the idle cluster's generator is told of its endless segment.


class Renderer:
    """For all the makes of a model, whose clusters are numbered in a row.

    Its methods write into `out`, which is (units, steps) and contiguous.
    """

    def __init__(self, makes: Sequence[Appliance], open_session: OpenSession) -> None:
        self._makes, self._edges = makes, EdgeMixer(makes)
        self._generator = SegmentGenerator(makes, open_session)
        self._first_clusters = firsts_of([len(make.clusters) for make in makes])
        # The first of a standby's clusters lies under the others' spells.
        within_make = [x.standby.clusters[0] if x.standby else 0 for x in makes]
        self._idle_clusters = self._first_clusters + within_make
        self._idle_w = [_constant_standby_w(make) for make in makes]

    def lay_standby(self, out: Floats, units: Units) -> None:
        span, keys = units.span, units.keys("idle")
        generated, spells = np.zeros(span.n, bool), []
        for owners, rows in zip(units.owners, units.slices, strict=True):
            if (idle_w := self._idle_w[owners.make]) is None:
                generated[rows] = True
            else:
                out[rows] = idle_w
            if (standby := self._makes[owners.make].standby) and len(standby.clusters) > 1:
                own = standby_spells(standby, span.wider(MARGIN, MARGIN), keys[rows])
                cluster = own.cluster + self._first_clusters[owners.make]
                spells.append(own._replace(profile=own.profile + rows.start, cluster=cluster))
        if generated.any():
            self._lay_endless(out, units, generated.nonzero()[0], keys[generated])
        if spells:
            self._lay(out, span, stacked(*spells))

    def _lay_endless(self, out: Floats, units: Units, unit: Ints, keys: Keys) -> None:
        """The standby of each of these units is one endless segment, which starts at step 0."""
        lo, hi, zeros = units.span.lo, units.span.hi, np.zeros_like(unit)
        cluster = self._idle_clusters[units.make[unit]]
        segments = Segments(unit, zeros, zeros + IDLE_LENGTH, zeros + hi, cluster, keys, keys)
        self._generator.generate(segments, zeros + lo, zeros + hi).copy_to(out, units.span)

    def lay_uses(self, out: Floats, units: Units, segments: Segments) -> None:
        """Their clusters are counted within their makes."""
        resizing = units.parameters and units.parameters.resizing
        factors = resizing.of_watts(segments.profile, segments.cluster) if resizing else None
        firsts = self._first_clusters.take(units.make).take(segments.profile)
        self._lay(out, units.span, segments._replace(cluster=segments.cluster + firsts), factors)

    def _lay(self, out: Floats, span: Span, segments: Segments, factors: Floats | None = None) -> None:
        """Those that overlap the span, or its `MARGIN`. Each may have a factor on its watts."""
        if not len(segments.start):
            return
        begin, end = segments.start.clip(span.lo - MARGIN), segments.stop.clip(max=span.hi + MARGIN)
        buffer = self._generator.generate(segments, begin, end, factors)
        self._edges.mix(buffer)
        buffer.copy_to(out, span)


def _constant_standby_w(make: Appliance) -> float | None:
    """None if it is generated."""
    if not make.standby:
        return 0
    idle = make.clusters[make.standby.clusters[0]]
    return idle.scaler_w[0] if idle.generator is None else None
