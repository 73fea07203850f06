"""Sampling on several cores: in a pool of processes or, where a fork is not safe, of threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_in_order(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int, may_fork: bool
) -> Generator[Result, None, None]:
    """Like `map`, on at most `jobs` cores. A result's arrays hold only until the next one is taken."""
    tasks = iter(tasks)
    firsts = list(islice(tasks, min(jobs, os.cpu_count() or 1)))
    jobs, tasks = len(firsts), chain(firsts, tasks)
    if jobs <= 1:
        yield from map(function, tasks)
        return
    from cag_runtime.parallel import processes  # Late, as one job need not wait for multiprocessing.

    if may_fork and processes.fork_is_safe():
        pending = 2 * jobs  # So that each worker has its next task while its last result is in use.
        with processes.process_pool(function, jobs, pending) as submit:
            yield from _in_order(map(submit, tasks), pending)
    else:
        with ThreadPoolExecutor(jobs) as pool:
            yield from _in_order((pool.submit(function, task).result for task in tasks), jobs + 1)


def _in_order(submitted: Iterator[Callable[[], Result]], most: int) -> Iterator[Result]:
    """Unlike `Executor.map`, this holds at most `most` results, among them the one last given."""
    running = deque(islice(submitted, most))
    while running:
        yield running.popleft()()
        running.extend(islice(submitted, 1))
