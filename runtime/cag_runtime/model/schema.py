"""Frozen dataclasses to readable JSON and back, with errors that name the place in the file."""

import dataclasses
import json
import re
import types
from collections.abc import Mapping
from dataclasses import MISSING
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import CagError, require

T = TypeVar("T")

LARGEST = 2**31
LONGEST_STEPS = 2**24  # Bounds the work that a damaged manifest can ask for.
QUANTILE_COUNTS = (1, 2, 3, 5, 9, 17, 33)
MOST_QUANTILES = QUANTILE_COUNTS[-1]


class Array(NamedTuple):
    """What an array in a file has to be."""

    dtype: type
    dimensions: int
    least: int = 0
    most: int = LARGEST
    sizes: tuple[int, ...] = ()  # Any size, if none is given.


Counts = Annotated[Ints, Array(np.int64, 1)]
Vector = Annotated[Floats, Array(np.float64, 1)]
Matrix = Annotated[Floats, Array(np.float64, 2)]
Cube = Annotated[Floats, Array(np.float64, 3)]
SignedVector = Annotated[Floats, Array(np.float64, 1, -LARGEST)]
SignedMatrix = Annotated[Floats, Array(np.float64, 2, -LARGEST)]
# A distribution, as its quantiles at evenly spaced chances from 0 to 1. One value is a constant.
Quantiles = Annotated[Floats, Array(np.float64, 1, 0, LONGEST_STEPS, QUANTILE_COUNTS)]


class Range(NamedTuple):
    """Values from which each home draws its own, evenly. A file gives a pair, or one number for both ends."""

    low: float
    high: float

    def at(self, uniform: Floats) -> Floats:
        """The values for draws from 0 to 1, such as `draws.uniform(keys)`."""
        return self.low + (self.high - self.low) * uniform


def check_format(plain: object, newest: int) -> None:
    """Refuse what a later release wrote, before its unknown keys hide the cause."""
    found = plain.get("format", newest) if isinstance(plain, Mapping) else newest
    require(
        found in range(1, newest + 1),
        f"its format version is {found!r}, and this release reads up to {newest}; upgrade cag-synth",
    )


def from_plain(kind: type[T] | types.UnionType, value: object, place: str = "") -> T:
    """Build a `kind` from what `json.loads` or `tomllib.loads` returned."""
    built: T = _read(kind, value, place)
    return built


def _read(kind: Any, value: Any, place: str) -> Any:
    if kind is Any or type(value) is kind is not float:
        return value
    origin, args = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):  # Records are told apart by their `kind` field.
        tag = value.get("kind") if isinstance(value, dict) else None
        chosen = next((x for x in args if tag and getattr(x, "kind", None) == tag), args[0])
        return None if value is None and types.NoneType in args else _read(chosen, value, place)
    if origin is Annotated:
        return _array(args[1], value, place)
    if origin is Literal:
        require(value in args, f"{place} must be {' or '.join(map(repr, args))}, not {value!r}")
        return value
    if origin is tuple:
        require(isinstance(value, list), f"{place} must be a list")
        return tuple(_read(args[0], item, f"{place}[{i}]") for i, item in enumerate(value))
    if origin is dict:
        require(isinstance(value, dict), f"{place} must be a table of keys and values")
        return {key: _read(args[1], item, f"{place}.{key}") for key, item in value.items()}
    if kind is Range:
        return _range(value, place)
    if dataclasses.is_dataclass(kind):
        return _record(kind, value, place)
    if kind is float and type(value) in (int, float) and abs(value) < LARGEST**2:
        return float(value)
    wanted = {float: "a number", int: "a whole number", str: "text", bool: "true or false"}
    raise CagError(f"{place} must be {wanted[kind]}")


def _range(value: Any, place: str) -> Range:
    ends = value if isinstance(value, list | tuple) else [value, value]
    require(len(ends) == 2, f"{place} must be a number, or a pair as [lowest, highest]")
    low, high = (_read(float, end, place) for end in ends)
    require(low <= high, f"{place} must give its lowest value first, as [{high:g}, {low:g}]")
    return Range(low, high)


def _array(kind: Array, value: object, place: str) -> Any:
    try:
        array = np.array(value)
    except ValueError:  # Rows of unequal length.
        array = np.array(None)
    whole = kind.dtype is np.int64
    numeric = array.dtype.kind in ("i" if whole else "if")
    sound = array.size == 0 or (numeric and kind.least <= array.min() and array.max() <= kind.most)
    if not sound or array.ndim != kind.dimensions:
        raise CagError(
            f"{place} must be a {kind.dimensions}-dimensional array of {'whole ' * whole}numbers "
            f"from {kind.least} to {kind.most}"
        )
    if kind.sizes and array.size not in kind.sizes:
        raise CagError(f"{place} must hold {' or '.join(map(str, kind.sizes))} numbers")
    return array.astype(kind.dtype, copy=False)


@cache
def _types_of_fields(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _record(kind: Any, value: Any, place: str) -> Any:
    known = _types_of_fields(kind)
    where, inner = (place, f"{place}.") if place else ("the top level", "")
    require(isinstance(value, dict), f"{where} must be a table of keys and values")
    for key in value.keys() - known.keys():
        raise CagError(f"{where} has an unknown key {key!r}; it takes {', '.join(known)}")
    for field in dataclasses.fields(kind):
        if field.name not in value and field.default is field.default_factory is MISSING:
            raise CagError(f"{where} lacks the key {field.name!r}")
    fields = {key: _read(known[key], item, inner + key) for key, item in value.items()}
    try:
        return kind(**fields)
    except CagError as error:
        raise CagError(f"{where}: {error}") from None


def to_plain(value: Any) -> Any:
    """The inverse of `from_plain`. Optional fields that are None are left out."""
    if dataclasses.is_dataclass(value):
        items = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: to_plain(item) for field, item in items if not item is field.default is None}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def to_json(value: Any) -> str:
    """Indented JSON in which a row of numbers takes one line."""
    text = json.dumps(to_plain(value), indent=1, ensure_ascii=False, allow_nan=False)
    return re.sub(r"\n *(?=[-\d])|(?<=\d)\n *(?=\])", "", text) + "\n"
