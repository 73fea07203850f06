"""Fitting and evaluating on this machine's cores, in joblib's workers.

They are started afresh, since neither OpenMP nor CUDA survives a fork.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib

from cag_runtime.console import collect_garbage_seldom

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
    """Leave Ctrl-C to the parent, and end when it does rather than wait for it for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    collect_garbage_seldom()
