"""REDD and UK-DALE houses: `channel_N.dat` files of Unix time and watts, named in `labels.dat`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cag_runtime.errors import CagError
from cag_training.reading.channel import Channel
from cag_training.reading.notes import Notes, opening
from cag_training.reading.options import ReadOptions
from cag_training.reading.roles import role_of
from cag_training.reading.sources.text import load_text
from cag_training.reading.tables import read_meter

LABELS = "labels.dat"
_CHANNEL = re.compile(r"channel_(\d+)\.dat(\.\w+)?", re.IGNORECASE)


def labels_of(path: Path) -> Path | None:
    """For a channel's file, the labels beside it."""
    labels = path.with_name(LABELS)
    return labels if _CHANNEL.fullmatch(path.name) and labels.is_file() else None


def is_fast_mains(path: Path) -> bool:
    """UK-DALE's second record of the mains: watts, volt-amperes and volts."""
    return path.name.lower().startswith("mains.dat")


def is_extra(path: Path) -> bool:
    """The labels themselves, and UK-DALE's button presses and second record of the mains."""
    return path.suffix == ".dat" and path.with_name(LABELS).is_file() and not _CHANNEL.fullmatch(path.name)


def read_channel(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    name = "mains" if is_fast_mains(path) else _name(path)
    if not options.wants(name) and (notes.meaning(options, name).role or role_of(name)) == "appliance":
        return [Channel(name, str(path), np.zeros(0, np.int64), np.zeros(0))]  # A house can be gigabytes.
    return read_meter(replace(load_text(path, options, Notes()), name=name), options, notes)


def _name(path: Path) -> str:
    """The channel's label, with its number if other channels have that label too."""
    file, number = path.with_name(LABELS), int(_CHANNEL.sub(r"\1", path.name))
    with opening(file, "lines of a channel's number and its name"):
        rows = [line.split(maxsplit=1) for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
        labels = {int(channel): label.strip() for channel, label in rows}
    if number not in labels:
        raise CagError(f"{file}: does not name channel {number}; add a line such as '{number} kettle'")
    label = labels[number]
    return f"{label}_{number}" if list(labels.values()).count(label) > 1 else label
