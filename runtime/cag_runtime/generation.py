"""Generating a request batch by batch, and keeping of each batch only what was asked for."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.batches import Batch, batch_spans, loads_per_batch
from cag_runtime.control.controlled import from_start, groups
from cag_runtime.control.signals import ByAppliance, Signals, read_signals
from cag_runtime.loadset import LoadSet
from cag_runtime.parallel.cores import map_parts
from cag_runtime.planning.spans import Span
from cag_runtime.profiles import Profiles, as_profile, over_homes
from cag_runtime.progress import Advance, ignore
from cag_runtime.request import Request, check_memory

T = TypeVar("T")

WAY_OUT = "ask for fewer at a time with `first`, use a stream, or use cag-sample"


class Task(NamedTuple):
    """One batch, by the names of its appliances."""

    names: tuple[str, ...]
    span: Span


@dataclass(frozen=True)
class Generation:
    homes: LoadSet
    request: Request
    jobs: int = 1
    advance: Advance = ignore
    hold: ByAppliance | None = None
    limit: ByAppliance | None = None

    @cached_property
    def _controlled(self) -> dict[str, Signals]:
        return read_signals(self.homes.loads, self.request, self.hold, self.limit)

    def profiles(self) -> Profiles:
        request = self.request
        if request.sum:
            watts = as_profile(self.sums(), request.total)
        else:
            check_memory(request.n * request.steps * len(request.names), WAY_OUT)
            watts = {"total": self._totals()} if request.total else self._appliances()
        return Profiles(watts, request, self.homes.mains)

    def sums(self) -> dict[str, Ints]:
        """Each appliance's sum over the homes, in the units of `over_homes`."""
        whole, names = self.request.span, self.request.appliances
        check_memory(3 * self.request.steps * len(names), WAY_OUT)
        sums = {name: np.zeros(self.request.steps, np.int64) for name in names}
        for task, each in self._each(lambda task: [over_homes(watts) for watts in self._watts(task)]):
            for name, units in zip(task.names, each, strict=True):
                sums[name][task.span.lo - whole.lo : task.span.hi - whole.lo] += units
        return sums

    def _totals(self) -> Floats:
        whole, totals = self.request.span, np.zeros((self.request.n, self.request.steps), np.float32)
        for task, each in self._each(self._watts):
            for watts in each:
                whole.cut(totals, task.span)[:] += watts
        return totals

    def _appliances(self) -> dict[str, Floats]:
        whole, parent = self.request.span, os.getpid()
        watts = {name: whole.empty() for name in self.request.appliances}

        def work(task: Task) -> Floats | None:
            """Returns nothing where it can write straight into place, which a worker process cannot."""
            if os.getpid() != parent or len(task.names) > 1:
                return self._watts(task)
            self._watts(task, whole.cut(watts[task.names[0]], task.span))
            return None

        for task, each in self._each(work):
            if each is not None:
                for name, part in zip(task.names, each, strict=True):
                    whole.cut(watts[name], task.span)[:] = part
        return watts

    def _tasks(self) -> list[Task]:
        """An appliance's tasks take alike times, so they come together, and workers seldom wait for another.

        But appliances that stand in houses go a few homes at a time, so that they can share work on those.
        """
        whole, loads = self.request.span, self.homes.loads
        splits = {
            names: partial(groups if names[0] in self._controlled else batch_spans, loads[names[0]])
            for names in self._batch_groups(whole)
        }
        together = whole.n
        if any(loads[name].housing for name in self.request.appliances):
            together = max(next(split(whole)).n for split in splits.values())
        return [
            Task(names, span)
            for part in whole.split(together * self.request.steps, together)
            for names, split in splits.items()
            for span in split(part)
        ]

    def _batch_groups(self, whole: Span) -> Iterator[tuple[str, ...]]:
        """The appliances in their order. In a small request, neighbours that can share a batch do so."""
        loads = self.homes.loads
        for _, alike in groupby(
            self.request.appliances, lambda name: name if name in self._controlled else loads[name].company
        ):
            names = tuple(alike)
            most = loads_per_batch(loads[names[0]], whole)
            yield from (names[first : first + most] for first in range(0, len(names), most))

    def _watts(self, task: Task, out: Floats | None = None) -> Floats:
        """(appliances, profiles, steps). `out` is as `Batch.watts` takes it."""
        loads, span = [self.homes.loads[name] for name in task.names], task.span
        if (signals := self._controlled.get(task.names[0])) is None:
            return Batch(loads, span).watts(out).reshape(len(loads), span.n, -1)
        return from_start(loads[0], span, signals).fill(span.empty() if out is None else out)[None]

    def _each(self, work: Callable[[Task], T]) -> Iterator[tuple[Task, T]]:
        """Every task with its result, from `jobs` cores. A profile's appliances come in their order."""
        tasks, loads = self._tasks(), [self.homes.loads[name] for name in self.request.appliances]
        with closing(map_parts(work, tasks, loads, self.request, self.jobs)) as results:
            for task, result in zip(tasks, results, strict=True):
                yield task, result
                self.advance(len(task.names) * task.span.n * (task.span.hi - task.span.lo))
