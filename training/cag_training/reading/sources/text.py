"""Delimited text: CSV, TSV and their kin, plain or compressed."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any

import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.progress import progress
from cag_training.reading.channel import Channel
from cag_training.reading.headers import name_from_path
from cag_training.reading.notes import Notes, opening
from cag_training.reading.numbers import TEXT
from cag_training.reading.options import ReadOptions
from cag_training.reading.sources.frames import read_any_table
from cag_training.reading.sources.layout import (
    HEAD_ROWS,
    Layout,
    find_layout,
    is_value,
    upright,
    with_headers,
)
from cag_training.reading.tables import Table

# By a file's first two bytes.
OPENERS: dict[bytes, Callable[..., IO[Any]]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
# The comma comes late, since it is also a decimal mark; and the space last, since timestamps hold one.
SEPARATORS = "\t;|, "
CHUNK_ROWS = 50_000
_PLAIN = re.compile(r"(-?\d{1,9}(\.\d+)?)?")  # Longer numbers are timestamps.


def read_text(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    return read_any_table(load_text(path, options, notes), options, notes)


def load_text(path: Path, options: ReadOptions, notes: Notes) -> Table:
    """The file's table. Cells are still text, except in columns of nothing but plain numbers."""
    where, name = str(path), name_from_path(path.absolute())
    with opening(path, "a table"):
        with path.open("rb") as raw:
            start = raw.read(2)
        with OPENERS.get(start, open)(path, "rt", encoding=options.encoding or "utf-8-sig") as file:
            try:
                return _load(file, where, name, options, notes)
            except UnicodeError:
                others = " or ".join(each for each in ("cp1252", "utf-16") if each != options.encoding)
                raise CagError(
                    f"{path}: is not text in {options.encoding or 'UTF-8'}; give --encoding {others} if it "
                    "is text at all, or else unpack it or export it as CSV"
                ) from None


def _load(file: IO[str], where: str, name: str, options: ReadOptions, notes: Notes) -> Table:
    descriptor, lines = file.fileno(), list(islice(file, HEAD_ROWS))
    separator = _separator(lines, options)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if upright(rows):
        turned = upright(rows + list(csv.reader(file, delimiter=separator, skipinitialspace=True))) or []
        file, rows = io.StringIO(), turned[:HEAD_ROWS]
        csv.writer(file, delimiter=separator).writerows(turned)
    layout = find_layout(rows)
    if layout is None:
        return Table(pd.DataFrame(), where, name)
    if word := next(filter(None, layout.header_row), None):  # A later header may be wider than the first.
        file.seek(0)
        widths = [line.count(separator) + 1 for line in file if word in line and line.index(word) <= 2]
        layout = replace(layout, width=max([layout.width, *widths[1:]]))
    points = separator == "," and options.decimal != ","
    numeric = _plain_columns(rows[layout.first_row :]) if points else []
    frame = _read_body(file, separator, layout, numeric, descriptor)
    return Table(with_headers(frame, layout, where, name, notes), where, name, commas=separator == ",")


def _read_body(
    file: IO[str], separator: str, layout: Layout, numeric: list[int], descriptor: int
) -> pd.DataFrame:
    """The cells as text, but the `numeric` columns as numbers for as long as they hold nothing else."""
    file.seek(0)
    columns: dict[int, list[pd.Series[Any]]] = {at: [] for at in range(layout.width + 1)}
    chunks = pd.read_csv(
        file,
        sep=separator,
        names=list(columns),  # One more than the layout has, for rows that end in a separator.
        skiprows=layout.first_row,
        dtype=TEXT,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=[""],
        chunksize=CHUNK_ROWS,
    )
    for chunk in _with_progress(chunks, descriptor):
        for at, parts in columns.items():
            parts.append(_as_numbers(chunk[at]) if at in numeric else chunk[at])
    for parts in columns.values():
        if any(part.dtype == TEXT for part in parts):
            parts[:] = [part.astype(TEXT) for part in parts]
    return pd.DataFrame({at: pd.concat(parts) for at, parts in columns.items()}, copy=False)


def _with_progress(chunks: Iterable[pd.DataFrame], descriptor: int) -> Iterator[pd.DataFrame]:
    """By the position in the file on disk, which also serves for a compressed one."""
    with progress("Reading rows", os.fstat(descriptor).st_size) as advance:
        position = 0
        for chunk in chunks:
            yield chunk
            before, position = position, os.lseek(descriptor, 0, os.SEEK_CUR)
            advance(position - before)


def _as_numbers(cells: "pd.Series[str]") -> "pd.Series[Any]":
    with suppress(ValueError):
        return cells.astype("float64[pyarrow]")
    return cells


def _plain_columns(rows: list[list[str]]) -> list[int]:
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    return [at for at, cells in columns if all(map(_PLAIN.fullmatch, cells))]


def _separator(lines: list[str], options: ReadOptions) -> str:
    """The first one that cuts most rows of data into several cells, with a number or date among them."""
    lines = [line for line in lines if any(map(str.isdigit, line))]
    bare_commas = options.decimal == "," and not any('"' in line for line in lines)
    marks = SEPARATORS.replace(",", "") if bare_commas else SEPARATORS
    return next((mark for mark in marks if _cuts(lines, mark)), ";" if bare_commas else ",")


def _cuts(lines: list[str], separator: str) -> bool:
    fits, cut = all if separator == " " else any, 0
    for line in lines:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
        cut += separator in line.strip(" \r\n") and fits(is_value(cell) for cell in cells if cell)
    return cut >= max(1, len(lines) / 2)
