"""Sampling on several cores: in threads, or in forked processes where those pay."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from cag_runtime.loadset import LoadSet
from cag_runtime.request import Request

Task = TypeVar("Task")
Result = TypeVar("Result")

FORK_VALUES = 2**26  # At the model's period. A smaller request goes to threads, which start faster.


def map_parts(
    function: Callable[[Task], Result], tasks: Iterable[Task], homes: LoadSet, request: Request, jobs: int
) -> Generator[Result, None, None]:
    """Like `map`, on at most `jobs` cores, for tasks that generate parts of `request`."""
    tasks = iter(tasks)
    firsts = list(islice(tasks, min(jobs, os.cpu_count() or 1)))
    jobs, tasks = len(firsts), chain(firsts, tasks)
    if jobs <= 1:
        yield from map(function, tasks)
        return
    from cag_runtime.parallel import processes  # Late, as one job need not wait for multiprocessing.

    loads = [homes.loads[name] for name in request.appliances]
    for load in loads:  # Once, and not in every worker.
        load.prepare()
    # Threads wait for one another between NumPy's calls. Processes do not, but have to send their results.
    generated = request.n * request.steps * sum(request.period_s * 1000 / load.period_ms for load in loads)
    small_results = request.sum or request.values < generated / 2
    on_cpu = all(load.model.device == "cpu" for load in loads)  # CUDA does not survive a fork.
    if generated >= FORK_VALUES and small_results and on_cpu and processes.fork_is_safe():
        with processes.process_pool(function, jobs) as submit:
            yield from _in_order(map(submit, tasks), 2 * jobs)
    else:
        with ThreadPoolExecutor(jobs) as pool:
            yield from _in_order((pool.submit(function, task) for task in tasks), jobs + 1)


def _in_order(submitted: Iterator[Future[Result]], most: int) -> Iterator[Result]:
    """Unlike `Executor.map`, this holds at most `most` results, among them the one last given."""
    running = deque(islice(submitted, most))
    while running:
        yield running.popleft().result()
        running.extend(islice(submitted, 1))
