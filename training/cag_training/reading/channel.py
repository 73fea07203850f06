"""The form that every source is brought to: one meter's readings, as they were logged."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import CagError
from cag_training.reading.headers import Quantity
from cag_training.reading.options import Meaning
from cag_training.reading.roles import Role

MAINS = "mains"
MOST_CLASHING = 0.1  # Of the rows. Autumn's repeated hour, and a logger's stutter, make fewer.


@dataclass(frozen=True)
class Channel:
    name: str
    where: str  # The file, for messages.
    times_ms: Ints  # (readings,) Unix times.
    values: Floats  # (readings,) W, Wh or °C; NaN where the meter was out of service.
    quantity: Quantity = "power"
    tz: str | None = None  # The home's zone by the file's own word, "UTC" for a wall clock with no zone.
    role: Role = "appliance"
    home: str = ""  # Whose it is, under --homes.
    column: str = ""  # Its header, if it has one.
    unit: str | None = "W"  # As the numbers were written; None if nothing said, and they count as watts.
    told: Meaning = field(default_factory=Meaning)  # What the user said of it.
    silence: Literal["unchanged", "off"] | None = None  # What it is known to mean.
    step_ms: int | None = None  # Each reading is known to last exactly so long.
    timed: bool = True  # If not, the rows carried no times, and `times_ms` only puts them in order.
    generated: bool = False  # By cag-sample, so that there is nothing to doubt.


@dataclass
class Meter:
    """The channels of one name, from all the files."""

    name: str
    role: Role
    channels: list[Channel]  # Once it has `watts`, these only describe it, and hold no readings.
    watts: "pd.Series[float]" = field(default_factory=lambda: pd.Series(dtype=np.float32))  # By rising step.

    @property
    def first(self) -> Channel:
        return self.channels[0]


def steps_of(watts: "pd.Series[float]") -> Ints:
    """Taken from a slice, since an index that is a range would keep the array, at twice the watts' size."""
    return np.asarray(watts.index[:])


def in_order(channel: Channel) -> tuple[Channel, int]:
    """The channel by rising time, with readings of one moment averaged; and how many rows that merged."""
    times = channel.times_ms
    if (times[1:] > times[:-1]).all():
        return channel, 0
    moments, moment = np.unique(times, return_inverse=True)
    if len(moments) < len(times) and _holds_several(times, channel.values):
        raise CagError(
            f"{channel.where}: {channel.name} has several readings for the same times, which are not one "
            "meter's; add a column that says whose each row is, and name it with --homes if they are homes"
        )
    valid = ~np.isnan(channel.values)
    sums = np.bincount(moment[valid], channel.values[valid], len(moments))
    counts = np.bincount(moment[valid], minlength=len(moments))
    means = (sums / np.where(counts, counts, np.nan)).astype(channel.values.dtype)
    return replace(channel, times_ms=moments, values=means), len(times) - len(moments)


def _holds_several(times: Ints, values: Floats) -> bool:
    """Whether rows of one time come from several series, and not from one whose stamps lost their seconds."""
    rows = np.argsort(times, kind="stable")
    values, same_time = values[rows], np.diff(times[rows]) == 0
    changes = np.abs(np.diff(values))
    clashes = same_time & (changes > 0.01 * np.abs(values[1:]))
    if clashes.mean() <= MOST_CLASHING:
        return False
    if np.median(np.diff(rows)[clashes]) > 1:  # One block after another.
        return True
    # Where series take turns, a row is more like the one a whole turn before it than like its neighbour.
    turn = round(1 / (1 - same_time.mean() + 1e-9))
    return turn < len(rows) and bool(np.nanmean(np.abs(values[turn:] - values[:-turn])) < np.nanmean(changes))
