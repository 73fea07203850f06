"""Fitting and evaluating on this machine's cores, in joblib's workers.

They are started afresh, since neither OpenMP nor CUDA survives a fork.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib

from cag_runtime.console import collect_garbage_seldom
from cag_runtime.parallel.cores import end_with

Result = TypeVar("Result")


def map_on_cores(
    workers: int, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]
) -> Iterator[Result]:
    """The results, as they finish. With one worker, the calls run in this process."""
    # Idle workers leave soon, as each may hold torch in memory.
    with joblib.parallel_config("loky", idle_worker_timeout=3, initializer=_start, initargs=(os.getpid(),)):
        count = max(min(workers, len(calls)), 1)
        parallel = joblib.Parallel(count, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        yield from parallel(joblib.delayed(function)(*call) for call in calls)


def _start(parent: int) -> None:
    end_with(parent)
    collect_garbage_seldom()
