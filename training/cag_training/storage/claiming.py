"""Which folder a fit writes to, and what an earlier fit left there. One fit at a time holds a folder."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from cag_runtime.errors import CagError
from cag_runtime.files import numbered
from cag_runtime.model.schema import require
from cag_training.fitted import summarise
from cag_training.recording import Dataset
from cag_training.storage.locks import locked
from cag_training.storage.origins import Origin
from cag_training.storage.run import INDEX, STORED, Run

log = logging.getLogger(__name__)

DEFAULT_FOLDER = Path("runs", "home")
LOCK = ".lock"


@dataclass(frozen=True)
class Claim:
    folder: Path
    earlier: Run | None = None  # The run that the folder holds.
    same_files: bool = False  # Whether that run is of the same files, though they may have changed.
    same_home: bool = False  # Whether it is of the same recording, or of one that has grown since.


def run_in(folder: Path) -> Run | None:
    """None if the folder is new or empty. Anything else that is no run is refused."""
    if (folder / INDEX).exists():
        return Run.open(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise CagError(f"{folder} holds something that is not a run; give --out a new or empty folder")
    return None


@contextmanager
def claim_named(folder: Path, seen: Run | None, origin: Origin, dataset: Dataset) -> Iterator[Claim]:
    """Hold the folder that the user named. `seen` is what it held before the data was read."""
    with ExitStack() as stack:
        if not _hold(folder, stack) or run_in(folder) != seen:
            raise _in_use(folder)
        yield _compare(folder, origin, dataset)


@contextmanager
def claim_default(origin: Origin, dataset: Dataset) -> Iterator[Claim]:
    """Hold the first of runs/home, runs/home-2 and so on that is free, or is a run of the same home."""
    for folder in numbered(str(DEFAULT_FOLDER)):
        try:
            run_in(folder)
        except CagError:
            continue
        with ExitStack() as stack:
            held, claim = _hold(folder, stack), _compare(folder, origin, dataset)
            if not held and claim.same_home:
                raise _in_use(folder)
            if held and (claim.same_home or not _has_fits(folder)):
                if folder != DEFAULT_FOLDER:
                    log.info("%s is taken by other data, so this run is %s", DEFAULT_FOLDER, folder)
                yield claim
                return
            # In a new folder, the user's next commands would go on with the old model unnoticed.
            require(
                not claim.same_files,
                f"the data has changed since {folder} was fitted on it; give `--out {folder}` to replace "
                "that run, or another --out to keep it",
            )


def _hold(folder: Path, stack: ExitStack) -> bool:
    """Lock the folder until `stack` closes. False if another fit holds it."""
    if not folder.exists():
        stack.callback(_remove_if_empty, folder)
    try:
        stack.enter_context(locked(folder / LOCK, wait=False))
    except Timeout:
        return False
    return True


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _in_use(folder: Path) -> CagError:
    return CagError(f"another fit is using {folder}; try again once it has ended, or give another --out")


def _has_fits(folder: Path) -> bool:
    return any(STORED.fullmatch(file.name) for file in folder.iterdir())


def _compare(folder: Path, origin: Origin, dataset: Dataset) -> Claim:
    earlier = run_in(folder)
    if earlier is None:
        return Claim(folder)
    before = earlier.index.origin
    if before is None:
        return _compare_format_1(earlier, dataset)
    same_home = before.content == origin.content or (bool(origin.openings) and before.continued_by(dataset))
    return Claim(folder, earlier, before.same_files(origin), same_home)


def _compare_format_1(earlier: Run, dataset: Dataset) -> Claim:
    """Such a run has no hashes of its data, but it has the files' names and each recording's summary."""
    names = tuple(file.name for file in dataset.files)
    alike = [
        summarise(dataset.appliances[name]).items() <= fitted.appliance.training.items()
        for name, fitted in earlier.sound_fits().items()
        if name in dataset.appliances
    ]
    return Claim(
        earlier.path, earlier, bool(names) and names == earlier.index.data, bool(alike) and all(alike)
    )
