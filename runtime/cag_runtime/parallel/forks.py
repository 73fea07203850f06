"""Forked workers, whose arrays come back through shared memory, which spares the copies of a pipe."""

import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from multiprocessing.connection import Connection
from typing import Any

from cag_runtime.errors import CagError

SLOTS = 2  # Per worker: one to fill while the parent reads the other.
SLOT_BYTES = 2**26
ALIGNMENT = 64
STOPS = signal.SIGINT, signal.SIGTERM


def fork_is_safe() -> bool:
    """Another thread could hold a lock that the child needs, and a daemon may have no children."""
    alone = threading.active_count() == 1
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


class Worker:
    """Answers its tasks in order. An answer's arrays lie in a slot, until `SLOTS` more tasks are sent."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._slots = cycle([memoryview(mmap.mmap(-1, SLOT_BYTES)) for _ in range(SLOTS)])
        self._pipe, theirs = multiprocessing.Pipe()
        work = partial(_work, os.getpid(), function, theirs, self._slots)
        self.process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        with theirs:
            self.process.start()

    def submit(self, task: Any) -> Callable[[], Any]:
        """Returns the call that waits for the answer."""
        self._pipe.send(task)
        return partial(self._receive, next(self._slots))

    def _receive(self, slot: memoryview) -> Any:
        answer = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        rest, places = answer
        return pickle.loads(rest, buffers=[slot[place] for place in places])


@contextmanager
def forked(function: Callable[[Any], Any], count: int) -> Iterator[list[Worker]]:
    """The workers hold nothing that is worth saving, so however the block ends, they are killed."""
    workers: list[Worker] = []
    with ExitStack() as stack:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)  # Python drops a signal that meets a fork.
        try:
            for _ in range(count):
                workers.append(Worker(function))
                stack.callback(workers[-1].process.join)
                stack.callback(workers[-1].process.kill)
        except OSError as error:
            raise CagError(f"cannot start {count} workers ({error.strerror}); ask for fewer jobs") from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        try:
            yield workers
        except (EOFError, ConnectionError):
            raise CagError("a worker was killed, perhaps for lack of memory; ask for fewer jobs") from None


def serve(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end with it rather than wait on its pipe for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(parent: int, function: Callable[[Any], Any], pipe: Connection, slots: Iterator[memoryview]) -> None:
    serve(parent)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    for slot in slots:
        task = pipe.recv()
        try:
            pipe.send(_pack(function(task), slot))
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            pipe.send(error)


def _pack(result: Any, slot: memoryview) -> tuple[bytes, list[slice]]:
    """Copy the result's arrays into the slot while they fit. Returns the rest, pickled, and their places."""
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

    return pickle.dumps(result, 5, buffer_callback=place), places
