"""Progress bars with the time left. They show on a terminal only, and only for work that takes a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY_S = 1.0  # Work that ends sooner shows no bar.
LAYOUT = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"

Advance = Callable[[float], object]  # Takes the amount of work that has just been finished.


def ignore(amount: float) -> None:
    """An `Advance` that shows nothing."""


@contextmanager
def progress(label: str, total: float, at_once: bool = False) -> Iterator[Advance]:
    """A bar on standard error for `total` units of work. Use `at_once` where each unit is slow."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield ignore
        return
    from tqdm import tqdm  # Only now, as its import takes longer than a small sample does.

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # Its thread would keep the sampler from forking.

    with Bar(desc=label, total=total, bar_format=LAYOUT, leave=False, delay=0 if at_once else DELAY_S) as bar:
        yield bar.update
