"""The choices that a file cannot make for itself, as Python keywords and as command options."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from cag_runtime.errors import CagError
from cag_runtime.times import Duration, parse_duration, parse_zone
from cag_training.reading.headers import same_name
from cag_training.reading.notes import listed

CHOICES = {
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": (".", ","),
    "unit": ("W", "kW", "Wh", "kWh"),
    "energy": ("interval", "counter"),
}


@dataclass(frozen=True)
class ReadOptions:
    """Every field is optional. The help of `read_options` below says what each one means."""

    period: Duration | None = None
    tz: str | None = None
    appliances: tuple[str, ...] = ()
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
        if self.tz is not None:
            parse_zone(self.tz)
        for name in ("period", "max_gap"):
            if (duration := getattr(self, name)) is not None:
                parse_duration(duration, name)
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise CagError(f"{name} cannot be {value!r}; give one of {', '.join(map(repr, choices))}")

    def names(self, name: str) -> bool:
        return same_name(name) in map(same_name, self.appliances)

    def wants(self, name: str) -> bool:
        return not self.appliances or self.names(name)

    def choose_building(self, numbers: Collection[int], where: object) -> int:
        """The building asked for, or else the only one."""
        if self.building is None and len(numbers) == 1:
            return next(iter(numbers))
        if self.building is None or self.building not in numbers:
            raise CagError(f"{where}: choose one of its buildings with --building: {listed(sorted(numbers))}")
        return self.building


_OPTIONS = (
    click.option(
        "--period", metavar="TIME", help="Resample to this step, such as 10s. Needed without timestamps."
    ),
    click.option("--tz", metavar="ZONE", help="The home's time zone, such as Europe/Berlin."),
    click.option(
        "--appliance", "appliances", metavar="NAME", multiple=True, help="Read only this one; repeatable."
    ),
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
