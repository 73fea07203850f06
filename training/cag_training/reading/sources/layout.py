"""Where the table begins among the rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import pandas as pd

from cag_runtime.errors import CagError
from cag_training.reading.dates import is_clock, is_date
from cag_training.reading.headers import unit_of, without_dates
from cag_training.reading.notes import Notes
from cag_training.reading.numbers import TEXT, is_number

HEAD_ROWS = 200  # How far down the table may begin, and enough rows to tell what each column holds.


@dataclass(frozen=True)
class Layout:
    first_row: int  # Of data, counted from 0.
    headers: list[str] | None
    width: int
    header_row: tuple[str, ...] = ()  # As it stands in the file, without the rows above and below it.
    title: str = ""  # The row above the header.


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_clock(cell)


def find_layout(rows: list[list[str]]) -> Layout | None:
    """The data is the rows of numbers and dates; its header is the wordiest row above. None without data."""
    rows = [[] if row[:1] == ["sep="] else [cell.strip() for cell in row] for row in rows]
    values = [{at for at, cell in enumerate(row) if is_value(cell)} for row in rows]
    words = [{at for at, cell in enumerate(row) if cell} - values[number] for number, row in enumerate(rows)]
    body = [at for at, held in enumerate(values) if held]
    if not body:
        return None
    body = body[len(body) // 2 :]
    counts = Counter(column for at in body for column in values[at])
    numeric = {column for column, count in counts.items() if count > len(body) / 2}

    def is_data(at: int) -> bool:
        if len(values[at] | words[at]) < min(2, len(numeric)) or not values[at]:
            return False
        # A word among the numbers is a bad cell, if this row and the next begin with a time.
        return not words[at] & numeric or all(row and _is_time(row[0]) for row in rows[at : at + 2])

    first = next(filter(is_data, range(len(rows))), body[0])
    width = max(len(rows[at]) for at in [first, *body])
    above = [at for at in range(first) if words[at]]
    units = above.pop() if len(above) > 1 and not values[above[-1]] and _are_units(rows[above[-1]]) else None
    header = max(reversed(above), key=lambda at: len(words[at]), default=None)
    only_a_title = header is not None and words[header] | values[header] == {0} and len(numeric) > 1
    if header is None or (only_a_title and _is_time(rows[first][0])):
        return Layout(first, None, width)
    names = _names(rows[header], rows[header - 1] if header else [], rows[units] if units else [])
    title = " ".join(filter(None, rows[header - 1])) if header else ""
    return Layout((units or header) + 1, names, max(width, len(names)), tuple(rows[header]), title)


def upright(rows: list[list[str]]) -> list[list[str]] | None:
    """A table whose times run along a row, turned so that they run down. None for any other."""
    for at, row in enumerate(rows[:10]):
        if len(row) > 12 and all(map(is_date, row[-9:-1])):
            labels = next(column for column, cell in enumerate(row) if is_date(cell))
            lines = [
                [" ".join(filter(None, line[:labels])), *line[labels:]] for line in rows[at:] if any(line)
            ]
            return [list(line) for line in zip_longest(*lines, fillvalue="")]
    return None


def _names(header: list[str], groups: list[str], units: list[str]) -> list[str]:
    """The header, completed by the row of groups above it and the row of units below it."""
    named = [name for name in header if name]
    if len(set(named)) < len(named):  # "Power" twice, under "Fridge" and under "Kettle".
        spread = (
            pd.Series(groups, dtype=TEXT).replace("", None).reindex(range(len(header))).ffill().fillna("")
        )
        header = [f"{group} {name}".strip() for group, name in zip(spread, header, strict=True)]
    pairs = zip_longest(header, units, fillvalue="")
    return [f"{name} ({unit.strip('()[]')})" if _is_unit(unit) else name for name, unit in pairs]


def distinct(headers: list[str]) -> list[str]:
    """Headers that can key a table: repeats differ by trailing spaces, and an empty one says so."""
    named = [" ".join(header.split()) or f"Unnamed {at + 1}" for at, header in enumerate(headers)]
    seen: Counter[str] = Counter()
    for at, name in enumerate(named):
        named[at] += " " * seen[name]
        seen[name] += 1
    return named


def _is_unit(cell: str) -> bool:
    symbol = cell.strip("()[]")
    return bool(unit_of(symbol)) or symbol.lower() in ("v", "a", "ma", "hz", "va", "var", "%", "°c", "utc")


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row[1:] or row if any(map(str.isalpha, cell))]
    return 2 * sum(_is_unit(cell) or cell[0] in "([" for cell in filled) >= len(filled)


def with_headers(body: pd.DataFrame, layout: Layout, where: str, name: str, notes: Notes) -> pd.DataFrame:
    """The rows of data, numbered as in the file and under their headers, without empty rows or columns."""
    body.index = pd.RangeIndex(layout.first_row + 1, layout.first_row + 1 + len(body))
    headers = layout.headers
    if headers and (starts := _repeated_headers(body, layout)):
        return _joined_blocks(body, starts, layout, where, notes)
    empty = body.isna()
    if headers is None:
        notes.add(where, "has no header, so its columns are named after the file")
        filled = [at for at in body if not empty[at].all()]
        timed = [at for at in filled[:2] if _is_time(str(body[at].dropna().iloc[0]))]
        rest = [at for at in filled if at not in timed]
        names = {at: f"{name} {n + 1}" if len(rest) > 1 else name for n, at in enumerate(rest)}
        headers = ["time" if at in timed else names.get(at, "") for at in body]
    if (beyond := ~empty.iloc[:, len(headers) :].all(axis=1)).any():
        whole = body[beyond].iloc[0, len(headers) :].dropna().astype(str).str.fullmatch(r"\d+(\.0)?").all()
        remedy = ", or give --decimal , if a decimal comma cuts numbers in two" if whole else ""
        raise CagError(f"{where}, row {beyond.idxmax()}: has more cells than the header; name them{remedy}")
    body = body.iloc[:, : len(headers)].set_axis(distinct(headers), axis=1)
    for at, column in enumerate(list(body)):
        if not headers[at] and empty[at].all():
            del body[column]
    blank = empty.all(axis=1)
    if not blank.any():
        return body
    # Blank rows at the end are usual, and a slice copies nothing.
    end = len(blank) - int(blank.to_numpy()[::-1].argmin())
    return body.iloc[:end] if not blank.iloc[:end].any() else body[~blank]


def _repeated_headers(body: pd.DataFrame, layout: Layout) -> list[int]:
    """The places of the rows that begin as the header does."""
    at, word = next((at, cell) for at, cell in enumerate(layout.header_row) if cell)
    if is_value(word) or body[at].dtype.kind != "O":
        return []
    return np.flatnonzero(body[at].eq(word).fillna(False).to_numpy(bool)).tolist()


def _joined_blocks(
    body: pd.DataFrame, starts: list[int], layout: Layout, where: str, notes: Notes
) -> pd.DataFrame:
    """Each block under its own header. Blocks with different titles are different series."""

    def row(at: int) -> list[str]:
        return ["" if pd.isna(cell) else str(cell).strip() for cell in body.iloc[at]]

    layouts, titles = [layout], [layout.title]
    for start in starts:
        header, above = row(start), list(filter(None, row(start - 1)))
        same = list(filter(None, header)) == list(filter(None, layout.header_row))
        names = layout.headers if same else header
        layouts.append(replace(layout, first_row=layout.first_row + start + 1, headers=names))
        titles.append(" ".join(above) if above and not any(map(_is_time, above)) else "")
    blocks = [
        with_headers(body.iloc[start + 1 : stop].copy(), its, where, "", notes)
        for start, stop, its in zip([-1, *starts], [*starts, len(body)], layouts, strict=True)
    ]
    titles = [without_dates(title) for title in titles]
    if all(titles) and len(set(titles)) > 1:
        # A block's last row is the next one's title.
        blocks = [block.iloc[:-1] for block in blocks[:-1]] + blocks[-1:]
        blocks = [block.assign(**{"series name": title}) for block, title in zip(blocks, titles, strict=True)]
    return pd.concat(blocks)


def _is_time(cell: str) -> bool:
    return is_date(cell) or is_clock(cell) or bool(re.fullmatch(r"\d{9,}(\.\d*)?", cell))
