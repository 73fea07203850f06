"""Progress bars with the time left. They show on a terminal only, and only for work that takes a while."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

DELAY_S = 1.0  # Work that ends sooner shows no bar, and does not even import tqdm.
LAYOUT = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"

Advance = Callable[[float], object]  # Takes the amount of work that has just been finished.


def ignore(amount: float) -> None:
    """An `Advance` that shows nothing."""


@contextmanager
def progress(label: str, total: float, at_once: bool = False) -> Iterator[Advance]:
    """A bar on standard error for `total` units of work. Use `at_once` where each unit is slow."""
    if not _on_terminal():
        yield ignore
        return
    due, done, bar = time.monotonic() + (0 if at_once else DELAY_S), 0.0, None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(amount)
        elif time.monotonic() >= due and done < total:
            new = _bar_class()(
                desc=label, total=total, initial=done, bar_format=LAYOUT, leave=False, miniters=0
            )
            bar = stack.enter_context(new)

    with ExitStack() as stack:
        advance(0)
        yield advance


def bars_hidden() -> AbstractContextManager[Any]:
    """For printing a line while a bar may be showing."""
    return _bar_class().external_write_mode(sys.stderr) if _on_terminal() else nullcontext()


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@cache
def _bar_class() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # Its thread would keep the sampler from forking.

    Bar.set_lock(threading.RLock())  # Only this process draws, so it needs no lock that processes share.
    return Bar
