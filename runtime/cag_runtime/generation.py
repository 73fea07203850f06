"""Generating a request batch by batch, and keeping of each batch only what was asked for."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.batches import Batch, batch_spans, loads_per_batch
from cag_runtime.control.controlled import from_start, groups
from cag_runtime.control.signals import ByAppliance, Signals, read_signals
from cag_runtime.homes.span import Span
from cag_runtime.loadset import LoadSet
from cag_runtime.parallel.cores import map_parts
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
        watts = as_profile(self.sums(), self.request.total) if self.request.sum else self._arrays()
        return Profiles(watts, self.request, self.homes.mains)

    def sums(self) -> dict[str, Ints]:
        """Each appliance's sum over the homes, in the units of `over_homes`."""
        whole, names = self.request.span, self.request.appliances
        check_memory(3 * self.request.steps * len(names), WAY_OUT)
        sums = {name: np.zeros(self.request.steps, np.int64) for name in names}
        for task, each in self._each(lambda task: [over_homes(watts) for watts in self._watts(task)]):
            for name, units in zip(task.names, each, strict=True):
                sums[name][task.span.lo - whole.lo : task.span.hi - whole.lo] += units
        return sums

    def _arrays(self) -> dict[str, Floats]:
        """Each appliance's watts, or only their total."""
        request, whole = self.request, self.request.span
        check_memory(request.n * request.steps * len(request.names), WAY_OUT)
        arrays = {name: np.zeros((request.n, request.steps), np.float32) for name in request.names}
        for task, each in self._each(self._watts):
            for name, watts in zip(task.names, each, strict=True):
                if request.total:
                    whole.cut(arrays["total"], task.span)[:] += watts
                else:
                    whole.cut(arrays[name], task.span)[:] = watts
        return arrays

    def _tasks(self) -> list[Task]:
        """By appliance, since its tasks take alike times, so that workers seldom wait for one another."""
        whole, tasks = self.request.span, []
        for names in self._batch_groups(whole):
            split = groups if names[0] in self._controlled else batch_spans
            tasks += [Task(names, span) for span in split(self.homes.loads[names[0]], whole)]
        return tasks

    def _batch_groups(self, whole: Span) -> Iterator[tuple[str, ...]]:
        """The appliances in their order. In a small request, neighbours that can share a batch do so."""
        loads = self.homes.loads
        for _, alike in groupby(
            self.request.appliances,
            lambda name: name if name in self._controlled else loads[name].batch_group,
        ):
            names = tuple(alike)
            most = loads_per_batch(loads[names[0]], whole)
            yield from (names[first : first + most] for first in range(0, len(names), most))

    def _watts(self, task: Task) -> Floats:
        """(appliances, profiles, steps)."""
        loads, span = [self.homes.loads[name] for name in task.names], task.span
        if (signals := self._controlled.get(task.names[0])) is None:
            return Batch(loads, span).watts().reshape(len(loads), span.n, -1)
        return from_start(loads[0], span, signals).fill(span.empty())[None]

    def _each(self, work: Callable[[Task], T]) -> Iterator[tuple[Task, T]]:
        """Every task with its result, from `jobs` cores. A profile's appliances come in their order."""
        tasks, loads = self._tasks(), [self.homes.loads[name] for name in self.request.appliances]
        with closing(map_parts(work, tasks, loads, self.request, self.jobs)) as results:
            for task, result in zip(tasks, results, strict=True):
                yield task, result
                self.advance(len(task.names) * task.span.n * (task.span.hi - task.span.lo))
