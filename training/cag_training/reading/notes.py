"""What the reader tells its user: notes on what it did, and errors where it cannot go on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import SupportsInt

from cag_runtime.errors import CagError


class Notes:
    """Remarks on places in the data. One that is made of many places is given once."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, where: str, text: str) -> None:
        self._places.setdefault(text, {})[where] = None

    def lines(self) -> list[str]:
        return [one_line(f"{listed(places, 2)}: {text}.") for text, places in self._places.items()]


def listed(names: Iterable[object], most: int = 60) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def counted(count: SupportsInt, thing: str) -> str:
    return f"{int(count):,} {thing}{'' if int(count) == 1 else 's'}"


def one_line(text: str) -> str:
    """The text with single spaces, and without characters that would steer a terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


@contextmanager
def opening(where: object, form: str) -> Iterator[None]:
    """Report a library's failure on a damaged file, of whatever class, as one line."""
    try:
        yield
    except CagError:
        raise
    except Exception as error:
        cause = one_line(str(error))[:200] or type(error).__name__
        raise CagError(f"{where}: cannot be read as {form} ({cause}); mend it or export it again") from error
