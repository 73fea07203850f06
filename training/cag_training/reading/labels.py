"""Long tables, in which columns of labels say whose reading each row is, of what, and in which unit."""

from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Ints
from cag_runtime.names import same_name, words_of
from cag_training.reading.headers import parse_header, word_set
from cag_training.reading.inputs import Input
from cag_training.reading.notes import listed, option
from cag_training.reading.numbers import TEXT, Cells, holds_words, sample_of
from cag_training.reading.options import matches
from cag_training.reading.roles import HOME_WORDS, phase_of, role_of

_NAME_WORDS = word_set(
    "appliance device name entity sensor plug socket channel meter label variable series id"
)
_KIND_WORDS = word_set("field measurement quantity metric")


def chosen_rows(frame: pd.DataFrame, source: Input) -> pd.DataFrame:
    """The rows that --where asks for. Of several values for one column, any will do."""
    conditions = [text.partition("=") for text in source.options.where]
    for column in frame.columns:
        source.meaning(column)
        if wanted := [value.removesuffix(".0") for name, _, value in conditions if matches(name, column)]:
            cells = frame[column].astype(TEXT).fillna("").str.removesuffix(".0")
            kept = [cell for cell in cells.unique() if any(matches(value, cell) for value in wanted)]
            if not kept:
                source.note(f"no row has {listed(wanted)} in {column!r}, only {listed(cells.unique(), 9)}")
            frame = frame[cells.isin(kept)]
            frame = frame if holds_words(frame[column]) else frame.drop(columns=column)
    return frame


def pop_series(frame: pd.DataFrame, times_ms: Ints | None, source: Input) -> dict[tuple[str, str], Any]:
    """Take the labels out of `frame`. Returns each series' rows, by home and a label like "fridge (kW)"."""
    homes = next((_spelled_alike(frame.pop(x)) for x in frame.columns if source.options.splits_by(x)), None)
    names, keys = _label_columns(frame, _crossed(np.zeros(len(frame), np.int64), homes), times_ms, source)
    cells = {column: frame.pop(column) for column in dict.fromkeys(names + keys) if frame.shape[1] > 1}
    labels = {key: _spelled_alike(cells[key]) for key in keys if key in cells}
    if not labels and homes is None:
        return {("", ""): slice(None)}
    if source.options.homes in (None, "files"):
        _check_one_home(labels, frame, source)
    whose = "" if homes is None else homes.replace("", f"no {homes.name}").array
    groups = pd.DataFrame({"": whose} | {key: cells.array for key, cells in labels.items()})
    series = {}
    for key, rows in groups.groupby(list(groups), sort=False).indices.items():
        home, *texts = map(str, key if isinstance(key, tuple) else (key,))
        parts = [f"({text})" if is_unit(k) else text for k, text in zip(labels, texts, strict=True) if text]
        series[home, " ".join(parts)] = rows
    return series


def _label_columns(
    frame: pd.DataFrame, series: Ints, times_ms: Ints | None, source: Input
) -> tuple[list[str], list[str]]:
    """The columns that are called like names, and the columns that tell the series apart or describe them."""
    texts = [column for column in frame.columns if holds_words(frame[column])]
    # Numbers under "Plug" are its watts, and those under "Plug ID" are not.
    names = [
        column
        for column in frame.columns
        if (_NAME_WORDS.issuperset(words_of(column)) and (column in texts or words_of(column)[1:] == ["id"]))
        or (_is_home(column) and (column in texts or _comes_in_blocks(frame[column])))
    ]
    names = [name for name in names if frame[name].nunique() <= max(20, len(frame) / 2)]
    kinds = [column for column in texts if column not in names and _says_what(frame[column], source)]
    keys: list[str] = []
    for name in sorted(names, key=lambda name: "id" in words_of(name)):  # A name is better than its id.
        if (finer := _crossed(series, frame[name])).max() > series.max():
            keys, series = [*keys, name], finer
    if times_ms is not None and not (np.diff(times_ms) > 0).all():
        moments = _crossed(series, *(frame[column] for column in kinds), times_ms)
        keys += _tie_breakers(frame.drop(columns=names + kinds), texts, moments)
    return names, (keys or [name for name in names if name in texts and not _is_home(name)][:1]) + kinds


def _tie_breakers(frame: pd.DataFrame, texts: list[str], moments: Ints) -> list[str]:
    """Columns of any name are labels too, if their few values tell apart the rows of one time."""
    keys: list[str] = []
    for column in sorted(frame.columns, key=lambda column: column not in texts):
        if len(frame) < 1.1 * (moments.max() + 1):
            break
        cells, finer = frame[column], _crossed(moments, frame[column])
        few = cells.nunique() <= max(4 * np.bincount(moments).max(), 20 * (column in texts))
        is_key = column in texts or (finer.max() + 1 > 0.95 * len(frame) and not parse_header(column).unit)
        if few and is_key and cells.count() == len(cells) and finer.max() + 1 > 1.1 * (moments.max() + 1):
            keys, moments = [*keys, column], finer
    return keys


def _says_what(cells: Cells, source: Input) -> bool:
    """Whether a column of text says what was measured: by its header, by naming units, or as --where's."""
    column, sample = str(cells.name), sample_of(cells).astype(str).unique()
    chosen = any(matches(text.partition("=")[0], column) for text in source.options.where)
    telling = all(parse_header(x).unit or (chosen and role_of(x) != "appliance") for x in sample)
    return _KIND_WORDS.issuperset(words_of(column)) or is_unit(column) or telling


def _check_one_home(labels: dict[str, Cells], frame: pd.DataFrame, source: Input) -> None:
    """Rows that each hold a mains, or several appliances, are whole homes', unless they are registers."""
    headers = [parse_header(column) for column in frame.columns if not holds_words(frame[column])]
    named = [header.name for header in headers if not header.other]
    whole = (len(named) > 1 and all(named)) or any(role_of(name) == "mains" for name in named)
    for key, cells in labels.items():
        values = cells.unique()
        named = [label for label in values if parse_header(label).name]
        parts = all(phase_of(x) or role_of(x) != "appliance" for x in named) or _says_what(cells, source)
        if len(values) > 1 and (_is_home(key) or (whole and not parts)):
            rows = [option("--where", f"{key}={x.removeprefix(f'{words_of(key)[0]} ')}") for x in values[:5]]
            cause = f"its column {key!r} tells {len(values)} series apart, which may be homes"
            raise source.stop(cause, option("--homes", key), *rows)


def _crossed(groups: Ints, *columns: Any) -> Ints:
    """The groups, split further by the columns' values, and numbered from 0."""
    for cells in (cells for cells in columns if cells is not None):
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        groups = np.asarray(pd.factorize(groups * len(values) + codes)[0], np.int64)
    return groups


def _comes_in_blocks(cells: Cells) -> bool:
    """Each value in one run of rows, as identifiers of series that follow each other are."""
    codes, values = pd.factorize(cells)
    return np.count_nonzero(np.diff(codes)) + 1 == len(values) <= len(cells) / 10


def is_unit(column: str) -> bool:
    return words_of(column)[:1] in (["unit"], ["units"], ["einheit"], ["uom"], ["eenheid"])


def _is_home(column: str) -> bool:
    words = set(words_of(column)) - {"id", "no", "nr", "number", "name"}
    return bool(words) and words <= HOME_WORDS


def _spelled_alike(cells: Cells) -> Cells:
    """Each label in the spelling that it first has. A plug that has only a number is called "plug 7"."""
    column, first = str(cells.name), dict[str, str]()
    codes, found = pd.factorize(cells.astype(TEXT).fillna("").str.replace(r"^(\d+)\.0$", r"\1", regex=True))
    names = [" ".join([*words_of(column)[:1], name]) if name.isdigit() else name.strip() for name in found]
    usual = names if is_unit(column) else [first.setdefault(same_name(name), name) for name in names]
    return pd.Series(usual, dtype=TEXT, name=column).iloc[codes].set_axis(cells.index)
