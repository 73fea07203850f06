"""The standard process pool, forked so that a script needs no guard on `__main__`."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from cag_runtime.errors import CagError

_function: Callable[
    [Any], Any
]  # Set in workers only. They inherit it through the fork, so it need not pickle.


def fork_is_safe() -> bool:
    """Another thread could hold a lock that the child needs, and a daemon may have no children."""
    alone = threading.active_count() == 1
    return sys.platform == "linux" and alone and not multiprocessing.current_process().daemon


@contextmanager
def process_pool(function: Callable[[Any], Any], jobs: int) -> Iterator[Callable[[Any], Future[Any]]]:
    """Yields the call that submits a task."""
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(jobs, context, _start_worker, (os.getpid(), function)) as pool:
        try:
            _fork_workers(pool)
            yield lambda task: pool.submit(_run, task)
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


def _start_worker(parent: int, function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    end_with(parent)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def _run(task: Any) -> Any:
    return _function(task)
