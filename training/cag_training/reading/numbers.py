"""Cells to numbers: decimal commas, thousands marks, and units typed beside the value."""

import re
import unicodedata
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_runtime.homes.weather import NO_READING
from cag_runtime.stamps import is_date
from cag_training.reading.headers import Unit, unit_of
from cag_training.reading.options import Input

Cells: TypeAlias = "pd.Series[Any]"  # Of one column, under its header and by row number.

TEXT = pd.StringDtype("pyarrow")
CHUNK_ROWS = 50_000  # Parsing makes several copies of the text, so it takes this many rows at a time.

_CELL = re.compile(r"([-+]?[.,]?\d(?:[\d.,' ]*\d)?\.?(?:e[-+]?\d+)?)\s*([a-z]*)", re.IGNORECASE)
_NUMBER = {  # By its decimal mark. The other mark may stand between thousands.
    mark: rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}' ]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    for mark, other in (".,", ",.")
}


def sample_of(cells: Cells) -> Cells:
    """Some fifty cells, evenly spread, less the empty ones."""
    return cells.iloc[:: max(1, len(cells) // 49)].dropna()


def is_number(cell: str) -> bool:
    return bool(_CELL.fullmatch(_signed(cell))) and not is_date(cell)


def holds_words(cells: Cells) -> bool:
    if cells.dtype.kind in "fiu":
        return False
    sample = [cell for cell in sample_of(cells).astype(str) if cell.strip().lower() not in NO_READING]
    return sum(map(is_number, sample)) < len(sample) / 2


def plain_numbers(cells: Cells) -> Floats:
    """For numbers that have neither units nor thousands marks. Any other cell is NaN."""
    cells = cells if cells.dtype.kind in "fiu" else cells.astype(TEXT).str.replace(",", ".")
    with suppress(ValueError):  # The quick way.
        cells = cells.astype("float64[pyarrow]")
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _signed(cell: str) -> str:
    """With a plain minus in front, for the other ways in which spreadsheets write one."""
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-").replace("\u2019", "'")
    return re.sub(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", cell)


def with_decimal_mark(frame: pd.DataFrame, source: Input) -> Input:
    """Assuming the mark that the table's own cells prove, by being numbers only under that one."""
    unclear = pd.Series(dtype=TEXT)
    for cells in (frame[x] for x in frame.columns if frame[x].dtype == TEXT and not source.options.decimal):
        point, comma = (cells.str.fullmatch(f" *{_NUMBER[mark]}[ a-zA-Z]*", na=False) for mark in ".,")
        if (proof := point[point != comma]).size:
            return source.assuming(decimal="." if proof.iloc[0] else ",")
        # Points are decimal marks between commas, and where every number has one.
        marks = "," if source.commas or cells[point].str.contains(r"\.").all() else "[.,]"
        unclear = unclear if len(unclear) else cells[point & cells.str.contains(marks, na=False)]
    for row, cell in unclear.items():
        raise source.stop(f"{cell!r} may have a thousands mark", "--decimal .", "--decimal ,", row=row)
    return source.assuming(decimal=".")


def parse_numbers(cells: Cells, unit: Unit | None, source: Input) -> tuple[Floats, Unit | None]:
    """The values, with NaN for what is no number; and the unit that the cells name, or else `unit`."""
    mark = source.options.decimal or "."
    if mark == "." or cells.dtype != TEXT:
        with suppress(ValueError, TypeError, NotImplementedError):
            return cells.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan), unit
    codes, spellings = pd.factorize(cells.astype(TEXT))
    values = np.full(len(spellings) + 1, np.nan)  # The last is for empty cells, whose code is -1.
    units: dict[int, Unit] = {}
    for code, spelling in enumerate(spellings.tolist()):
        match = _CELL.fullmatch(_signed(spelling))
        if not match or (match[2] and not unit_of(match[2])):
            continue
        if re.fullmatch(_NUMBER[mark], match[1]):
            values[code] = float(re.sub(rf"[^\deE+{mark}-]", "", match[1]).replace(",", "."))
        elif any(re.fullmatch(number, match[1]) for number in _NUMBER.values()):
            cause = f"{spelling!r} does not fit the decimal mark {mark!r}; write all numbers one way"
            raise source.stop(f"{cause}, or give --decimal", row=cells.index[codes == code][0])
        if named := unit_of(match[2]):
            units[code] = named
    if not units:
        return values[codes], unit
    first = next(iter(units.values()))
    if len({named.quantity for named in units.values()}) > 1:
        raise source.stop(f"column {cells.name!r} mixes power and energy; give each its own column")
    bare = first if len(set(units.values())) == 1 else unit or first
    scales = np.array([units.get(code, bare).scale for code in range(len(values))])
    return (values * scales / first.scale)[codes], first
