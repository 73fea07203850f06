"""Writing a file whole or not at all."""

import itertools
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

CACHED_BYTES = 2**30


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):  # Name the file that the user knows.
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def free_name(stem: str, ending: str) -> Iterator[Path]:
    """Yield the first of `stem`, `stem`-2 and so on that is neither there nor claimed by another process."""
    for number in itertools.count(1):
        path = Path(f"{stem}{ending}" if number == 1 else f"{stem}-{number}{ending}")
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


def send_to_disk(file: BinaryIO, size: int) -> None:
    """Start writing out the last `size` bytes, without waiting, so that the final sync has little left.

    The same advice frees the cache of what is written out beyond `CACHED_BYTES`, for the rest to reuse.
    """
    if sys.platform == "linux":
        start = min(max(file.tell() - size, 0), CACHED_BYTES)
        os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)  # 0 is to the end.
