"""tracebase's day files: `dd/mm/yyyy HH:MM:SS;watts over 1 s;watts over 8 s`, without a header."""

import re
from dataclasses import replace
from pathlib import Path

from cag_training.reading.channel import Channel
from cag_training.reading.notes import Notes
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources.text import load_text
from cag_training.reading.tables import read_meter

_NAME = re.compile(r"(dev(?:ice)?_\w+?)_\d{4}\.\d\d\.\d\d\.csv(\.\w+)?", re.IGNORECASE)


def is_day_file(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def read_day(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    """The appliance is named after its plug, since a folder holds several of a kind."""
    notes.add(str(path), "read as tracebase: the day comes first, and the one-second column is the power")
    table = replace(load_text(path, options, Notes()), name=_NAME.sub(r"\1", path.name))
    return read_meter(table, replace(options, date_order=options.date_order or "dmy"), notes)
