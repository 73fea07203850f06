"""What the reader tells its user: notes on what it did, and errors where it cannot go on."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, SupportsInt

from cag_runtime.errors import CagError
from cag_training.recording import Column

if TYPE_CHECKING:
    from cag_training.reading.channel import Channel, Meter
    from cag_training.reading.options import Meaning, ReadOptions


class Notes:
    """Remarks on places in the data, and what each column was taken for."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}
        self._names: dict[str, None] = {}  # All that --column could have named.
        self.columns: dict[str, Column] = {}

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

    def take(self, channel: "Channel", meaning: str, reason: str = "") -> None:
        named = channel.name in channel.column or not channel.column
        label = (channel.column or channel.name) if named else f"{channel.name}: {channel.column}"
        self.columns[one_line(label)] = Column(meaning, channel.unit or "W", reason)

    def retake(self, meter: "Meter", meaning: str, reason: str) -> None:
        """The numbers have shown that the meter is not what its name says."""
        for channel in meter.channels:
            self.take(channel, meaning, reason)
        verdict = f"left out {meter.name!r}" if meaning == "ignore" else f"took {meter.name!r} for {meaning}"
        self.add(meter.first.where, f"{verdict}, since {reason}")

    def leave_out(self, where: str, column: str, reason: str) -> None:
        self.columns[one_line(column)] = Column("ignore", None, reason)
        self.add(where, f"left out {column.strip()!r}, since {reason}")

    def set_aside(self, columns: Iterable[str], meaning: str) -> None:
        self.columns |= {one_line(column): Column(meaning) for column in columns}

    def meaning(self, options: "ReadOptions", *names: str) -> "Meaning":
        """What the user said of a column that goes by these names."""
        self._names |= dict.fromkeys(filter(None, names))
        return options.meaning(*filter(None, names))

    def check_columns(self, options: "ReadOptions") -> None:
        if unknown := options.unmatched(self._names):
            raise CagError(
                one_line(f"no column is called {unknown[0]!r}; the data has {listed(self._names)}")
            )


def option(column: str, meaning: str) -> str:
    """The option that gives a column this meaning, as it is typed in a shell."""
    return f"--column {shlex.quote(f'{one_line(column)}={meaning}')}"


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
