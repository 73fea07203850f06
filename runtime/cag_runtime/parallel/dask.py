"""Running tasks on a Dask cluster."""

import logging
import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from cag_runtime.errors import CagError
from cag_runtime.extras import require_extra

log = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_TIMEOUT_S = 10


def map_on_cluster(
    address: str, function: Callable[..., T], argument_tuples: Iterable[tuple[Any, ...]]
) -> Iterator[T]:
    """Yield `function(*arguments)` for each tuple, as they finish.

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
        futures = distributed.as_completed(
            [client.submit(operator.call, shared, *arguments, pure=False) for arguments in argument_tuples],
            loop=client.loop,
        )
        try:
            for future in futures:
                yield future.result()
        except distributed.KilledWorker:
            raise CagError("a task killed every worker that tried it; give the workers more memory") from None
        except CancelledError:
            raise CagError(f"the Dask scheduler at {address} went away; start it, and try again") from None
        except ImportError as error:
            raise CagError(f"a worker lacks a library ({error}); install the same extras on each") from None
