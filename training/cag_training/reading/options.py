"""The choices that a file cannot make for itself, as Python keywords and as command options."""

# ruff: noqa: RUF009 (`_option` returns a field)

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import click

from cag_runtime.errors import CagError, require
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.names import same_name
from cag_runtime.times import Duration, parse_duration, parse_zone
from cag_training.reading.headers import Unit, unit_of
from cag_training.reading.notes import Notes, column_options, listed, one_line, stop
from cag_training.recording import Column

UNITS = ("W", "kW", "mW", "Wh", "kWh")
TEMPERATURES = ("temperature", "celsius", "fahrenheit")
ROLES = ("appliance", "mains", "generation", "export", *TEMPERATURES)
MEANINGS = (*UNITS, *ROLES, "start", "end", "duration", "ignore")

Pairs = Mapping[str, object] | Iterable[str]  # Or "NAME=VALUE" each, which is how they are kept.


@dataclass(frozen=True)
class Meaning:
    """What the user said of a column. It is false if they said nothing."""

    unit: Unit | None = None
    role: str | None = None

    def __bool__(self) -> bool:
        return bool(self.unit or self.role)


def _option(takes: str | tuple[str, ...], text: str, repeatable: str = "") -> Any:
    """A field with its command option, which takes any text, a number N, or one of some choices.

    A repeatable option has a name of its own, since it gives one of the field's values.
    """
    kind = click.Choice(takes) if isinstance(takes, tuple) else int if takes == "N" else str
    settings = {"type": kind, "metavar": takes if isinstance(takes, str) else None, "help": text}
    return field(default=() if repeatable else None, metadata={"flag": repeatable, "click": settings})


@dataclass(frozen=True)
class ReadOptions:
    period: Duration | None = _option("TIME", "The step to resample to, or between rows without times.")
    tz: str | None = _option("ZONE", "The home's time zone, such as Europe/Berlin.")
    appliances: tuple[str, ...] = _option("NAME", "Read only this one; repeatable.", "appliance")
    columns: Pairs = _option("NAME=MEANING", f"Repeatable. One of {listed(MEANINGS)}.", "column")
    where: Pairs = _option("COLUMN=VALUE", "Read only these rows; repeatable.", "where")
    homes: str | None = _option("files|columns|COLUMN", "What tells several homes apart.")
    weather: WeatherSource | None = _option("FILE", "Outdoor temperature: a CSV table or an EPW file.")
    building: int | None = _option("N", "Which building of a NILMTK store to read.")
    sheet: str | None = _option("NAME", "Which sheet of a workbook to read. [default: all]")
    header_row: int | None = _option("N", "The row that holds the header, counted from 1.")
    date_order: str | None = _option(("dmy", "mdy", "ymd"), "How to read 01/02/2024.")
    decimal: str | None = _option((".", ","), "How to read 1,234 and 1.234.")
    unit: str | None = _option(UNITS, "The unit of columns that name none. [default: W]")
    energy: str | None = _option(("interval", "counter"), "Whether Wh are per row or a running total.")
    max_gap: Duration | None = _option("TIME", "The longest silence over which a reading holds.")
    encoding: str | None = _option("NAME", "The encoding of text files. [default: utf-8]")

    def __post_init__(self) -> None:
        names = (self.appliances,) if isinstance(self.appliances, str) else self.appliances
        object.__setattr__(self, "appliances", tuple(names or ()))
        object.__setattr__(self, "columns", _one_meaning_each(_as_texts(self.columns, "--column", "MEANING")))
        object.__setattr__(self, "where", _as_texts(self.where, "--where", "VALUE"))
        named = self.homes is None or (isinstance(self.homes, str) and self.homes.strip())
        require(named, f"homes cannot be {self.homes!r}; give 'files', 'columns' or the name of a column")
        counts = self.header_row is None or (isinstance(self.header_row, int) and self.header_row > 0)
        require(counts, f"the header cannot be in row {self.header_row!r}; rows count from 1")
        parse_zone("UTC" if self.tz is None else self.tz)
        for each in fields(self):
            value, settings = getattr(self, each.name), each.metadata["click"]
            if value is not None and settings["metavar"] == "TIME":
                parse_duration(value, each.name)
            if value is not None and (choices := getattr(settings["type"], "choices", ())):
                require(value in choices, f"{each.name} cannot be {value!r}; give {' or '.join(choices)}")

    def wants(self, name: str) -> bool:
        return not self.appliances or same_name(name) in map(same_name, self.appliances)

    def splits_by(self, column: str) -> bool:
        """Whether --homes names this column."""
        return self.homes not in (None, "files", "columns") and matches(str(self.homes), column)

    def choose_building(self, numbers: Collection[int], where: object, every: str) -> int:
        """The building asked for, or else the only one. `every` is the --homes that reads them all."""
        if self.building is None and len(numbers) == 1:
            return next(iter(numbers))
        if self.building is None or self.building not in numbers:
            ways_out = [f"--homes {every}", *(f"--building {number}" for number in sorted(numbers)[:9])]
            raise stop(f"{where}: holds the buildings {listed(sorted(numbers))}", *ways_out)
        return self.building


def _as_texts(pairs: Pairs, flag: str, value: str) -> tuple[str, ...]:
    if isinstance(pairs, Mapping):
        pairs = [f"{name}={each}" for name, each in pairs.items()]
    texts = (pairs,) if isinstance(pairs, str) else tuple(map(str, pairs or ()))
    for text in texts:
        require(text.rpartition("=")[0].strip(), f"{flag} takes NAME={value}, not {text!r}")
    return texts


def _one_meaning_each(columns: tuple[str, ...]) -> tuple[str, ...]:
    """A column may be given a role and a unit at once, as in "mains,kW"."""
    known, split = {meaning.lower(): meaning for meaning in MEANINGS}, []
    for name, _, meanings in (text.rpartition("=") for text in columns):
        for meaning in map(str.strip, meanings.split(",")):
            is_known = meaning.lower() in known and meaning != "MW"
            require(is_known, f"--column takes NAME=MEANING, and {meaning!r} is none of {listed(MEANINGS)}")
            split.append(f"{name.strip()}={known[meaning.lower()]}")
    return tuple(split)


def matches(pattern: str, name: str) -> bool:
    """In any letter case. A * stands for any text, and Home Assistant's "sensor." may be left on."""
    pieces = same_name(pattern).removeprefix("sensor.").split("*")
    return bool(re.fullmatch(".*".join(map(re.escape, pieces)), same_name(name).removeprefix("sensor.")))


def read_options(command: Any) -> Any:
    """Give a click command one option per field of `ReadOptions`, passed under the field's name."""
    for each in reversed(fields(ReadOptions)):
        flag = "--" + (each.metadata["flag"] or each.name.replace("_", "-"))
        click.option(flag, each.name, multiple=each.default == (), **each.metadata["click"])(command)
    return command


@dataclass(frozen=True)
class Input:
    where: str  # The file or sheet, for messages.
    name: str  # For a column whose header names no appliance.
    options: ReadOptions
    notes: Notes
    commas: bool = True  # False if the separator leaves room for 1.234 to mean 1234.

    def assuming(self, **defaults: Any) -> "Input":
        """With what the format settles, for the options that the user has not given."""
        unset = {name: value for name, value in defaults.items() if getattr(self.options, name) is None}
        return replace(self, options=replace(self.options, **unset))

    def meaning(self, *names: str) -> Meaning:
        """What the user said of a column that goes by these names. A later option overrules an earlier."""
        options, names = self.options, tuple(filter(None, names))
        self.notes.names |= dict.fromkeys(names)
        unit, role = None, "appliance" if options.appliances and any(map(options.wants, names)) else None
        for pattern, _, meaning in (column.rpartition("=") for column in options.columns):
            if any(matches(pattern, name) for name in names):
                unit, role = (unit_of(meaning), role) if meaning in UNITS else (unit, meaning)
        return Meaning(unit, role)

    def note(self, text: str) -> None:
        self.notes.add(self.where, text)

    def leave_out(self, column: str, reason: str, *meanings: str) -> None:
        """`meanings` are those that would bring the column back."""
        remedies = column_options(column, *meanings)
        self.notes.remedies += remedies
        self.notes.columns[one_line(column)] = Column("ignore", None, reason)
        advice = f"; to read it, give {' or '.join(remedies)}" if remedies else ""
        self.note(f"left out {column.strip()!r}, since {reason}{advice}")

    def stop(self, cause: str, *ways_out: str, row: object = None) -> CagError:
        return stop(f"{self.where}{'' if row is None else f', row {row}'}: {cause}", *ways_out)
