"""Generating a request batch by batch, and keeping of each batch only what was asked for."""

from collections.abc import Container, Iterator, Mapping
from functools import partial
from itertools import groupby, product

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.batches import BATCH_VALUES, batch_spans, fill_batch, loads_per_batch, whole_profiles
from cag_runtime.control.controlled import from_start
from cag_runtime.control.signals import ByAppliance, read_signals
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.mains import Mains
from cag_runtime.parallel import map_on_cluster, map_on_cores
from cag_runtime.profiles import Profiles, in_watts, over_homes
from cag_runtime.progress import Advance, ignore
from cag_runtime.request import Request, check_jobs, check_memory

WAY_OUT = "ask for fewer at a time with `first`, use a stream, or use cag-sample"


def generate(
    loads: Mapping[str, Load],
    mains: Mains,
    request: Request,
    jobs: int = 1,
    scheduler: str | None = None,
    advance: Advance = ignore,
    hold: ByAppliance | None = None,
    limit: ByAppliance | None = None,
) -> Profiles:
    """On `jobs` cores. A sum may be added up on a Dask cluster instead, as its order does not matter."""
    whole, signals = request.span, read_signals(loads, request, hold, limit)
    kept, kind = (request.appliances, np.int64) if request.sum else (request.names, np.float32)
    check_memory(request.rows * request.steps * len(kept) * (3 if request.sum else 1), WAY_OUT)
    arrays = {name: np.zeros((request.rows, request.steps), kind) for name in kept}
    fork = fork_pays(loads, request)
    direct = not (request.sum or request.total or fork)  # A batch of one appliance can then spare a copy.

    def run(names: list[str], span: Span) -> tuple[list[str], Span, Floats | Ints]:
        if len(names) == 1 and direct:
            watts = whole.cut(arrays[names[0]], span)[None]
        else:
            watts = np.empty((len(names), span.n, span.hi - span.lo), np.float32)
        if names[0] in signals:
            from_start(signals[names[0]], span).fill(watts[0])
        else:
            fill_batch(watts.reshape(-1, watts.shape[2]), [loads[name] for name in names], span)
        return names, span, over_homes(watts) if request.sum else watts

    on_cores = partial(map_on_cores, check_jobs(jobs), fork=fork)
    spread = partial(map_on_cluster, scheduler) if scheduler else on_cores
    for names, span, results in spread(run, _batches(loads, request, signals)):
        for name, values in zip(names, results, strict=True):
            if request.sum:
                arrays[name][:, span.lo - whole.lo : span.hi - whole.lo] += values
            elif request.total:
                whole.cut(arrays["total"], span)[:] += values
            elif len(names) > 1 or not direct:
                whole.cut(arrays[name], span)[:] = values
        advance(len(names) * span.n * (span.hi - span.lo))
    if request.sum:
        arrays = {name: in_watts(sums) for name, sums in arrays.items()}
        arrays = {"total": np.asarray(sum(arrays.values()))} if request.total else arrays
    return Profiles(arrays, request, mains)


def fork_pays(loads: Mapping[str, Load], request: Request) -> bool:
    """Threads wait for Python's lock. Processes do not, but they are slow to start and to send results."""
    asked = [loads[name] for name in request.appliances]
    generated = request.n * request.steps * sum(request.period_s * 1000 / load.period_ms for load in asked)
    much_work, little_kept = generated > 8 * BATCH_VALUES, request.sum or 2 * request.values <= generated
    on_cpu = all(load.model.device == "cpu" for load in asked)  # CUDA does not survive a fork.
    return much_work and little_kept and on_cpu


def _batches(
    loads: Mapping[str, Load], request: Request, controlled: Container[str]
) -> Iterator[tuple[list[str], Span]]:
    """Some homes at a time, since their appliances share the work on their houses.

    The appliances come in their order. In a small request, neighbours that can share a batch do so.
    """
    by_group = groupby(request.appliances, lambda x: x if x in controlled else loads[x].batch_group)
    groups = [list(alike) for _, alike in by_group]
    for homes, names in product(whole_profiles(loads[groups[0][0]], request.span), groups) if groups else ():
        load, split = loads[names[0]], whole_profiles if names[0] in controlled else batch_spans
        most = loads_per_batch(load, homes)
        for first in range(0, len(names), most):
            yield from ((names[first : first + most], span) for span in split(load, homes))
