"""Keeping two commands from changing the same files at once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def locked(path: Path, wait: bool) -> Iterator[None]:
    """Hold the lock file `path`. If it is held and `wait` is false, raise `filelock.Timeout`.

    The system frees the lock of a process that dies, so a file that is left behind blocks nothing.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path, blocking=wait):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no open file. There, filelock does so afterwards.
                path.unlink()
