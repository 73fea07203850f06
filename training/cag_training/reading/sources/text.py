"""Delimited text: CSV, TSV and their kin, plain or compressed."""

import bz2
import csv
import gzip
import lzma
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from cag_runtime.errors import CagError
from cag_training.reading.channel import Channel
from cag_training.reading.headers import name_from_path
from cag_training.reading.notes import Notes, opening
from cag_training.reading.numbers import TEXT
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources.frames import read_any_table
from cag_training.reading.sources.layout import HEAD_ROWS, find_layout, is_value, with_headers
from cag_training.reading.tables import Table

OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# The comma comes late, since it is also a decimal mark; and the space last, since timestamps hold one.
SEPARATORS = "\t;|, "


def read_text(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    return read_any_table(load_text(path, options, notes), options, notes)


def load_text(path: Path, options: ReadOptions, notes: Notes) -> Table:
    """The file's table, with every cell still text."""
    where, name = str(path), name_from_path(path.absolute())
    opener = OPENERS.get(path.suffix.lower(), open)
    with opening(path, "a table"), opener(path, "rt", encoding=options.encoding or "utf-8-sig") as file:
        try:
            lines = list(islice(file, HEAD_ROWS))
            separator = _separator(lines, options)
            layout = find_layout(_split(lines, separator))
            if layout is None:
                return Table(pd.DataFrame(), where, name)
            file.seek(0)
            for _ in range(layout.first_row):
                file.readline()
            frame = pd.read_csv(
                file,
                sep=separator,
                names=range(layout.width + 1),  # One more, for rows that end in a separator.
                dtype=TEXT,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
            )
        except UnicodeError:
            raise CagError(
                f"{path}: is not text in {options.encoding or 'UTF-8'}; "
                "give --encoding, such as cp1252 or utf-16"
            ) from None
    return Table(with_headers(frame, layout, where, name, notes), where, name, commas=separator == ",")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]


def _separator(lines: list[str], options: ReadOptions) -> str:
    """The first one that cuts most rows of data into several cells, with a number or date among them."""
    lines = [line for line in lines if any(map(str.isdigit, line))]
    if options.decimal == "," and not any('"' in line for line in lines):
        return next((mark for mark in "\t;|" if _cuts(lines, mark)), " " if _cuts(lines, " ") else ";")
    return next((mark for mark in SEPARATORS if _cuts(lines, mark)), ",")


def _cuts(lines: list[str], separator: str) -> bool:
    fits = all if separator == " " else any
    rows = [[cell.strip() for cell in row if cell.strip()] for row in _split(lines, separator)]
    cut = [
        separator in line.strip(" ") and fits(map(is_value, row))
        for line, row in zip(lines, rows, strict=True)
    ]
    return sum(cut) >= max(1, len(cut) / 2)
