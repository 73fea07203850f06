"""What the reader tells its user: notes on what it did, and errors that list the ways out."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import SupportsInt

from cag_runtime.errors import CagError
from cag_training.recording import Column


class Notes:
    """Remarks on places in the data, and what each column was taken for."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}
        self.columns: dict[str, Column] = {}
        self.names: dict[str, None] = {}  # All that an option could have named.
        self.remedies: list[str] = []  # Options that would bring back the columns that were left out.

    def add(self, where: str, text: str) -> None:
        """A remark that is made of many places is given once."""
        self._places.setdefault(text, {})[where] = None

    def lines(self, summary: bool = False) -> list[str]:
        """In a summary, one remark stands for all that differ from it only in names and numbers."""
        alike: dict[str, list[str]] = {}
        for text, places in self._places.items():
            kind = re.sub(r"'[^']*'|\d[\d,.]*\w*|(?<=[a-z])s\b|(?<=--column )\S+|(?<=is called ).*", "", text)
            alike.setdefault(kind if summary else text, []).append(f"{listed(places, 2)}: {text}")
        return [
            one_line(f"{first} ({len(rest):,} more like this)." if rest else f"{first}.")
            for first, *rest in alike.values()
        ]

    def nothing_read(self) -> CagError:
        return stop(" ".join(["found no power to read.", *self.lines()[-4:]]), *self.remedies[:9])


def stop(cause: str, *ways_out: str) -> CagError:
    """An error, with each option that would settle it on a line of its own, ready to paste."""
    lead = "; give one of these:" if len(ways_out) > 1 else "; give:" if ways_out else ""
    return CagError("\n  ".join([one_line(cause).rstrip(".") + lead, *dict.fromkeys(ways_out)]))


def option(flag: str, value: object) -> str:
    """As it is typed in a shell."""
    return f"{flag} {shlex.quote(one_line(str(value)))}"


def column_options(column: str, *meanings: str) -> list[str]:
    return [option("--column", f"{column.strip()}={meaning}") for meaning in meanings]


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
