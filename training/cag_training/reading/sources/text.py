"""Delimited text, plain or compressed; and workbooks, whose sheets are read as such text."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any

import pandas as pd

from cag_runtime.progress import progress
from cag_training.reading.channel import Channel
from cag_training.reading.inputs import Input
from cag_training.reading.notes import listed, opening
from cag_training.reading.numbers import CHUNK_ROWS, TEXT
from cag_training.reading.options import matches
from cag_training.reading.sources.exports import read_any_table
from cag_training.reading.sources.layout import find_layout, is_value, rearranged, with_headers

HEAD_ROWS = 200  # How far down the table may begin, and enough rows to tell what each column holds.
# By a file's first two bytes.
OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
# The comma comes late, since it is also a decimal mark; and the space last, since timestamps hold one.
SEPARATORS = "\t;|, "
_PLAIN = re.compile(r"(-?\d{1,9}(\.\d+)?)?")  # Longer numbers are timestamps.
# A sheet of this title holds a part of one meter's time, and is no appliance.
_PERIOD = re.compile(
    r"(?i)[\W\d_]*((sheet|tabelle|feuil|hoja|last|past|this|by|[qwh]|min(ute)?|hour|day|dai|week|month|year|"
    r"tag|woche|monat|jahr|(jan|feb|m[aä][ryi]|apr|ju[nl]|aug|sep|o[ck]t|nov|de[cz])(\w*(uary?|ber)|ch|z|il|"
    r"[eiyt]|ust)?)(s|ly)?[\W\d_]*)+|\d{4}[\W\d]*"
)


def read_text(path: Path, source: Input) -> list[Channel]:
    return read_any_table(*load_text(path, source))


def read_workbook(path: Path, source: Input) -> list[Channel]:
    """A sheet's title names its meter, unless it is the only one or names a period."""
    with opening(path, "a workbook"):
        book = pd.read_excel(path, None, header=None, dtype=object, keep_default_na=False, engine="calamine")
    book = {title: sheet for title, sheet in book.items() if not sheet.empty}
    sheets = {title: sheet for title, sheet in book.items() if matches(source.options.sheet or "*", title)}
    if not sheets:
        source.note(f"has no sheet {source.options.sheet or 'with data'!r} among {listed(book)}")
    channels = []
    for title, sheet in sheets.items():
        name = title if len(book) > 1 and not _PERIOD.fullmatch(title) else source.name
        own = replace(source, where=f"{path}, sheet {title}" if len(book) > 1 else source.where, name=name)
        text = io.StringIO(sheet.to_csv(header=False, index=False))
        channels += read_any_table(*_load(text, text, own, separator=","))
    return channels


def load_text(path: Path, source: Input) -> tuple[pd.DataFrame, Input]:
    """The file's table. Cells are still text, except in columns of nothing but plain numbers."""
    encoding = source.options.encoding
    with opening(path, "a table"), path.open("rb") as raw:
        unpacked = unpack(raw) if (unpack := OPENERS.get(raw.peek(2)[:2])) else raw
        try:
            return _load(io.TextIOWrapper(unpacked, encoding or "utf-8-sig"), raw, source)
        except UnicodeError:
            ways_out = [f"--encoding {each}" for each in ("cp1252", "utf-16") if each != encoding]
            raise source.stop(f"is not text in {encoding or 'UTF-8'}", *ways_out) from None


def _load(file: IO[str], raw: IO[Any], source: Input, separator: str = "") -> tuple[pd.DataFrame, Input]:
    """`raw` is the file as it is stored, which shows the progress."""
    header_row, decimal = source.options.header_row, source.options.decimal
    lines = list(islice(file, HEAD_ROWS + (header_row or 0)))
    separator = separator or _separator(lines[(header_row or 1) - 1 :], decimal)
    source = replace(source, commas=separator == ",")
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if rearranged(rows):
        rows = rearranged(rows + list(csv.reader(file, delimiter=separator, skipinitialspace=True))) or []
        file = raw = io.StringIO()
        csv.writer(file, delimiter=separator).writerows(rows)
        rows, header_row = rows[:HEAD_ROWS], None
    if not (layout := find_layout(rows, header_row)):
        return pd.DataFrame(), source
    if word := next(filter(None, layout.header_row), None):  # A later header may be wider than the first.
        file.seek(0)
        widths = [line.count(separator) + 1 for line in file if word in line and line.index(word) <= 2]
        layout = replace(layout, width=max([layout.width, *widths[1:]]))
    plain = [all(map(_PLAIN.fullmatch, x)) for x in zip_longest(*rows[layout.first_row :], fillvalue="")]
    numeric = [at for at, is_plain in enumerate(plain) if is_plain and source.commas and decimal != ","]
    form = {"sep": separator, "names": range(layout.width + 1), "skiprows": layout.first_row}
    return with_headers(_read_body(file, raw, numeric, form), layout, source), source


def _read_body(file: IO[str], raw: IO[Any], numeric: list[int], form: dict[str, Any]) -> pd.DataFrame:
    """The cells as text, but the `numeric` columns as numbers for as long as they hold nothing else."""
    columns: dict[Any, list[pd.Series[Any]]] = {}
    form |= {"skipinitialspace": True, "skip_blank_lines": False, "keep_default_na": False, "na_values": [""]}
    with progress("Reading rows", raw.seek(0, io.SEEK_END)) as advance:
        position = raw.seek(0) + file.seek(0)
        for chunk in pd.read_csv(file, dtype=TEXT, chunksize=CHUNK_ROWS, **form):
            for at, cells in chunk.items():
                with suppress(ValueError):
                    cells = cells.astype("float64[pyarrow]") if at in numeric else cells
                columns.setdefault(at, []).append(cells)
            advance(-position + (position := raw.tell()))
    for parts in columns.values():
        if any(part.dtype == TEXT for part in parts):
            parts[:] = [part.astype(TEXT) for part in parts]
    return pd.DataFrame({at: pd.concat(parts) for at, parts in columns.items()}, copy=False)


def _separator(lines: list[str], decimal: str | None) -> str:
    """The first one that cuts most rows of data into several cells, with a number or date among them."""
    lines = [line for line in lines if any(map(str.isdigit, line))]
    bare_commas = decimal == "," and not any('"' in line for line in lines)
    for mark in SEPARATORS.replace(",", "") if bare_commas else SEPARATORS:
        fits, cut = all if mark == " " else any, 0
        for line in (line for line in lines if mark in line.strip(" \r\n")):
            cells = map(str.strip, next(csv.reader([line], delimiter=mark, skipinitialspace=True)))
            cut += fits(map(is_value, filter(None, cells)))
        if cut >= max(1, len(lines) / 2):
            return mark
    return ";" if bare_commas else ","
