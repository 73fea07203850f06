"""One table of the data while it is read: where it lies, the user's options, and the notes on it."""

from dataclasses import dataclass, replace
from typing import Any

from cag_runtime.errors import CagError
from cag_training.reading.notes import Notes, column_options, one_line, stop
from cag_training.reading.options import Meaning, ReadOptions
from cag_training.recording import Column


@dataclass(frozen=True)
class Input:
    where: str  # The file or sheet, for messages.
    name: str  # For a column whose header names no appliance.
    options: ReadOptions
    notes: Notes
    commas: bool = True  # False if the separator leaves room for 1.234 to mean 1234.

    def assuming(self, **defaults: Any) -> "Input":
        """With what the format settles, for the options that the user has not given."""
        unset = {name: value for name, value in defaults.items() if getattr(self.options, name) is None}
        return replace(self, options=replace(self.options, **unset))

    def meaning(self, *names: str) -> Meaning:
        """What the user said of a column that goes by these names."""
        self.notes.names |= dict.fromkeys(filter(None, names))
        return self.options.meaning(*filter(None, names))

    def note(self, text: str) -> None:
        self.notes.add(self.where, text)

    def leave_out(self, column: str, reason: str, *meanings: str) -> None:
        """`meanings` are those that would bring the column back."""
        remedies = column_options(column, *meanings)
        self.notes.remedies += remedies
        self.notes.columns[one_line(column)] = Column("ignore", None, reason)
        advice = f"; to read it, give {' or '.join(remedies)}" if remedies else ""
        self.note(f"left out {column.strip()!r}, since {reason}{advice}")

    def stop(self, cause: str, *ways_out: str, row: object = None) -> CagError:
        return stop(f"{self.where}{'' if row is None else f', row {row}'}: {cause}", *ways_out)
