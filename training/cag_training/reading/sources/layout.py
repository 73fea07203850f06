"""Where the table begins among the rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from cag_runtime.stamps import is_date, is_time
from cag_training.reading.headers import unit_of, without_dates
from cag_training.reading.inputs import Input
from cag_training.reading.numbers import TEXT, is_number

_REMARKS = ("sep=", "#group", "#datatype", "#default")  # Begin Excel's hint, and InfluxDB's annotations.

Rows = list[list[str]]


@dataclass(frozen=True)
class Heading:
    first_row: int  # Of data, counted from 0.
    headers: list[str] | None
    width: int
    header_row: tuple[str, ...] = ()  # As it stands in the file, without the rows above and below it.
    title: str = ""  # The row above the header.


def is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def find_layout(rows: Rows, header_row: int | None) -> Heading | None:
    """The data is the rows of numbers and times; its header is the wordiest row above. None without data."""
    rows = [[] if row and row[0].strip() in _REMARKS else [cell.strip() for cell in row] for row in rows]
    values = [{at for at, cell in enumerate(row) if is_value(cell)} for row in rows]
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


def rearranged(rows: Rows) -> Rows | None:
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
    named = [name for name in header if name]
    if len(set(named)) < len(named):  # "Power" twice, under "Fridge" and under "Kettle".
        spread = pd.Series(groups, dtype=TEXT).replace("", None).reindex(range(len(header))).ffill()
        header = [f"{group} {name}".strip() for group, name in zip(spread.fillna(""), header, strict=True)]
    pairs = zip_longest(header, units, fillvalue="")
    return [f"{name} ({unit.strip('()[]')})" if _is_unit(unit) else name for name, unit in pairs]


def distinct(headers: list[str]) -> list[str]:
    """Headers that can key a table: repeats differ by trailing spaces, and an empty one says so."""
    named = [" ".join(header.split()) or f"Unnamed {at + 1}" for at, header in enumerate(headers)]
    return [name + " " * named[:at].count(name) for at, name in enumerate(named)]


def _is_unit(cell: str) -> bool:
    symbol = cell.strip("()[]")
    return bool(unit_of(symbol) or re.fullmatch("v|m?a|hz|var?|%|°[cf]|utc", symbol.lower()))


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row[1:] or row if any(map(str.isalpha, cell))]
    return 2 * sum(_is_unit(cell) or cell[0] in "([" for cell in filled) >= len(filled)


def with_headers(body: pd.DataFrame, layout: Heading, source: Input) -> pd.DataFrame:
    """The rows of data, numbered as in the file, under their headers. A header may come again, changed.

    Blocks under different titles are different series.
    """
    body.index = pd.RangeIndex(layout.first_row + 1, layout.first_row + 1 + len(body))
    if body[0].dtype == TEXT and (remarks := body[0].isin(_REMARKS)).any():
        body = body[~remarks]
    at, word = next(((at, cell) for at, cell in enumerate(layout.header_row) if cell), (0, "0"))
    if is_value(word) or body[at].dtype != TEXT or not (repeats := body[at].isin([word])).any():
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
