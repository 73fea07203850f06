"""Sampling on several cores: in forked processes, or on threads where a fork is not safe."""

import mmap
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from itertools import chain, islice
from typing import Any, TypeVar

from cag_runtime.errors import CagError

Task = TypeVar("Task")
Result = TypeVar("Result")

# A result's arrays come back through shared memory, as a pipe would take half as long as making them.
SLOT_BYTES = 2**26

_inherited: tuple[Callable[[Any], Any], list[memoryview]]  # In a worker: its function, and the slots.


def map_in_order(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, may_fork: bool
) -> Iterator[Result]:
    """Like `map`, on at most `jobs` cores. A result's arrays hold only until the next one is taken."""
    tasks = iter(tasks)
    firsts = list(islice(tasks, min(jobs, os.cpu_count() or 1)))
    jobs, tasks = len(firsts), chain(firsts, tasks)
    if jobs <= 1:
        yield from map(function, tasks)
    elif may_fork and _fork_is_safe():
        yield from _on_processes(function, tasks, jobs)
    else:
        with futures.ThreadPoolExecutor(jobs) as pool:
            yield from _in_order((pool.submit(function, task) for task in tasks), jobs + 1)


def _fork_is_safe() -> bool:
    """Another thread could hold a lock that the child needs, and a daemon may have no children."""
    import multiprocessing

    alone = threading.active_count() == 1
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


def _in_order(submitted: Iterator["futures.Future[Result]"], most: int) -> Iterator[Result]:
    """Unlike `Executor.map`, this holds at most `most` results, among them the one last given."""
    running = deque(islice(submitted, most))
    while running:
        yield running.popleft().result()
        running.extend(islice(submitted, 1))


def _on_processes(function: Callable[[Task], Result], tasks: Iterator[Task], jobs: int) -> Iterator[Result]:
    import multiprocessing

    slots = [memoryview(mmap.mmap(-1, SLOT_BYTES)) for _ in range(jobs + 2)]
    fork = multiprocessing.get_context("fork")
    with futures.ProcessPoolExecutor(jobs, fork, _start, (os.getpid(), function, slots)) as pool:
        submitted = (pool.submit(_run, task, number % len(slots)) for number, task in enumerate(tasks))
        try:
            for rest, slot, places in _in_order(submitted, len(slots)):
                yield pickle.loads(rest, buffers=[slots[slot][place] for place in places])
        except futures.BrokenExecutor:
            raise CagError("a worker was killed, perhaps for lack of memory; ask for fewer jobs") from None


def serve(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end with it rather than wait on its pipe for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def _start(parent: int, function: Callable[[Any], Any], slots: list[memoryview]) -> None:
    global _inherited
    _inherited = function, slots
    serve(parent)


def _run(task: Any, slot: int) -> tuple[bytes, int, list[slice]]:
    """The pickled result without the arrays that fit in the slot, the slot, and their places in it."""
    function, slots = _inherited
    places: list[slice] = []

    def too_large(buffer: pickle.PickleBuffer) -> bool:
        data, start = buffer.raw(), -(-places[-1].stop // 64) * 64 if places else 0
        if start + len(data) > SLOT_BYTES:
            return True
        places.append(slice(start, start + len(data)))
        slots[slot][places[-1]] = data
        return False

    return pickle.dumps(function(task), 5, buffer_callback=too_large), slot, places
