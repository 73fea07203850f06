"""Which folder a fit writes to. One fit at a time holds a folder, and one export a manifest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cag_runtime.errors import CagError
from cag_runtime.files import numbered
from cag_runtime.model.schema import require
from cag_training.recording import Dataset
from cag_training.storage.origins import Origin
from cag_training.storage.run import INDEX, Run

log = logging.getLogger(__name__)

DEFAULT_FOLDER = Path("runs", "home")
IN_USE = "another fit is using {}; try again once it has ended, or give another --out"


def run_in(folder: Path) -> Run | None:
    """None if the folder is new or empty. Anything else that is no run is refused."""
    if (folder / INDEX).exists():
        return Run.open(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise CagError(f"{folder} holds something that is not a run; give --out a new or empty folder")
    return None


@contextmanager
def claim_named(folder: Path, seen: Run | None) -> Iterator[Path]:
    """Hold the folder that the user named. `seen` is what it held before the data was read."""
    with locked(folder / ".lock", wait=False) as held:
        require(held and run_in(folder) == seen, IN_USE.format(folder))
        yield folder


@contextmanager
def claim_default(origin: Origin, dataset: Dataset) -> Iterator[Path]:
    """Hold the first of runs/home, runs/home-2 and so on that is free, or is a run of the same home."""
    for folder in numbered(str(DEFAULT_FOLDER)):
        try:
            run_in(folder)
        except CagError:
            continue
        with locked(folder / ".lock", wait=False) as held:
            before = earlier.index.origin if (earlier := run_in(folder)) else None
            if origin.same_home(before, dataset) or (held and not any(folder.glob("*.h5"))):
                require(held, IN_USE.format(folder))
                if folder != DEFAULT_FOLDER:
                    log.info("%s is taken by other data, so this run is %s", DEFAULT_FOLDER, folder)
                yield folder
                return
            # In a new folder, the user's next commands would go on with the old model unnoticed.
            require(
                not origin.same_files(before),
                f"the data has changed since {folder} was fitted on it; give `--out {folder}` to replace "
                "that run, or another --out to keep it",
            )


@contextmanager
def locked(path: Path, wait: bool) -> Iterator[bool]:
    """Hold the lock file `path`. Gives False if another holds it and `wait` is false.

    The system frees the lock of a process that dies, so a file that is left behind blocks nothing.
    """
    try:
        lock = FileLock(path).acquire(blocking=wait)  # It makes the folder.
    except Timeout:
        yield False
        return
    with lock:
        try:
            yield True
        finally:
            with suppress(OSError):  # Windows removes no open file. There, filelock does so afterwards.
                path.unlink()
