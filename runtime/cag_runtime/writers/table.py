"""The columns that CSV and Parquet share. A row is one step of one profile."""

from collections.abc import Callable

from cag_runtime.arrays import Floats
from cag_runtime.profiles import Profiles
from cag_runtime.writers.names import escaped, stored_names
from cag_runtime.writers.source import Source

RESERVED = ("profile", "time", "total", "mains", "seed", "model")


def power_names(source: Source, make_safe: Callable[[str], str] = escaped) -> list[str]:
    if source.request.total:
        return ["total"]
    names = stored_names(source.request.appliances, make_safe, RESERVED)
    return [*names.values(), "total", *["mains"] * source.noisy]


def power_columns(source: Source, part: Profiles) -> list[Floats]:
    """Flat columns of watts, in the order of `power_names`."""
    if source.request.total:
        return [part.total.ravel()]
    return [watts.ravel() for watts in (*part.values(), part.total, *([part.mains] if source.noisy else []))]
