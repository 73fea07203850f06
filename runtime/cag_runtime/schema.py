"""Frozen dataclasses to readable JSON and back, with errors that name the place in the file."""

import dataclasses
import json
import math
import types
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import CagError

T = TypeVar("T")

LARGEST = 2**31
# Arrays of numbers from 0 to LARGEST, with their dtype and their number of dimensions.
Counts = Annotated[Ints, np.int64, 1]
Vector = Annotated[Floats, np.float64, 1]
Matrix = Annotated[Floats, np.float64, 2]
Cube = Annotated[Floats, np.float64, 3]


def require(condition: object, message: str) -> None:
    if not condition:
        raise CagError(message)


def from_plain(kind: type[T], value: object, place: str = "") -> T:
    """Build a `kind` from what `json.loads` or `tomllib.loads` returned."""
    built: T = _build(kind, value, place)
    return built


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _build(kind: Any, value: Any, place: str) -> Any:
    origin, args = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        if value is None and types.NoneType in args:
            return None
        # Alternatives are told apart by their `kind` field.
        tag = value.get("kind") if isinstance(value, dict) else None
        return _build(next((arg for arg in args if getattr(arg, "kind", None) == tag), args[0]), value, place)
    if origin is Annotated:
        return _array(value, args[1], args[2], place)
    if origin is Literal:
        require(value in args, f"{place} must be {' or '.join(map(repr, args))}, not {value!r}")
        return value
    if origin is tuple:
        require(isinstance(value, list), f"{place} must be a list")
        return tuple(_build(args[0], item, f"{place}[{i}]") for i, item in enumerate(value))
    if origin is dict:
        require(isinstance(value, dict), f"{place} must be a table of keys and values")
        return {key: _build(args[1], item, f"{place}.{key}") for key, item in value.items()}
    if dataclasses.is_dataclass(kind):
        return _record(kind, value, place)
    if kind is float:
        require(type(value) in (int, float) and abs(value) < LARGEST**2, f"{place} must be a number")
        return float(value)
    wanted = {int: "a whole number", str: "text", bool: "true or false"}
    require(kind is Any or type(value) is kind, f"{place} must be {wanted.get(kind)}")
    return value


def _array(value: object, dtype: type, dimensions: int, place: str) -> Any:
    try:
        array = np.array(value)
    except ValueError:  # Rows of unequal length.
        array = np.array(None)
    whole = dtype is np.int64
    sound = array.size == 0 or (
        array.dtype.kind in ("i" if whole else "if") and 0 <= array.min() <= array.max() <= LARGEST
    )
    require(
        sound and array.ndim == dimensions,
        f"{place} must be a {dimensions}-dimensional array of {'whole ' * whole}numbers, none negative",
    )
    return array.astype(dtype)


def _record(kind: Any, value: object, place: str) -> Any:
    where, hints = place or "the top level", _hints(kind)
    if not isinstance(value, dict):
        raise CagError(f"{where} must be a table of keys and values")
    for key in value.keys() - hints.keys():
        raise CagError(f"{where} has an unknown key {key!r}; it takes {', '.join(hints)}")
    for field in dataclasses.fields(kind):
        if field.name not in value and field.default is field.default_factory is dataclasses.MISSING:
            raise CagError(f"{where} lacks the key {field.name!r}")
    fields = {key: _build(hints[key], item, f"{place}.{key}".lstrip(".")) for key, item in value.items()}
    try:
        return kind(**fields)
    except CagError as error:
        raise CagError(f"{where}: {error}") from None


def to_plain(value: Any) -> Any:
    """The inverse of `from_plain`."""
    if dataclasses.is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def to_json(value: Any) -> str:
    """Indented JSON in which a row of numbers, or a record of such rows in a list, takes one line."""
    return _layout(to_plain(value), "") + "\n"


def _depth(value: Any) -> float:
    if isinstance(value, dict):
        return 1 + max(map(_depth, value.values()), default=0)
    if isinstance(value, list):
        return math.inf if value and isinstance(value[0], list | dict) else 0
    return 0


def _layout(value: Any, indent: str, listed: bool = False) -> str:
    if _depth(value) <= listed or value == {}:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _layout(item, inner, True) for item in value) + f"\n{indent}]"
    lines = (f"{inner}{_layout(key, '')}: {_layout(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
