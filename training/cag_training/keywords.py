"""The reading keywords of `fit`, `inspect` and `evaluate`, spelled out for editors and type checkers."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from cag_runtime.homes.weather import WeatherSource
from cag_runtime.times import Duration

Names = str | Sequence[str]  # One appliance, or several.


class ReadKeywords(TypedDict, total=False):
    """One for each field of `ReadOptions`. docs/formats.md says what they mean."""

    period: Duration | None
    tz: str | None
    appliances: Names
    appliance: Names  # The same, spelled as the command's option is.
    columns: Mapping[str, str] | Sequence[str]
    where: Mapping[str, object] | Sequence[str] | str
    homes: str | None
    weather: WeatherSource | None
    building: int | None
    sheet: str | None
    header_row: int | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal[".", ","] | None
    unit: str | None
    energy: Literal["interval", "counter"] | None
    max_gap: Duration | None
    encoding: str | None


def chosen_names(options: ReadKeywords) -> list[str]:
    """The appliances that were asked for by name, under either keyword."""
    names = options.get("appliance") or options.get("appliances") or ()
    return [names] if isinstance(names, str) else list(names)
