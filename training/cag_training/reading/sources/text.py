"""Delimited text, plain or packed, and workbooks: where the table begins, and what its columns are called."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate, chain, compress, islice, pairwise, repeat, zip_longest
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
from cag_training.reading.sources.exports import read_any_table, typed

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
_REMARKS = ("#group", "#datatype", "#default")  # InfluxDB writes such rows above each of its tables.
_AS_IS: dict[str, Any] = {"keep_default_na": False, "na_values": [""], "skip_blank_lines": False}
_AS_IS |= {"skipinitialspace": True, "chunksize": CHUNK_ROWS, "low_memory": False}

Row = list[str]
Rows = list[Row]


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
        channels += read_any_table(*_load(io.StringIO(sheet.to_csv(header=False, index=False)), own, ","))
    return channels


def load_text(path: Path, source: Input) -> tuple[pd.DataFrame, Input]:
    """The file's table. Cells are still text, except in columns of nothing but plain numbers."""
    encoding = source.options.encoding
    with opening(path, "a table"), path.open("rb") as raw:
        unpacked = unpack(raw) if (unpack := OPENERS.get(raw.peek(2)[:2])) else raw
        try:
            return _load(io.TextIOWrapper(unpacked, encoding or "utf-8-sig"), source)
        except UnicodeError:
            ways_out = [f"--encoding {each}" for each in ("cp1252", "utf-16") if each != encoding]
            raise source.stop(f"is not text in {encoding or 'UTF-8'}", *ways_out) from None


def _load(file: IO[str], source: Input, separator: str = "") -> tuple[pd.DataFrame, Input]:
    header_row, decimal = source.options.header_row, source.options.decimal
    lines = list(islice(file, HEAD_ROWS + (header_row or 0)))
    separator = separator or _separator(lines[(header_row or 1) - 1 :], decimal)
    source, rows = replace(source, commas=separator == ","), _cells(lines, separator)
    if any(len(row) > 50 and re.match(r"300(\.0)? 20\d{6}\b", " ".join(row[:2])) for row in rows[:9]):
        return _from_nem12(_cells(chain(lines, file), separator)), source
    if not any(map(_is_value, chain(*rows[header_row:]))):
        return pd.DataFrame(), source
    full = [row for row in rows if any(map(_is_value, row))]
    usual = max(full[len(full) // 2 :], key=lambda row: sum(map(_is_value, row)))  # A whole row of data.
    if (header := header_row - 1 if header_row else _find_header(rows, usual)) is None:
        source.note("has no header, so its columns are named after the file; --header-row gives one")
        meters = [at for at, cell in enumerate(usual) if cell and not (at < 2 and is_time(cell))]
        own = {at: f"{source.name} {n}" if meters[1:] else source.name for n, at in enumerate(meters, 1)}
        names = [own.get(at, "time" if cell else "") for at, cell in enumerate(usual)]
        return _named(_read_body(file, separator, rows, 0, source), names, source), source
    below = next(at for at in range(header + 1, len(rows)) if any(rows[at]))
    units = rows[below] if _are_units(rows[below]) else []
    body = _read_body(file, separator, rows, below + bool(units), source)
    return _in_blocks(body, rows[header - 1] if header else [], rows[header], units, source), source


def _cells(lines: Iterable[str], separator: str) -> Rows:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [list(map(str.strip, row)) for row in rows]


def _read_body(file: IO[str], separator: str, head: Rows, first: int, source: Input) -> pd.DataFrame:
    """The rows from `first` on, numbered as in the file. A later header may be wider than the first."""
    file.seek(0)
    widths = Counter(map(str.count, file, repeat(separator)))
    columns = range(1 + min(max(widths), widths.most_common(1)[0][0] + HEAD_ROWS))
    types = dict.fromkeys(columns, TEXT)
    for at, cells in zip(columns, zip_longest(*head[first:], fillvalue=""), strict=False):
        if source.commas and source.options.decimal != "," and all(map(_PLAIN.fullmatch, cells)):
            del types[at]  # pandas may parse only the numbers that it cannot misread.
    file.seek(0)
    chunks = []
    with progress("Reading rows", widths.total()) as advance:
        for chunk in pd.read_csv(file, sep=separator, names=columns, dtype=types, skiprows=first, **_AS_IS):
            chunks.append(chunk.set_axis(chunk.index + first + 1))
            advance(len(chunk))
    return typed(pd.concat(chunks))


def _separator(lines: list[str], decimal: str | None) -> str:
    """The first one that cuts most rows of data into several cells, with a number or date among them."""
    lines = [line for line in lines if any(map(str.isdigit, line))]
    bare_commas = decimal == "," and not any('"' in line for line in lines)
    for mark in SEPARATORS.replace(",", "") if bare_commas else SEPARATORS:
        rows = _cells((line for line in lines if mark in line.strip(" \r\n")), mark)
        if sum(len(row) > 1 and any(map(_is_value, row)) for row in rows) >= max(1, len(lines) / 2):
            return mark
    return ";" if bare_commas else ","


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def _find_header(rows: Rows, usual: list[str]) -> int | None:
    """The wordiest row above the data, which begins where two rows in turn have the usual row's time."""
    tests = (is_date, is_time, is_number)
    test, key = next((test, at) for test in tests for at, cell in enumerate(usual) if test(cell))
    is_data = {at: key < len(row) and test(row[key]) for at, row in enumerate(rows) if any(row)}
    first = next((at for at, after in pairwise(is_data) if is_data[at] and is_data[after]), len(rows))
    # Above rows with times, a first cell alone is a title.
    above = [at for at in range(first) if any(rows[at][test is not is_number :]) and not is_data[at]]

    def merit(at: int) -> tuple[int, bool, int]:
        cells = [cell for cell in compress(rows[at], usual) if cell and not is_number(cell)]
        return len(cells), not _are_units(rows[at]), at

    return max(above, key=merit, default=None)


def _from_nem12(rows: Rows) -> pd.DataFrame:
    """Australia's meter data. A row 200 describes a register, and each row 300 below it holds one day."""
    table, register, count = [], ["", ""], 0
    for row in ([cell.removesuffix(".0") for cell in row] for row in rows if len(row) > 8):
        if row[0] == "200":  # Other registers than E and B hold reactive energy.
            direction = {"E": "import", "B": "export"}.get(row[4][:1])
            register = [row[1], f"{direction} {row[4][1:]} ({row[7].lower()})"]
            count = 1440 // int(row[8]) if direction else 0
        elif row[0] == "300" and row[2 + count : 3 + count] != ["N"]:  # Its quality is not null.
            for at, value in enumerate(row[2 : 2 + count]):  # The market keeps UTC+10 all year.
                clock = "{:02}:{:02}+10:00".format(*divmod(at * 1440 // count, 60))
                table.append([f"{row[1][:4]}-{row[1][4:6]}-{row[1][6:]}T{clock}", *register, value or None])
    return pd.DataFrame(table, columns=["time", "NMI", "channel", "value"], dtype=TEXT)


def _names(groups: list[str], header: list[str], units: list[str]) -> list[str]:
    """The header, completed by the row of groups above it and the row of units below it."""
    # "Power" may stand under "Fridge" and under "Kettle".
    if len(list(filter(None, groups))) > 1 and any(count > 1 for x, count in Counter(header).items() if x):
        spread = accumulate(groups + [""] * len(header), lambda last, group: str(group or last))
        header = [f"{group} {name}".strip() for group, name in zip(spread, header, strict=False)]
    pairs = zip_longest(header, (unit.strip("()[]") for unit in units), fillvalue="")
    return [f"{name} ({unit})" if unit_of(unit) or _OTHER_UNIT.match(unit) else name for name, unit in pairs]


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row[1:] or row if any(map(str.isalpha, cell))]
    units = [cell for cell in filled if unit_of(cell) or _OTHER_UNIT.match(cell)]
    return 2 * len(units) >= len(filled) and not any(map(_is_value, row))


def _in_blocks(body: pd.DataFrame, title: Row, header: Row, units: Row, source: Input) -> pd.DataFrame:
    """The body under its header, which may come again, changed. Blocks under different titles are series."""
    body = body[~body[0].isin(_REMARKS)]
    at, word = next(((at, cell) for at, cell in enumerate(header) if cell and not _is_value(cell)), (0, ""))
    blocks, titles, own, names = [], [], header, _names(title, header, units)
    for start, stop in pairwise([-1, *np.flatnonzero(body[at].isin([word])).tolist(), len(body)]):
        if start >= 0:
            title, own = (list(body.iloc[x].astype(TEXT).fillna("").str.strip()) for x in (start - 1, start))
        same = list(filter(None, own)) == list(filter(None, header))
        blocks.append(_named(body.iloc[start + 1 : stop], names if same else own, source))
        titles.append("" if any(map(is_time, title)) else without_dates(" ".join(filter(None, title))))
    if all(titles) and len(set(titles)) > 1:
        blocks = [block.assign(**{"series name": title}) for block, title in zip(blocks, titles, strict=True)]
    return pd.concat(blocks)


def _named(body: pd.DataFrame, headers: list[str], source: Input) -> pd.DataFrame:
    """Under these headers, and without empty rows or columns."""
    empty = body.isna()
    if (beyond := ~empty.iloc[:, len(headers) :].all(axis=1)).any():
        ways_out = ["--decimal ,  # if a decimal comma cuts numbers in two"] * source.commas
        ways_out.append(f"--header-row {beyond.idxmax()}  # if this row is the header")
        raise source.stop("has more cells than the header; name them", *ways_out, row=beyond.idxmax())
    body = body.iloc[:, : len(headers)].set_axis(distinct(headers), axis=1)
    body = body.drop(columns=[x for at, x in enumerate(body) if not headers[at] and empty[at].all()])
    return body[~empty.all(axis=1)]
