"""The standard process pool, with results that come back through shared memory.

Through the pool's own pipes, copying the watts would take about half as long as generating them.
"""

import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from cag_runtime.errors import CagError

SLOT_BYTES = 2**26  # Of shared memory for one result. Arrays that do not fit go through the pipe.
ALIGNMENT = 64  # Of each array within a slot, in bytes.

Submit = Callable[[Any], Callable[[], Any]]  # Starts a task, and returns the call that waits for its result.

# Set in workers only. They inherit both through the fork, so neither has to pickle.
_function: Callable[[Any], Any]
_slots: list[memoryview]


def fork_is_safe() -> bool:
    """Another thread could hold a lock that the child needs, and a daemon may have no children."""
    alone = threading.active_count() == 1
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


@contextmanager
def process_pool(function: Callable[[Any], Any], jobs: int, pending: int) -> Iterator[Submit]:
    """A result's arrays are overwritten once `pending` further tasks have been submitted."""
    slots = [memoryview(mmap.mmap(-1, SLOT_BYTES)) for _ in range(pending)]
    numbers, context = cycle(range(pending)), multiprocessing.get_context("fork")

    def submit(task: Any) -> Callable[[], Any]:
        number = next(numbers)
        future = pool.submit(_run, task, number)
        return lambda: _unpack(*future.result(), slots[number])

    with ProcessPoolExecutor(jobs, context, _start_worker, (os.getpid(), function, slots)) as pool:
        try:
            _fork_workers(pool)
            yield submit
        except BrokenProcessPool:
            raise CagError("a worker was killed, perhaps for lack of memory; ask for fewer jobs") from None


def end_with(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end when it does rather than wait for it for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _fork_workers(pool: ProcessPoolExecutor) -> None:
    """A pool forks at its first task. Signals wait meanwhile, since Python drops one that meets a fork."""
    others = multiprocessing.active_children()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        pool.submit(os.getpid)
    except OSError as error:
        for worker in set(multiprocessing.active_children()).difference(others):  # The pool would leave them.
            worker.kill()
            worker.join()
        raise CagError(f"cannot start the workers ({error.strerror}); ask for fewer jobs") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start_worker(parent: int, function: Callable[[Any], Any], slots: list[memoryview]) -> None:
    global _function, _slots
    _function, _slots = function, slots
    end_with(parent)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def _run(task: Any, number: int) -> tuple[bytes, list[slice]]:
    """Copy the result's arrays into slot `number`. Returns the rest of it, pickled, and their places."""
    slot = _slots[number]
    places: list[slice] = []

    def place(buffer: pickle.PickleBuffer) -> bool:
        """Returns, as pickle asks, whether the buffer is still to be pickled."""
        data, start = buffer.raw(), places[-1].stop if places else 0
        start += -start % ALIGNMENT
        if start + len(data) > len(slot):
            return True
        places.append(slice(start, start + len(data)))
        slot[places[-1]] = data
        return False

    return pickle.dumps(_function(task), 5, buffer_callback=place), places


def _unpack(rest: bytes, places: list[slice], slot: memoryview) -> Any:
    return pickle.loads(rest, buffers=[slot[place] for place in places])
