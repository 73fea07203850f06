"""Sharing out a request's homes among a cluster's tasks, and adding up what they return."""

from dataclasses import replace
from functools import partial

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.generation import Generation
from cag_runtime.parallel.dask import map_on_cluster
from cag_runtime.profiles import Profiles
from cag_runtime.progress import Advance
from cag_runtime.request import Request
from cag_runtime.sampler import Sampler
from cag_runtime.sums import as_profile

SHARE_VALUES = 2**27  # At the model's own period: 512 MB, and the work that a lost worker costs.
FEWEST_SHARES = 16  # So that a smaller request is spread too.


def shares(sampler: Sampler, request: Request) -> list[tuple[int, int]]:
    """The first profile of each task, and how many it has."""
    profile_values = request.values / request.n * request.period_s / sampler.period_s
    n = max(1, min(-(-request.n // FEWEST_SHARES), int(SHARE_VALUES / profile_values)))
    return [(part.first, part.n) for part in request.span.split(n * request.steps, n)]


def sum_on_cluster(sampler: Sampler, request: Request, scheduler: str, advance: Advance) -> Profiles:
    tasks = shares(sampler, request)
    sums: dict[str, Ints] = {name: np.zeros(request.steps, np.int64) for name in request.appliances}
    for share in map_on_cluster(scheduler, partial(_sums, sampler, request), tasks):
        for name, units in share.items():
            sums[name] += units
        advance(request.values / len(tasks))
    return Profiles(as_profile(sums, request.total), request, sampler.mains)


def _sums(sampler: Sampler, request: Request, first: int, n: int) -> dict[str, Ints]:
    return Generation(sampler, replace(request, first=first, n=n)).sums()
