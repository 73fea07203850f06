"""Fitting and evaluating on this machine's cores, in joblib's workers.

They are started afresh, since neither OpenMP nor CUDA survives a fork.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import joblib

from cag_runtime.parallel import start_worker

Result = TypeVar("Result")


def map_in_workers(
    workers: int, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]
) -> Iterator[Result]:
    """The results, as they finish. With one worker, the calls run in this process."""
    count, start = max(min(workers, len(calls)), 1), partial(start_worker, os.getpid())
    # Idle workers leave soon, as each may hold torch in memory.
    with joblib.parallel_config("loky", idle_worker_timeout=3, initializer=start):
        parallel = joblib.Parallel(count, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        yield from parallel(joblib.delayed(function)(*call) for call in calls)
