"""Generating a request batch by batch, and keeping of each batch only what was asked for."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.control.controlled import from_start, groups
from cag_runtime.control.signals import ByAppliance, Signals, read_signals
from cag_runtime.loads import Load
from cag_runtime.planning.spans import Span
from cag_runtime.profiles import Profiles
from cag_runtime.progress import Advance, ignore
from cag_runtime.request import Request, check_memory
from cag_runtime.sums import as_profile, over_homes

if TYPE_CHECKING:
    from cag_runtime.sampler import Sampler

T = TypeVar("T")

WAY_OUT = "ask for fewer at a time with `first`, use a stream, or use cag-sample"


@dataclass(frozen=True)
class Generation:
    sampler: "Sampler"
    request: Request
    jobs: int = 1
    advance: Advance = ignore
    hold: ByAppliance | None = None
    limit: ByAppliance | None = None

    @cached_property
    def _controlled(self) -> dict[str, Signals]:
        return read_signals(self.sampler.loads, self.request, self.hold, self.limit)

    def profiles(self) -> Profiles:
        request = self.request
        if request.sum:
            watts = as_profile(self.sums(), request.total)
        else:
            check_memory(request.n * request.steps * len(request.names), WAY_OUT)
            watts = {"total": self._totals()} if request.total else self._appliances()
        return Profiles(watts, request, self.sampler.noise_w)

    def sums(self) -> dict[str, Ints]:
        """Each appliance's sum over the homes, in the units of `over_homes`."""
        whole, names = self.request.span, self.request.appliances
        check_memory(3 * self.request.steps * len(names), WAY_OUT)
        sums = {name: np.zeros(self.request.steps, np.int64) for name in names}
        for name, batch, units in self._each(lambda name, batch: over_homes(self._watts(name, batch))):
            sums[name][batch.lo - whole.lo : batch.hi - whole.lo] += units
        return sums

    def _totals(self) -> Floats:
        whole, totals = self.request.span, np.zeros((self.request.n, self.request.steps), np.float32)
        for _, batch, watts in self._each(self._watts):
            whole.cut(totals, batch)[:] += watts
        return totals

    def _appliances(self) -> dict[str, Floats]:
        whole = self.request.span
        watts = {name: whole.empty() for name in self.request.appliances}
        if self.jobs == 1:  # Straight into place.
            for name, batch in self._batches():
                self.advance(self._watts(name, batch, whole.cut(watts[name], batch)).size)
        else:
            for name, batch, part in self._each(self._watts):
                whole.cut(watts[name], batch)[:] = part
        return watts

    def _batches(self) -> list[tuple[str, Span]]:
        """By profiles and then by appliance, so that the appliances of a home can share work on its house."""
        whole, loads = self.request.span, self.sampler.loads
        splits = {
            name: partial(groups if name in self._controlled else Load.batches, loads[name])
            for name in self.request.appliances
        }
        together = max((next(split(whole)).n for split in splits.values()), default=whole.n)
        return [
            (name, batch)
            for part in whole.split(together * self.request.steps, together)
            for name, split in splits.items()
            for batch in split(part)
        ]

    def _watts(self, name: str, batch: Span, out: Floats | None = None) -> Floats:
        load, signals = self.sampler.loads[name], self._controlled.get(name)
        if signals is None:
            return load.watts(batch, out)
        return from_start(load, batch, signals).fill(batch.empty() if out is None else out, signals)

    def _each(self, work: Callable[[str, Span], T]) -> Iterator[tuple[str, Span, T]]:
        """Every batch with its result, from `jobs` cores. A profile's appliances come in their order."""
        batches = self._batches()
        with closing(self.sampler.map(lambda task: work(*task), batches, self.request, self.jobs)) as results:
            for (name, batch), result in zip(batches, results, strict=True):
                yield name, batch, result
                self.advance(batch.n * (batch.hi - batch.lo))
