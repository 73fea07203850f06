"""Long tables, in which a column says whose reading each row is."""

from typing import Any

import pandas as pd

from cag_training.reading.headers import (
    KIND_WORDS,
    NAME_WORDS,
    Header,
    parse_header,
    same_name,
    words_of,
)
from cag_training.reading.numbers import NO_READING, TEXT, is_number
from cag_training.reading.timestamps import Times

MOST_NAMES = 2000  # A column with more distinct values numbers the rows, and names no appliances.


def pop_keys(frame: pd.DataFrame, times: Times | None) -> dict[str, "pd.Series[str]"]:
    """Take out the columns that say whose reading each row of a long table is, of what, and in which unit."""
    texts = [column for column in frame.columns if _holds_words(frame[column])]
    names = [column for column in frame.columns if NAME_WORDS.issuperset(words_of(column))]
    kinds = [column for column in texts if KIND_WORDS.issuperset(words_of(column))]
    units = [column for column in texts if _is_unit(column)]
    # Numbers under "Plug" are its watts, unless they tell apart rows of one time or are called an id.
    names = [n for n in names if n in texts or words_of(n)[1:] == ["id"] or _tells_apart(frame[n], times)]
    names = names or [column for column in texts if _tells_apart(frame[column], times)][:1]
    keys = {}
    for column in dict.fromkeys(names + kinds + units):
        if frame.shape[1] > 1 and frame[column].nunique() <= min(MOST_NAMES, max(20, len(frame) / 2)):
            keys[column] = _spelled_alike(frame.pop(column), keep_case=column in units)
    return keys


def _is_unit(column: str) -> bool:
    return words_of(column)[:1] in (["unit"], ["units"])


def _tells_apart(cells: "pd.Series[Any]", times: Times | None) -> bool:
    if times is None:
        return False
    pairs = pd.DataFrame({"time": times.ms, "cell": pd.factorize(cells)[0]}).drop_duplicates()
    return len(pairs) > 1.25 * pairs["time"].nunique()


def _spelled_alike(cells: "pd.Series[Any]", keep_case: bool) -> "pd.Series[str]":
    """Each name in the spelling that it first has."""
    codes, found = pd.factorize(cells.astype(TEXT).fillna(""))
    kind = words_of(str(cells.name))[:1]  # A plug that has only a number is called "plug 7".
    names = [
        " ".join([*kind, name.removesuffix(".0")]) if name.removesuffix(".0").isdigit() else name
        for name in found
    ]
    first: dict[str, str] = {}
    usual = [first.setdefault(name if keep_case else same_name(name), name.strip()) for name in names]
    return pd.Series(usual, dtype=TEXT).iloc[codes].set_axis(cells.index)


def _holds_words(cells: "pd.Series[Any]") -> bool:
    sample = cells.iloc[:: max(1, len(cells) // 49)].dropna().astype(str).str.strip().str.lower()
    sample = sample[~sample.isin(NO_READING)]
    return sum(map(is_number, sample)) < len(sample) / 2


def meters_of(keys: dict[str, "pd.Series[str]"]) -> dict[str, Any]:
    """Each meter's rows, under its keys put together as a header such as "fridge (kW)"."""
    meters = {}
    for key, rows in pd.DataFrame(keys).groupby(list(keys), sort=False).indices.items():
        labels = zip(keys, key if isinstance(key, tuple) else (key,), strict=True)
        meters[
            " ".join(f"({text})" if _is_unit(column) else str(text) for column, text in labels if text)
        ] = rows
    return meters


def header_for(label: str, column: Header, meters: int, columns: int) -> Header:
    """The header that one meter's part of a column would have in a wide table."""
    meter = parse_header(label)
    if not column.name or (columns == 1 and meters > 1):
        name = meter.name or column.name
    else:
        name = f"{meter.name} {column.name}".strip() if meters > 1 else column.name
    other = meter.other and not column.quantity
    return Header(name, meter.unit or column.unit, meter.quantity or column.quantity, other)
