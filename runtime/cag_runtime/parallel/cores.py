"""Running tasks on several cores: in threads, or in forked processes where those pay."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent import futures
from itertools import chain, islice
from typing import Any, TypeVar

from cag_runtime.errors import CagError
from cag_runtime.loads import Load
from cag_runtime.request import Request

T = TypeVar("T")

FORK_VALUES = 2**26  # At the model's period. A smaller request goes to threads, which start faster.

_function: Callable[[Any], Any]  # Set in workers only. They inherit it, so it need not pickle.


def map_parts(
    function: Callable[[Any], T], tasks: Iterable[Any], loads: list[Load], request: Request, jobs: int
) -> Generator[T, None, None]:
    """Like `map`, on at most `jobs` cores, for tasks that generate parts of `request` from these loads."""
    tasks = iter(tasks)
    firsts = list(islice(tasks, min(jobs, os.cpu_count() or 1)))
    jobs, tasks = len(firsts), chain(firsts, tasks)
    if jobs <= 1:
        yield from map(function, tasks)
        return
    for load in loads:  # Once, and not in every worker.
        load.prepare()
    if not (_fork_pays(loads, request) and _fork_is_safe(loads)):
        with futures.ThreadPoolExecutor(jobs) as threads:
            yield from _in_order((threads.submit(function, task) for task in tasks), jobs + 1)
        return
    context, others = multiprocessing.get_context("fork"), set(multiprocessing.active_children())
    try:
        with futures.ProcessPoolExecutor(jobs, context, _start_worker, (os.getpid(), function)) as pool:
            yield from _in_order((pool.submit(_run, task) for task in tasks), 2 * jobs)
    except (futures.BrokenExecutor, BlockingIOError):
        for worker in set(multiprocessing.active_children()) - others:  # A pool that cannot fork leaves them.
            worker.kill()
            worker.join()
        raise CagError(
            "a worker was killed or could not start, perhaps for lack of memory; ask for fewer jobs"
        ) from None


def _fork_pays(loads: list[Load], request: Request) -> bool:
    """Threads wait for one another between NumPy's calls. Processes do not, but must send their results."""
    generated = request.n * request.steps * sum(request.period_s * 1000 / load.period_ms for load in loads)
    return generated >= FORK_VALUES and (request.sum or request.values < generated / 2)


def _fork_is_safe(loads: list[Load]) -> bool:
    """CUDA does not survive it, another thread could hold a lock, and a daemon may have no children."""
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    return sys.platform == "linux" and alone and all(load.model.device == "cpu" for load in loads)


def _in_order(submitted: Iterator[futures.Future[T]], most: int) -> Iterator[T]:
    """Unlike `Executor.map`, this holds at most `most` results, among them the one last given."""
    running = deque(islice(submitted, most))
    while running:
        yield running.popleft().result()
        running.extend(islice(submitted, 1))


def end_with(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end when it does rather than wait for it for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _start_worker(parent: int, function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    end_with(parent)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _run(task: Any) -> Any:
    return _function(task)
