"""The checks on where output goes, all made before anything is generated."""

import shutil
from collections.abc import Collection
from itertools import permutations
from pathlib import Path

from cag_runtime.errors import CagError, require


def check_destinations(files: list[Path], folders: list[Path], inputs: Collection[Path]) -> None:
    """Refuse to replace an input, another output, or anything but a plain file."""
    for path in files + folders:
        for place in _existing(path):
            for kept in inputs:
                if kept.exists() and place.samefile(kept):
                    raise CagError(f"writing {path} would change the input {kept}; write somewhere else")
    for one, other in permutations(files + folders, 2):
        if one.resolve().is_relative_to(other.resolve()):
            raise CagError(f"the outputs {other} and {one} would overwrite each other; rename one")
    for path in files:
        require(path.is_file() or not path.exists(), f"{path} is a folder or a device; give a file's name")
    for path in folders:
        require(not path.exists(), f"{path} exists, and a cluster writes a new folder; give another name")


def check_space(path: Path, least_bytes: float) -> None:
    free = shutil.disk_usage(_existing(path)[0]).free
    if least_bytes > free:
        raise CagError(
            f"{path} needs at least {least_bytes / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB free; "
            "ask for a smaller --n, a shorter --duration or a coarser --period"
        )


def _existing(path: Path) -> list[Path]:
    """Those of `path` and the folders around it that exist, from the inside out."""
    return [place for place in (path.resolve(), *path.resolve().parents) if place.exists()]
