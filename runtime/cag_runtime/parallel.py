"""Running tasks on several cores, or on a Dask cluster. A task is a tuple of arguments for a function."""

import atexit
import gc
import logging
import multiprocessing
import operator
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from itertools import islice
from typing import Any, TypeVar

from cag_runtime.errors import CagError
from cag_runtime.extras import require_extra
from cag_runtime.request import MOST_JOBS

log = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_TIMEOUT_S = 10
NEW_OBJECTS = 100_000  # Between searches for garbage. At Python's own pace, those slow imports by a quarter.

_inherited: Any  # In a forked worker: the function that it runs, which need not pickle.


def map_on_cores(
    jobs: int, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], fork: bool = False
) -> Iterator[T]:
    """The results, in order: from threads or, with `fork` and where that is safe, from forked processes."""
    if (jobs := min(jobs, os.cpu_count() or 1)) == 1:
        yield from (function(*task) for task in tasks)
        return
    pool: futures.Executor = futures.ThreadPoolExecutor(jobs)
    # Another thread could hold a lock that a worker needs, and a daemon may have no children.
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    if fork and alone and sys.platform == "linux":
        context = multiprocessing.get_context("fork")
        pool = futures.ProcessPoolExecutor(jobs, context, start_worker, (os.getpid(), function))
        function = _run_inherited
    others = set(multiprocessing.active_children())
    try:
        with pool:  # Its own `map` would run ahead without bound.
            submitted = (pool.submit(function, *task) for task in tasks)
            running = deque(islice(submitted, 2 * jobs))  # So that a long task leaves no core idle.
            while running:
                yield running.popleft().result()
                running.extend(islice(submitted, 1))
    except (futures.BrokenExecutor, BlockingIOError):
        for worker in set(multiprocessing.active_children()) - others:  # A pool that cannot fork leaves them.
            worker.kill()
            worker.join()
        raise CagError("a worker was killed or could not start; ask for fewer jobs") from None


def start_worker(parent: int, function: Callable[..., Any] | None = None) -> None:
    """In a new process: leave Ctrl-C to the parent, and end when it does rather than wait for it for ever."""
    global _inherited

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    _inherited = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
    collect_garbage_seldom()


def collect_garbage_seldom() -> None:
    """For CAG's own processes, never for a program that imports it."""
    gc.set_threshold(NEW_OBJECTS)
    atexit.register(gc.freeze)  # Spares the last search, which takes half a second with scikit-learn loaded.


def _run_inherited(*task: Any) -> Any:
    return _inherited(*task)


def map_on_cluster(address: str, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """The results, as they finish.

    Dask runs a task again if its worker dies, so a task must be safe to repeat. `function` is sent
    once, so bind to it whatever large values the tasks share.
    """
    require_extra("dask", "--scheduler")
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CagError(
            f"no Dask scheduler answers at {address} ({error}); give the address that `dask scheduler` prints"
        ) from None
    with client:
        if not client.nthreads():
            log.info("Waiting for a worker; start one with `dask worker %s`", address)
        # The result of a task, because data that is scattered would be lost with its worker.
        shared = client.submit(lambda: function, pure=False)
        submitted = (client.submit(operator.call, shared, *task, pure=False) for task in tasks)
        running = distributed.as_completed(islice(submitted, MOST_JOBS), loop=client.loop)
        try:
            for future in running:
                yield future.result()
                running.update(islice(submitted, 1))
        except distributed.KilledWorker:
            raise CagError("a task killed every worker that tried it; give the workers more memory") from None
        except futures.CancelledError:
            raise CagError(f"the Dask scheduler at {address} went away; start it, and try again") from None
        except ImportError as error:
            raise CagError(f"a worker lacks a library ({error}); install the same extras on each") from None
