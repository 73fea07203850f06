"""The choices that a file cannot make for itself, as Python keywords and as command options."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

import click

from cag_runtime.errors import CagError
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.times import Duration, parse_duration, parse_zone
from cag_training.reading.headers import Unit, same_name, unit_of
from cag_training.reading.notes import listed
from cag_training.reading.roles import Role

UNITS = ("W", "kW", "mW", "Wh", "kWh")
ROLES = ("appliance", "mains", "generation", "temperature", "ignore")
CHOICES = {
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": (".", ","),
    "unit": UNITS,
    "energy": ("interval", "counter"),
}


@dataclass(frozen=True)
class Meaning:
    """What the user said of a column. It is false if they said nothing."""

    unit: Unit | None = None
    role: Role | Literal["ignore"] | None = None

    def __bool__(self) -> bool:
        return bool(self.unit or self.role)


@dataclass(frozen=True)
class ReadOptions:
    """Every field is optional. The help of `read_options` below says what each one means."""

    period: Duration | None = None
    tz: str | None = None
    appliances: tuple[str, ...] = ()
    columns: Mapping[str, str] | tuple[str, ...] = ()  # Or "NAME=MEANING" each, which is how they are kept.
    homes: str | None = None
    weather: WeatherSource | None = None
    building: int | None = None
    date_order: str | None = None
    decimal: str | None = None
    unit: str | None = None
    energy: str | None = None
    max_gap: Duration | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        names = (self.appliances,) if isinstance(self.appliances, str) else self.appliances
        object.__setattr__(self, "appliances", tuple(names or ()))
        object.__setattr__(self, "columns", _checked(self.columns or ()))
        if self.homes is not None and not (isinstance(self.homes, str) and self.homes.strip()):
            raise CagError(f"homes cannot be {self.homes!r}; give 'files', 'columns' or the name of a column")
        if self.tz is not None:
            parse_zone(self.tz)
        for name in ("period", "max_gap"):
            if (duration := getattr(self, name)) is not None:
                parse_duration(duration, name)
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise CagError(f"{name} cannot be {value!r}; give one of {', '.join(map(repr, choices))}")

    def wants(self, name: str) -> bool:
        return not self.appliances or same_name(name) in map(same_name, self.appliances)

    def splits_by(self, column: str) -> bool:
        """Whether --homes names this column."""
        return self.homes not in (None, "files", "columns") and same_name(self.homes or "") == same_name(
            column
        )

    def meaning(self, *names: str) -> Meaning:
        """Of a column that goes by these names. A later option overrules an earlier one."""
        unit, role = None, "appliance" if self.appliances and any(map(self.wants, names)) else None
        for pattern, _, meaning in (column.rpartition("=") for column in self.columns):
            if any(_matches(pattern, name) for name in names):
                unit, role = (unit_of(meaning), role) if meaning in UNITS else (unit, meaning)
        return Meaning(unit, cast(Role, role))

    def unmatched(self, names: Collection[str]) -> list[str]:
        patterns = [column.rpartition("=")[0] for column in self.columns]
        return [pattern for pattern in patterns if not any(_matches(pattern, name) for name in names)]

    def choose_building(self, numbers: Collection[int], where: object, every: str) -> int:
        """The building asked for, or else the only one. `every` is the --homes that reads them all."""
        if self.building is None and len(numbers) == 1:
            return next(iter(numbers))
        if self.building is None or self.building not in numbers:
            raise CagError(
                f"{where}: give --homes {every} for all its buildings, or one's number with "
                f"--building: {listed(sorted(numbers))}"
            )
        return self.building


def _checked(columns: Mapping[str, str] | Iterable[str]) -> tuple[str, ...]:
    """One "NAME=MEANING" for each meaning. A column may have a role and a unit, as in "mains,kW"."""
    if isinstance(columns, Mapping):
        columns = [f"{name}={meanings}" for name, meanings in columns.items()]
    known, checked = {meaning.lower(): meaning for meaning in UNITS + ROLES}, []
    for text in [columns] if isinstance(columns, str) else columns:
        name, _, meanings = str(text).rpartition("=")
        for meaning in (each.strip() for each in meanings.split(",")):
            if not name.strip() or meaning.lower() not in known or meaning == "MW":
                raise CagError(
                    f"--column takes NAME=MEANING, not {text!r}; a meaning is one of {listed(known.values())}"
                )
            checked.append(f"{name.strip()}={known[meaning.lower()]}")
    return tuple(checked)


def _matches(pattern: str, name: str) -> bool:
    """In any letter case. A * stands for any text, and Home Assistant's "sensor." may be left on."""
    pieces = same_name(pattern).removeprefix("sensor.").split("*")
    return bool(re.fullmatch(".*".join(map(re.escape, pieces)), same_name(name).removeprefix("sensor.")))


_OPTIONS = (
    click.option(
        "--period", metavar="TIME", help="Resample to this step, such as 10s. Needed without timestamps."
    ),
    click.option("--tz", metavar="ZONE", help="The home's time zone, such as Europe/Berlin."),
    click.option(
        "--appliance", "appliances", metavar="NAME", multiple=True, help="Read only this one; repeatable."
    ),
    click.option(
        "--column",
        "columns",
        metavar="NAME=MEANING",
        multiple=True,
        help=f"What a column holds: {listed(UNITS + ROLES)}; repeatable.",
    ),
    click.option(
        "--homes",
        metavar="files|columns|COLUMN",
        help="Several homes: each file or folder, each column (a mains each), or the values of COLUMN.",
    ),
    click.option("--weather", metavar="FILE", help="Outdoor temperature: a CSV of time,temperature_c."),
    click.option("--building", type=int, help="Which building of a NILMTK store to read."),
    click.option("--date-order", type=click.Choice(CHOICES["date_order"]), help="How to read 01/02/2024."),
    click.option("--decimal", type=click.Choice(CHOICES["decimal"]), help="How to read 1,234 and 1.234."),
    click.option(
        "--unit", type=click.Choice(CHOICES["unit"]), help="The unit of columns that name none. [default: W]"
    ),
    click.option(
        "--energy", type=click.Choice(CHOICES["energy"]), help="Whether Wh are per row or a running total."
    ),
    click.option("--max-gap", metavar="TIME", help="The longest silence over which a reading holds."),
    click.option("--encoding", metavar="NAME", help="The encoding of text files. [default: utf-8]"),
)

Command = TypeVar("Command", bound=Callable[..., Any])


def read_options(command: Command) -> Command:
    """Give a click command one option per field of `ReadOptions`, passed under the field's name."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
