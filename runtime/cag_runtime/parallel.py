"""Running tasks on several cores, or on a Dask cluster. A task is a tuple of arguments for a function."""

import logging
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from cag_runtime.errors import CagError
from cag_runtime.extras import require_extra
from cag_runtime.request import MOST_JOBS

log = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_TIMEOUT_S = 10


def map_on_threads(jobs: int, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """The results, in order. Threads suffice, since NumPy and onnxruntime release Python's lock."""
    if (jobs := min(jobs, os.cpu_count() or 1)) == 1:
        yield from (function(*task) for task in tasks)
        return
    with ThreadPoolExecutor(jobs) as threads:  # Its own `map` would run ahead without bound.
        submitted = (threads.submit(function, *task) for task in tasks)
        running = deque(islice(submitted, jobs + 1))
        while running:
            yield running.popleft().result()
            running.extend(islice(submitted, 1))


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
        except CancelledError:
            raise CagError(f"the Dask scheduler at {address} went away; start it, and try again") from None
        except ImportError as error:
            raise CagError(f"a worker lacks a library ({error}); install the same extras on each") from None
