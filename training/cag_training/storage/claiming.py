"""Which folder a fit writes to. One fit at a time holds a folder, and one export a manifest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cag_runtime.errors import CagError, require
from cag_runtime.files import numbered
from cag_training.fitted import summarise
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


def compare(earlier: Run, origin: Origin, dataset: Dataset) -> tuple[bool, bool]:
    """Whether the run is of the same files as `dataset`, and whether it is of the same home."""
    if before := earlier.index.origin:
        return origin.same_files(before), origin.same_home(before, dataset)
    # A run of format 1 has no hashes of its data, but it has the files' names and each recording's summary.
    names = tuple(file.name for file in dataset.files)
    alike = [
        summarise(dataset.appliances[name]).items() <= fitted.appliance.training.items()
        for name, fitted in earlier.sound_fits().items()
        if name in dataset.appliances
    ]
    return bool(names) and names == earlier.index.data, bool(alike) and all(alike)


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
            earlier = run_in(folder)
            same_files, same_home = compare(earlier, origin, dataset) if earlier else (False, False)
            if same_home or (held and not any(folder.glob("*.h5"))):
                require(held, IN_USE.format(folder))
                if folder != DEFAULT_FOLDER:
                    log.info("%s is taken by other data, so this run is %s", DEFAULT_FOLDER, folder)
                yield folder
                return
            # In a new folder, the user's next commands would go on with the old model unnoticed.
            require(
                not same_files,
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
