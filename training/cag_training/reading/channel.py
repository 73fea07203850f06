"""The form that every source is brought to: one meter's readings, as they were logged."""

import re
from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_training.reading.headers import Quantity, same_name

MAINS = "mains"
_MAINS_NAME = re.compile(
    r"(?:agg|aggregated?|all|mains?|total|sum|gesamt|site[ _]?meter|whole[ _-]?(?:house|home)"
    r"|(?:house|home)[ _]total)(?:[ _-]?(?:l|phase[ _]?)?(\d+))?"
)


@dataclass(frozen=True)
class Channel:
    name: str
    where: str  # The file, for messages.
    times_ms: Ints  # (readings,) Unix times.
    values: Floats  # (readings,) W or Wh; NaN where the meter was out of service.
    quantity: Quantity = "power"
    tz: str | None = None  # The home's zone by the file's own word, "UTC" for a wall clock with no zone.
    mains: bool = False  # The mains itself if it is named MAINS, or else one of its phases.
    on_change: bool = False  # Silence is known to mean an unchanged value.
    step_ms: int | None = None  # Each reading is known to last exactly so long.
    timed: bool = True  # If not, the rows carried no times, and `times_ms` only puts them in order.


def mains_name(name: str) -> str | None:
    """For a name that means the whole house: MAINS, followed by the phase's number if it has one."""
    match = _MAINS_NAME.fullmatch(same_name(name))
    return f"{MAINS} {match[1] or ''}".strip() if match else None


def in_order(channel: Channel) -> tuple[Channel, int]:
    """The channel by rising time, with readings of one moment averaged; and how many rows that merged."""
    times = channel.times_ms
    if (times[1:] > times[:-1]).all():
        return channel, 0
    moments, moment = np.unique(times, return_inverse=True)
    valid = ~np.isnan(channel.values)
    sums = np.bincount(moment[valid], channel.values[valid], len(moments))
    counts = np.bincount(moment[valid], minlength=len(moments))
    means = (sums / np.where(counts, counts, np.nan)).astype(channel.values.dtype)
    return replace(channel, times_ms=moments, values=means), len(times) - len(moments)
