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
from itertools import accumulate, chain, islice, repeat, zip_longest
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
    header, first = _find_header(rows, header_row)
    # pandas may parse only the numbers that it cannot misread.
    columns = enumerate(zip_longest(*rows[first:], fillvalue=""))
    plain = {at for at, x in columns if source.commas and decimal != "," and all(map(_PLAIN.fullmatch, x))}
    body = _read_body(file, separator, first, plain)
    return _named(body, None, source) if header is None else _in_blocks(body, rows, header, source), source


def _cells(lines: Iterable[str], separator: str) -> Rows:
    return [
        list(map(str.strip, row)) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
    ]


def _read_body(file: IO[str], separator: str, first: int, plain: set[int]) -> pd.DataFrame:
    """The rows from `first` on, numbered as in the file. A later header may be wider than the first."""
    file.seek(0)
    widths = Counter(map(str.count, file, repeat(separator)))
    columns = range(1 + min(max(widths), widths.most_common(1)[0][0] + HEAD_ROWS))
    types = {at: TEXT for at in columns if at not in plain}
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
        fits, cut = all if mark == " " else any, 0
        for line in (line for line in lines if mark in line.strip(" \r\n")):
            cells = map(str.strip, next(csv.reader([line], delimiter=mark, skipinitialspace=True)))
            cut += fits(map(_is_value, filter(None, cells)))
        if cut >= max(1, len(lines) / 2):
            return mark
    return ";" if bare_commas else ","


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def _find_header(rows: Rows, header_row: int | None) -> tuple[int | None, int]:
    """The row of the header, if there is one, and the first of the data, both counted from 0.

    The data begins with the first row that is like the later ones. Its header is the wordiest row above.
    """
    filled = [{at for at, cell in enumerate(row) if cell} for row in rows]
    values = [{at for at, cell in enumerate(row) if _is_value(cell)} for row in rows]
    candidates = [at for at in range(header_row or 0, len(rows)) if values[at]]
    later = candidates[len(candidates) // 2 :]
    counts = Counter(column for at in later for column in values[at])
    numeric = {column for column, count in counts.items() if count > len(later) / 2}
    dated = {column for column in values[later[0]] & numeric if is_date(rows[later[0]][column])}
    timed = dated or ({0} if is_time(rows[later[0]][0]) else set())

    def has_time(at: int) -> bool:
        return any((is_date if dated else is_time)(rows[at][x]) for x in timed & values[at])

    def is_data(at: int) -> bool:
        if len(filled[at]) < min(2, len(numeric)):
            return False
        all_values = filled[at] & numeric <= values[at]
        if not timed:
            return all_values and not any(map(is_date, rows[at]))
        # A word among the numbers is a bad cell, if the next row has a time too.
        return has_time(at) and (all_values or has_time(min(at + 1, len(rows) - 1)))

    first = candidates[0] if header_row else next(filter(is_data, candidates), later[0])
    above = [at for at in range(header_row - 1 if header_row else 0, first) if filled[at]]
    units = above.pop() if len(above) > 1 and not values[above[-1]] and _are_units(rows[above[-1]]) else None
    used = set().union(*(filled[at] for at in later))
    header = max(reversed(above), key=lambda at: len(filled[at] & used - values[at]), default=None)
    header = header_row - 1 if header_row else header
    if header is None or (filled[header] == {0} and len(numeric) > 1 and timed):  # That is a title.
        return None, first
    return header, (units or header) + 1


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


def _names(header: list[str], groups: list[str], units: list[str]) -> list[str]:
    """The header, completed by the row of groups above it and the row of units below it."""
    # "Power" may stand under "Fridge" and under "Kettle".
    if len(list(filter(None, groups))) > 1 and any(count > 1 for x, count in Counter(header).items() if x):
        spread = accumulate(groups + [""] * len(header), lambda last, group: str(group or last))
        header = [f"{group} {name}".strip() for group, name in zip(spread, header, strict=False)]
    pairs = zip_longest(header, (unit.strip("()[]") for unit in units), fillvalue="")
    return [f"{name} ({unit})" if unit_of(unit) or _OTHER_UNIT.match(unit) else name for name, unit in pairs]


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row[1:] or row if any(map(str.isalpha, cell))]
    return 2 * sum(bool(unit_of(cell) or _OTHER_UNIT.match(cell)) for cell in filled) >= len(filled)


def _in_blocks(body: pd.DataFrame, rows: Rows, header: int, source: Input) -> pd.DataFrame:
    """The body under its header, which may come again, changed. Blocks under different titles are series."""
    title, units = rows[header - 1] if header else [], rows[body.index[0] - 2]
    names = _names(rows[header], title, [] if units is rows[header] else units)
    body = body[~body[0].isin(_REMARKS)] if body[0].dtype == TEXT else body
    at, word = next(((at, cell) for at, cell in enumerate(rows[header]) if cell), (0, "0"))
    starts = (
        [] if _is_value(word) or body[at].dtype != TEXT else np.flatnonzero(body[at].isin([word])).tolist()
    )
    blocks, titles = [], []
    for start, stop in zip([-1, *starts], [*starts, len(body)], strict=True):
        own = rows[header]
        if start >= 0:
            title, own = (list(body.iloc[x].astype(TEXT).fillna("").str.strip()) for x in (start - 1, start))
        same = list(filter(None, own)) == list(filter(None, rows[header]))
        blocks.append(_named(body.iloc[start + 1 : stop], names if same else own, source))
        titles.append("" if any(map(is_time, title)) else without_dates(" ".join(filter(None, title))))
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
