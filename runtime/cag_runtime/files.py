"""Writing a file or a folder whole or not at all, and choosing a name that is free."""

import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name for a scratch file or folder, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")  # On one disk, a rename is atomic.
    try:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):  # Name the file that the user knows.
            error.filename = str(path)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.unlink(missing_ok=True)


def numbered(stem: str, ending: str = "") -> Iterator[Path]:
    """`stem`, `stem`-2, `stem`-3 and so on, each with the ending."""
    yield Path(f"{stem}{ending}")
    for number in itertools.count(2):
        yield Path(f"{stem}-{number}{ending}")


@contextmanager
def free_name(stem: str, ending: str) -> Iterator[Path]:
    """Yield the first of the `numbered` names that is neither there nor claimed by another process."""
    for path in numbered(stem, ending):
        claim = path.with_name(f".{path.name}.claim.part")
        try:
            claim.touch(exist_ok=False)  # Of several processes that try this at once, one succeeds.
        except FileExistsError:
            continue
        except OSError as error:
            error.filename = str(path)
            raise
        try:
            if not os.path.lexists(path):
                yield path
                return
        finally:
            claim.unlink(missing_ok=True)
