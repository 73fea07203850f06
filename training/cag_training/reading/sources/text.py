"""Delimited text, plain or packed, and workbooks: where the table begins, and what its columns are called."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from cag_runtime.progress import progress
from cag_runtime.stamps import is_date, is_time
from cag_training.reading.channel import Channel
from cag_training.reading.headers import distinct, unit_of, without_dates
from cag_training.reading.notes import listed, opening
from cag_training.reading.numbers import CHUNK_ROWS, TEXT, is_number
from cag_training.reading.options import Input, matches
from cag_training.reading.sources.exports import read_any_table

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
_OTHER_UNIT = re.compile(r"(?i)[(\[]|(v|m?a|hz|var?|%|°[cf]|utc)$")
_REMARKS = ("sep=", "#group", "#datatype", "#default")  # Begin Excel's hint, and InfluxDB's annotations.

Rows = list[list[str]]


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
    if _rearranged(rows):
        rows = _rearranged(rows + list(csv.reader(file, delimiter=separator, skipinitialspace=True))) or []
        file = raw = io.StringIO()
        csv.writer(file, delimiter=separator).writerows(rows)
        rows, header_row = rows[:HEAD_ROWS], None
    if not (layout := _find_layout(rows, header_row)):
        return pd.DataFrame(), source
    if word := next(filter(None, layout.header_row), None):  # A later header may be wider than the first.
        file.seek(0)
        widths = [line.count(separator) + 1 for line in file if word in line and line.index(word) <= 2]
        layout = replace(layout, width=max([layout.width, *widths[1:]]))
    plain = [all(map(_PLAIN.fullmatch, x)) for x in zip_longest(*rows[layout.first_row :], fillvalue="")]
    numeric = [at for at, is_plain in enumerate(plain) if is_plain and source.commas and decimal != ","]
    form = {"sep": separator, "names": range(layout.width + 1), "skiprows": layout.first_row}
    return _with_headers(_read_body(file, raw, numeric, form), layout, source), source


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
            cut += fits(map(_is_value, filter(None, cells)))
        if cut >= max(1, len(lines) / 2):
            return mark
    return ";" if bare_commas else ","


@dataclass(frozen=True)
class Heading:
    first_row: int  # Of data, counted from 0.
    headers: list[str] | None
    width: int
    header_row: tuple[str, ...] = ()  # As it stands in the file, without the rows above and below it.
    title: str = ""  # The row above the header.


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def _find_layout(rows: Rows, header_row: int | None) -> Heading | None:
    """The data is the rows of numbers and times; its header is the wordiest row above. None without data."""
    rows = [[] if row and row[0].strip() in _REMARKS else [cell.strip() for cell in row] for row in rows]
    values = [{at for at, cell in enumerate(row) if _is_value(cell)} for row in rows]
    words = [{at for at, cell in enumerate(row) if cell} - values[number] for number, row in enumerate(rows)]
    if not (body := [at for at in range(header_row or 0, len(rows)) if values[at]]):
        return None
    first, body = body[0], body[len(body) // 2 :]
    counts = Counter(column for at in body for column in values[at])
    numeric = {column for column, count in counts.items() if count > len(body) / 2}
    dated = {at for at, cell in enumerate(rows[body[0]]) if at in numeric and is_date(cell)}
    timed = dated or ({0} if is_time(rows[body[0]][0]) else set())

    def has_time(at: int) -> bool:
        return any((is_date if dated else is_time)(rows[at][x]) for x in timed & values[at])

    def is_data(at: int) -> bool:
        if len(values[at] | words[at]) < min(2, len(numeric)) or not (has_time(at) if timed else values[at]):
            return False
        # A word among the numbers is a bad cell, if this row and the next have a time.
        return not words[at] & numeric or all(map(has_time, range(len(rows))[at : at + 2]))

    first = first if header_row else next(filter(is_data, range(len(rows))), body[0])
    above = [at for at in range(header_row - 1 if header_row else 0, first) if words[at]]
    units = above.pop() if len(above) > 1 and not values[above[-1]] and _are_units(rows[above[-1]]) else None
    filled = set().union(*(values[at] | words[at] for at in body))
    wordiest = max(reversed(above), key=lambda at: len(words[at] & filled), default=None)
    header = header_row - 1 if header_row else wordiest
    width = max(len(rows[at]) for at in [first, *body])
    if header is None or (words[header] | values[header] == {0} and len(numeric) > 1 and timed):  # A title.
        return Heading(first, None, width)
    groups = rows[header - 1] if header else []
    names = _names(rows[header], groups, rows[units] if units else [])
    title = " ".join(filter(None, groups))
    return Heading((units or header) + 1, names, max(width, len(names)), tuple(rows[header]), title)


def _rearranged(rows: Rows) -> Rows | None:
    """A table whose times run along its rows, rewritten so that they run down. None for any other."""
    if any(len(row) > 50 and re.match(r"300(\.0)? 20\d{6}\b", " ".join(row[:2])) for row in rows[:9]):
        return _from_nem12(rows)
    for at, row in enumerate(rows[:10]):
        if len(row) > 12 and all(map(is_date, row[-9:-1])):
            labels = next(column for column, cell in enumerate(row) if is_date(cell))
            lines = [[" ".join(filter(None, x[:labels])), *x[labels:]] for x in rows[at:] if any(x)]
            return [list(line) for line in zip_longest(*lines, fillvalue="")]
    return None


def _from_nem12(rows: Rows) -> Rows:
    """Australia's meter data. A row 200 describes a register, and each row 300 below it holds one day."""
    table, register, count = [["time", "NMI", "channel", "value"]], ["", ""], 0
    for row in ([cell.strip().removesuffix(".0") for cell in row] for row in rows if len(row) > 8):
        if row[0] == "200":  # Other registers than E and B hold reactive energy.
            direction = {"E": "import", "B": "export"}.get(row[4][:1])
            register = [row[1], f"{direction} {row[4][1:]} ({row[7].lower()})"]
            count = 1440 // int(row[8]) if direction else 0
        elif row[0] == "300" and row[2 + count : 3 + count] != ["N"]:  # Its quality is not null.
            for at, value in enumerate(row[2 : 2 + count]):  # The market keeps UTC+10 all year.
                clock = "{:02}:{:02}+10:00".format(*divmod(at * 1440 // count, 60))
                table.append([f"{row[1][:4]}-{row[1][4:6]}-{row[1][6:]}T{clock}", *register, value])
    return table


def _names(header: list[str], groups: list[str], units: list[str]) -> list[str]:
    """The header, completed by the row of groups above it and the row of units below it."""
    if any(name and header.count(name) > 1 for name in header):  # "Power" under "Fridge" and under "Kettle".
        spread = accumulate(groups + [""] * len(header), lambda last, group: str(group or last))
        header = [f"{group} {name}".strip() for group, name in zip(spread, header, strict=False)]
    pairs = zip_longest(header, (unit.strip("()[]") for unit in units), fillvalue="")
    return [f"{name} ({unit})" if unit_of(unit) or _OTHER_UNIT.match(unit) else name for name, unit in pairs]


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row[1:] or row if any(map(str.isalpha, cell))]
    return 2 * sum(bool(unit_of(cell) or _OTHER_UNIT.match(cell)) for cell in filled) >= len(filled)


def _with_headers(body: pd.DataFrame, layout: Heading, source: Input) -> pd.DataFrame:
    """The rows of data, numbered as in the file, under their headers. A header may come again, changed.

    Blocks under different titles are different series.
    """
    body.index = pd.RangeIndex(layout.first_row + 1, layout.first_row + 1 + len(body))
    if body[0].dtype == TEXT and (remarks := body[0].isin(_REMARKS)).any():
        body = body[~remarks]
    at, word = next(((at, cell) for at, cell in enumerate(layout.header_row) if cell), (0, "0"))
    if _is_value(word) or body[at].dtype != TEXT or not (repeats := body[at].isin([word])).any():
        return _named(body, layout.headers, source)
    blocks, titles, starts = [], [], np.flatnonzero(repeats).tolist()
    for start, stop in zip([-1, *starts], [*starts, len(body)], strict=True):
        above, header = (list(body.iloc[x].astype(TEXT).fillna("").str.strip()) for x in (start - 1, start))
        same = start < 0 or list(filter(None, header)) == list(filter(None, layout.header_row))
        blocks.append(_named(body.iloc[start + 1 : stop], layout.headers if same else header, source))
        title = "" if any(map(is_time, above)) else " ".join(filter(None, above))
        titles.append(without_dates(layout.title if start < 0 else title))
    if all(titles) and len(set(titles)) > 1:
        blocks = [block.iloc[:-1] for block in blocks[:-1]] + blocks[-1:]  # That is the next one's title.
        blocks = [block.assign(**{"series name": title}) for block, title in zip(blocks, titles, strict=True)]
    return pd.concat(blocks)


def _named(body: pd.DataFrame, headers: list[str] | None, source: Input) -> pd.DataFrame:
    """Under these headers, and without empty rows or columns."""
    empty = body.isna()
    if headers is None:
        source.note("has no header, so its columns are named after the file; --header-row gives one")
        filled = [at for at in body if not empty[at].all()]
        timed = [at for at in filled[:2] if is_time(str(body[at].dropna().iloc[0]))]
        rest = [at for at in filled if at not in timed]
        names = {at: f"{source.name} {n + 1}" if len(rest) > 1 else source.name for n, at in enumerate(rest)}
        headers = ["time" if at in timed else names.get(at, "") for at in body]
    if (beyond := ~empty.iloc[:, len(headers) :].all(axis=1)).any():
        ways_out = ["--decimal ,  # if a decimal comma cuts numbers in two"] * source.commas
        ways_out.append(f"--header-row {beyond.idxmax()}  # if this row is the header")
        raise source.stop("has more cells than the header; name them", *ways_out, row=beyond.idxmax())
    body = body.iloc[:, : len(headers)].set_axis(distinct(headers), axis=1)
    body = body.drop(columns=[x for at, x in enumerate(body) if not headers[at] and empty[at].all()])
    blank = empty.all(axis=1)
    return body[~blank] if blank.any() else body
