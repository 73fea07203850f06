"""Where the table begins among the rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd

from cag_runtime.errors import CagError
from cag_training.reading.dates import is_clock, is_date
from cag_training.reading.headers import unit_of
from cag_training.reading.notes import Notes
from cag_training.reading.numbers import TEXT, is_number

HEAD_ROWS = 200  # How far down the table may begin, and enough rows to tell what each column holds.


@dataclass(frozen=True)
class Layout:
    first_row: int  # Of data, counted from 0.
    headers: list[str] | None
    width: int


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_clock(cell)


def find_layout(rows: list[list[str]]) -> Layout | None:
    """The data is the rows of numbers and dates; its header is the wordiest row above. None without data."""
    rows = [[cell.strip() for cell in row] for row in rows]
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
    return Layout((units or header) + 1, names, max(width, len(names)))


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
    return [name + " " * named[:at].count(name) for at, name in enumerate(named)]


def _is_unit(cell: str) -> bool:
    symbol = cell.strip("()[]")
    return bool(unit_of(symbol)) or symbol.lower() in ("v", "a", "ma", "hz", "va", "var", "%", "°c", "utc")


def _are_units(row: list[str]) -> bool:
    filled = [cell for cell in row[1:] or row if any(map(str.isalpha, cell))]
    return 2 * sum(_is_unit(cell) or cell[0] in "([" for cell in filled) >= len(filled)


def with_headers(body: pd.DataFrame, layout: Layout, where: str, name: str, notes: Notes) -> pd.DataFrame:
    """The rows of data, numbered as in the file and under their headers, without empty rows or columns."""
    body.index = pd.RangeIndex(layout.first_row + 1, layout.first_row + 1 + len(body))
    empty = body.isna()
    headers = layout.headers
    if headers is None:
        notes.add(where, "has no header, so its columns are named after the file")
        filled = [at for at in body if not empty[at].all()]
        timed = [at for at in filled[:2] if _is_time(str(body[at].dropna().iloc[0]))]
        rest = [at for at in filled if at not in timed]
        names = {at: f"{name} {n + 1}" if len(rest) > 1 else name for n, at in enumerate(rest)}
        headers = ["time" if at in timed else names.get(at, "") for at in body]
    if (beyond := ~empty.iloc[:, len(headers) :].all(axis=1)).any():
        raise CagError(
            f"{where}, row {beyond.idxmax()}: has more cells than the header; name every column, "
            "or give --decimal , if a decimal comma cuts numbers in two"
        )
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


def _is_time(cell: str) -> bool:
    return is_date(cell) or is_clock(cell) or bool(re.fullmatch(r"\d{9,}(\.\d*)?", cell))
