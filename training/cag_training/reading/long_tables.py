"""Long tables, in which a column says whose reading each row is."""

from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Ints
from cag_training.reading.headers import Header, parse_header, same_name, word_set, words_of
from cag_training.reading.numbers import NO_READING, TEXT, is_number
from cag_training.reading.roles import HOME_WORDS
from cag_training.reading.timestamps import Times

NAME_WORDS = word_set(
    "appliance device name entity sensor plug socket channel meter label variable series id"
)
KIND_WORDS = word_set("field measurement quantity metric")
Keys = dict[str, "pd.Series[str]"]


def pop_keys(frame: pd.DataFrame, times: Times | None, homes: Ints) -> Keys:
    """Take out the columns that say whose reading each row of a long table is, of what, and in which unit."""
    texts = [column for column in frame.columns if holds_words(frame[column])]
    # Numbers under "Plug" are its watts, and those under "Plug ID" are not.
    names = [
        column
        for column in frame.columns
        if (NAME_WORDS.issuperset(words_of(column)) and (column in texts or words_of(column)[1:] == ["id"]))
        or (is_home(column) and (column in texts or _comes_in_blocks(frame[column])))
    ]
    names = [name for name in names if frame[name].nunique() <= max(20, len(frame) / 2)]
    kinds = [column for column in texts if KIND_WORDS.issuperset(words_of(column)) or is_unit(column)]
    keys: list[str] = []
    series = homes
    for name in sorted(names, key=lambda name: "id" in words_of(name)):  # A name is better than its id.
        if (finer := _crossed(series, frame[name])).max() > series.max():
            keys, series = [*keys, name], finer
    for column in kinds:
        series = _crossed(series, frame[column])
    if times is not None:
        others = [column for column in frame.columns if column not in names + kinds]
        keys += _tie_breakers(frame, sorted(others, key=lambda c: c not in texts), _crossed(series, times.ms))
    keys = (keys or [name for name in names if name in texts and not is_home(name)][:1]) + kinds
    cells = {column: frame.pop(column) for column in dict.fromkeys(names + keys) if frame.shape[1] > 1}
    return {key: _spelled_alike(cells[key], keep_case=is_unit(key)) for key in keys if key in cells}


def _tie_breakers(frame: pd.DataFrame, columns: list[str], moments: Ints) -> list[str]:
    """Columns of any name whose few values tell apart the rows of one time."""
    found: list[str] = []
    for column in columns:
        known = moments.max() + 1
        if len(frame) < 1.1 * known:
            break
        cells, finer = frame[column], _crossed(moments, frame[column])
        few = cells.nunique() <= max(4 * np.bincount(moments).max(), 20 * holds_words(cells))
        is_key = holds_words(cells) or (finer.max() + 1 > 0.95 * len(frame) and not parse_header(column).unit)
        if few and is_key and cells.count() == len(cells) and finer.max() + 1 > 1.1 * known:
            found, moments = [*found, column], finer
    return found


def _crossed(groups: Ints, cells: Any) -> Ints:
    """The groups, split further by the cells' values, and numbered from 0."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return np.asarray(pd.factorize(groups * len(values) + codes)[0], np.int64)


def _comes_in_blocks(cells: "pd.Series[Any]") -> bool:
    """Each value in one run of rows, as identifiers of series that follow each other are."""
    codes, values = pd.factorize(cells)
    return np.count_nonzero(np.diff(codes)) + 1 == len(values) <= len(cells) / 10


def is_unit(column: str) -> bool:
    return words_of(column)[:1] in (["unit"], ["units"], ["einheit"], ["uom"])


def is_home(column: str) -> bool:
    words = set(words_of(column)) - {"id", "no", "nr", "number", "name"}
    return bool(words) and words <= HOME_WORDS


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


def holds_words(cells: "pd.Series[Any]") -> bool:
    if cells.dtype.kind in "fiu":
        return False
    sample = cells.iloc[:: max(1, len(cells) // 49)].dropna().astype(str).str.strip().str.lower()
    sample = sample[~sample.isin(NO_READING)]
    return sum(map(is_number, sample)) < len(sample) / 2


def pop_homes(frame: pd.DataFrame, column: str | None) -> tuple[Ints, list[str]]:
    """Take out the column that --homes names: each row's home by its number, and the homes' names."""
    if column is None:
        return np.zeros(len(frame), np.int64), [""]
    numbers, names = pd.factorize(_spelled_alike(frame.pop(column), keep_case=False))
    return np.asarray(numbers, np.int64), [str(name) or f"no {column}" for name in names]


def meters_of(keys: Keys, homes: Ints) -> dict[tuple[int, str], Any]:
    """Each meter's rows, under its home's number and its keys put together as a header like "fridge (kW)"."""
    if not keys and not homes.any():
        return {(0, ""): slice(None)}
    meters = {}
    groups = pd.DataFrame({"": homes} | {key: cells.array for key, cells in keys.items()})
    for key, rows in groups.groupby(list(groups), sort=False).indices.items():
        home, *texts = key if isinstance(key, tuple) else (key,)
        labels = [
            f"({text})" if is_unit(k) else str(text) for k, text in zip(keys, texts, strict=True) if text
        ]
        meters[int(str(home)), " ".join(labels)] = rows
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
