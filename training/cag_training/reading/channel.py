"""The form that every source is brought to: one meter's readings, as they were logged."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import CagError
from cag_training.reading.faults import SAMPLE
from cag_training.reading.headers import Quantity
from cag_training.reading.notes import column_options, one_line
from cag_training.reading.options import Input, Meaning
from cag_training.recording import Column

MAINS = "mains"
MOST_ODD_ROWS = 0.1  # A share. Footers, autumn's repeated hour and a logger's stutter all make fewer.


@dataclass(frozen=True)
class Cadence:
    step_ms: int  # The usual time between readings.
    period_ms: int  # The same if the readings keep to a grid, or else a round value near it.
    hold_ms: int  # The longest silence over which a reading holds.
    on_grid: bool = False
    on_change: bool = False


@dataclass
class Channel:
    name: str
    source: Input
    times_ms: Ints  # (readings,) Unix times.
    values: Floats  # (readings,) W, Wh or °C; NaN where the meter was out of service.
    quantity: Quantity = "power"
    tz: str | None = None  # The home's zone by the file's own word, "UTC" for a wall clock with no zone.
    role: str = "appliance"  # Or mains, generation or export.
    home: str = ""  # Whose it is, under --homes.
    whole: str = ""  # The appliance of which it is only one phase.
    column: str = ""  # Its header, if it has one.
    unit: str | None = "W"  # As the numbers were written; None if nothing said, and they count as watts.
    told: Meaning = field(default_factory=Meaning)  # What the user said of it.
    silence: Literal["unchanged", "off"] | None = None  # What it is known to mean.
    step_ms: int | None = None  # Each reading is known to last exactly so long.
    cadence: Cadence = Cadence(0, 0, 0)  # Known once its meter is joined.
    stamps_end: bool = False  # Each time ends its reading's interval, and does not begin it.
    sessions: Floats | None = None  # As in `Recording`.
    timed: bool = True  # If not, the rows carried no times, and `times_ms` at first only numbers them.
    generated: bool = False  # By cag-sample, so that there is nothing to doubt.
    # Its means by rising step. They take the place of the readings, which saves memory.
    watts: "pd.Series[float]" = field(default_factory=lambda: pd.Series(dtype=np.float32))

    @property
    def steps(self) -> Ints:
        """From a slice, since an index that is a range would keep this array, twice the size of `watts`."""
        return np.asarray(self.watts.index[:])

    @property
    def sample(self) -> "pd.Series[float]":
        return self.watts.iloc[:: len(self.watts) // SAMPLE + 1]

    def note(self, text: str) -> None:
        self.source.notes.add(self.name, text)

    def take_for(self, role: str, reason: str = "") -> None:
        """Record what it is, and why if its name does not say so. The role "ignore" leaves it out."""
        label = self.column if self.name in self.column else f"{self.name}: {self.column}".removesuffix(": ")
        self.source.notes.columns[one_line(label)] = Column(role, self.unit or "W", reason)
        if reason and role != self.role:
            verdict = f"left out {self.name!r}" if role == "ignore" else f"took {self.name!r} for {role}"
            remedy = column_options(self.name, self.role)[0]
            self.source.note(f"{verdict}, since {reason}; to undo that, give {remedy}")
        self.role = role

    def doubt(self, cause: str, *meanings: str, also: Iterable[str] = ()) -> CagError:
        """An error that asks which of these meanings it has. `also` are other ways out."""
        ways_out = column_options(self.name, *meanings, "ignore")
        return self.source.stop(f"{self.name!r} {cause}", *ways_out, *also)


def in_order(channel: Channel) -> Channel:
    """The channel by rising time, with readings of one moment averaged."""
    times = channel.times_ms
    if (times[1:] > times[:-1]).all():
        return channel
    if _holds_several(times, channel.values):
        advice = "add a column that says whose each row is, and name it with --homes if they are homes"
        raise channel.source.stop(f"{channel.name} has several readings for the same times; {advice}")
    means = pd.Series(channel.values).groupby(times).mean()
    return replace(channel, times_ms=means.index.to_numpy(), values=means.to_numpy(channel.values.dtype))


def _holds_several(times: Ints, values: Floats) -> bool:
    """Whether rows of one time come from several series, and not from one whose stamps lost their seconds."""
    rows = np.argsort(times, kind="stable")
    values, same_time = values[rows], np.diff(times[rows]) == 0
    changes = np.abs(np.diff(values))
    clashes = same_time & (changes > 0.01 * np.abs(values[1:]))
    if clashes.mean() <= MOST_ODD_ROWS:
        return False
    if np.median(np.diff(rows)[clashes]) > 1:  # One block after another.
        return True
    # Where series take turns, a row is more like the one a whole turn before it than like its neighbour.
    turn = round(1 / (1 - same_time.mean() + 1e-9))
    return turn < len(rows) and bool(np.nanmean(np.abs(values[turn:] - values[:-turn])) < np.nanmean(changes))
