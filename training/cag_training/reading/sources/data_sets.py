"""REDD, UK-DALE and tracebase: a file for each meter, with no header, whose second column is the watts."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cag_runtime.errors import CagError
from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.inputs import Input
from cag_training.reading.notes import Notes, opening
from cag_training.reading.roles import role_of
from cag_training.reading.sources.text import load_text
from cag_training.reading.tables import read_table

LABELS = "labels.dat"
_CHANNEL = re.compile(r"channel_(\d+)\.dat(\.\w+)?", re.IGNORECASE)
_TRACEBASE = re.compile(r"(dev(?:ice)?_\w+?)_\d{4}\.\d\d\.\d\d\.csv(\.\w+)?", re.IGNORECASE)


def labels_of(path: Path) -> Path | None:
    """For a channel's file, the labels beside it."""
    labels = path.with_name(LABELS)
    return labels if _CHANNEL.fullmatch(path.name) and labels.is_file() else None


def is_extra(path: Path) -> bool:
    """UK-DALE's button presses, and its second record of the mains."""
    return path.suffix == ".dat" and path.with_name(LABELS).is_file() and not _CHANNEL.fullmatch(path.name)


def meter_of(path: Path) -> str | None:
    """A tracebase plug, or a channel's label, with its number if others have that label too. Else None."""
    if plug := _TRACEBASE.fullmatch(path.name):
        return plug[1]
    if not (file := labels_of(path)):
        return MAINS if path.name.lower().startswith("mains.dat") else None
    with opening(file, "lines of a channel's number and its name"):
        rows = [line.split(maxsplit=1) for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
        labels = {int(channel): label.strip() for channel, label in rows}
    if not (label := labels.get(number := int(_CHANNEL.sub(r"\1", path.name)))):
        raise CagError(f"{file}: does not name channel {number}; add a line such as '{number} kettle'")
    return f"{label}_{number}" if list(labels.values()).count(label) > 1 else label


def read_meter(path: Path, source: Input) -> list[Channel]:
    name = source.name
    if not source.options.wants(name) and (source.meaning(name).role or role_of(name)) == "appliance":
        return [Channel(name, source, np.zeros(0, np.int64), np.zeros(0))]  # A house can be gigabytes.
    frame = load_text(path, replace(source, notes=Notes()))[0].iloc[:, :2]
    frame.columns = ["time", "Power (W)"][: frame.shape[1]]
    return [replace(x, column=name) for x in read_table(frame, source.assuming(date_order="dmy"))]
