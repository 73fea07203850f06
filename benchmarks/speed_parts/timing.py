"""Timing calls, and showing the times."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from cag_runtime.arrays import Floats

WARMED_VALUES = 2**29


def side_by_side(
    calls: dict[str, Callable[[], object]], rounds: int, values: int, scratch: Path | None
) -> dict[str, Floats]:
    """Wall seconds of each call, after one warm-up. The calls take turns, so noise falls on all alike.

    `scratch` is emptied before each, so that none pays for deleting the files of another.
    """
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            for file in scratch.iterdir() if scratch else ():
                file.unlink()
            # A virtual machine may take seconds to lend memory that it has not used lately.
            np.ones(min(2 * values, WARMED_VALUES), np.float32)
            seconds[name].append(once(call))
    return {name: np.array(times[1:]) for name, times in seconds.items()}


def once(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def process(program: str, *arguments: object) -> Callable[[], object]:
    """One of CAG's commands, as a user runs it."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def together(calls: list[Callable[[], object]], jobs: int) -> Callable[[], object]:
    def run() -> None:
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(once, calls))

    return run


def normals(count: int) -> Callable[[], object]:
    """The yardstick."""
    return lambda: np.random.default_rng(0).standard_normal(count, dtype=np.float32)


def duration(seconds: float) -> str:
    unit, size = next(
        pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= pair[1]
    )
    return f"{seconds / (size or 1e-9):.3g} {unit}"


def rate_row(name: str, values: int, seconds: Floats, yardstick: float) -> list[str]:
    """`yardstick` is in values a second."""
    rate = values / np.median(seconds)
    return [
        name,
        duration(np.median(seconds)),
        duration(seconds.max()),
        f"{rate / 1e6:.3g}",
        f"{rate / yardstick:.2f}",
    ]


RATE_HEADS = ["Work", "Median", "Slowest", "M values/s", "Times the yardstick"]
