"""Cells to numbers: decimal commas, thousands marks, and units typed beside the value."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_training.reading.headers import Unit, unit_of

TEXT = pd.StringDtype("pyarrow")
NO_READING = ("unavailable", "unknown", "nan", "n/a", "na", "null", "none", "-")

_CELL = re.compile(r"([-+]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?\.?(?:e[-+]?\d+)?)\s*([a-z]*)", re.IGNORECASE)
_NUMBER = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}'\u2019\s]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}
# Numbers in which the mark cannot stand between thousands.
_PROOF = {
    mark: rf"^ *[-+]?(?:(?:0?|[0-9]{{4,}}|[0-9]+[^0-9{mark}][0-9]{{3}})[{mark}][0-9]+"
    rf"|[0-9]+[{mark}](?:[0-9][0-9]?|[0-9]{{4,}}|[0-9]+[eE].*))[ a-zA-Z]*$"
    for mark in ".,"
}


@dataclass(frozen=True)
class Numbers:
    values: Floats  # (cells,) NaN for a cell that is empty or no number.
    unit: Unit | None = None  # If cells name units, all values are in this one.


def is_number(cell: str) -> bool:
    return bool(_CELL.fullmatch(_signed(cell)))


def _signed(cell: str) -> str:
    """With a plain minus in front, for the other ways in which spreadsheets write one."""
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    return re.sub(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", cell)


def decimal_mark(columns: Iterable["pd.Series[str]"], where: str, commas: bool) -> str:
    """The mark that a table's own cells prove. `commas` says that commas separate its fields."""
    doubt = None
    for cells in columns:
        for mark in ".,":
            marked = cells.str.contains(mark, regex=False, na=False)
            if not marked.any():
                continue
            if cells.str.contains(_PROOF[mark], na=False).any():
                return mark
            if mark == "," or not (commas or marked.sum() == cells.count()):
                unclear = cells[cells.str.contains(rf"^ *[0-9]+[{mark}][0-9]{{3}}[ a-zA-Z]*$", na=False)]
                doubt = unclear if len(unclear) else doubt
    if doubt is not None:
        raise CagError(
            f"{where}, row {doubt.index[0]}: {doubt.iloc[0]!r} may hold a decimal mark or a thousands mark; "
            "give --decimal . or --decimal ,"
        )
    return "."


def parse_numbers(cells: "pd.Series[str]", mark: str, unit: Unit, where: str) -> Numbers:
    """`unit` is that of the cells that name none."""
    if mark == "." or cells.dtype != TEXT:
        with suppress(ValueError, TypeError, NotImplementedError):
            return Numbers(cells.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))
    codes, spellings = pd.factorize(cells.astype(TEXT))
    values = np.full(len(spellings) + 1, np.nan)  # The last is for empty cells, whose code is -1.
    units: dict[int, Unit] = {}
    for code, spelling in enumerate(spellings.tolist()):
        match = _CELL.fullmatch(_signed(spelling))
        if not match or (match[2] and not unit_of(match[2])):
            continue
        if _NUMBER[mark].fullmatch(match[1]):
            values[code] = float(re.sub(rf"[^\deE+{mark}-]", "", match[1]).replace(",", "."))
        elif any(number.fullmatch(match[1]) for number in _NUMBER.values()):
            raise CagError(
                f"{where}, row {cells.index[codes == code][0]}: {spelling!r} does not fit the decimal "
                f"mark {mark!r}; write all numbers one way, or give --decimal"
            )
        if named := unit_of(match[2]):
            units[code] = named
    if not units:
        return Numbers(values[codes])
    first = next(iter(units.values()))
    if len({named.quantity for named in units.values()}) > 1:
        raise CagError(f"{where}: column {cells.name!r} mixes power and energy; give each its own column")
    bare = first if len(set(units.values())) == 1 else unit
    scales = np.array([units.get(code, bare).scale for code in range(len(values))])
    return Numbers((values * scales / first.scale)[codes], first)
