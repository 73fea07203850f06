"""The manifest: all that a model holds besides its ONNX files. docs/manifest.md describes it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from cag_runtime.arrays import firsts_of
from cag_runtime.errors import require
from cag_runtime.model.appliances import Appliance, Learned, RestOfHouse, WholeHouse
from cag_runtime.times import DAY_S, parse_zone

FORMAT = 3


def number_makes(appliances: dict[str, Learned]) -> tuple[list[Appliance], dict[str, int]]:
    """The makes of all the appliances in a row, and the number of each appliance's first."""
    firsts = firsts_of([len(appliance.makes) for appliance in appliances.values()])
    makes: list[Appliance] = [make for appliance in appliances.values() for make in appliance.makes]
    return makes, dict(zip(appliances, firsts.tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Manifest:
    format: int
    recipe: str
    period_s: float
    clock: bool  # Whether the recording had timestamps to learn the time of day from.
    tz: str  # The zone that it was learned in, and is sampled in by default.
    folder: str  # The folder of ONNX files, beside the manifest.
    provenance: dict[str, Any]
    appliances: dict[str, Learned]
    house: Literal["london"] | None = None  # The bundled model of whole houses that its appliances stand in.

    def __post_init__(self) -> None:
        parse_zone(self.tz)
        require(0.001 <= self.period_s <= DAY_S, "period_s must be from 1 ms to a day")
        require(re.fullmatch(r"(?!\.+$)[^/\\:\0]+", self.folder), "folder must be a plain name")
        require(self.appliances, "there are no appliances")
        for name, appliance in self.appliances.items():
            require(name and not name.startswith("_"), f"the name {name!r} is empty or begins with _")
            if isinstance(appliance, RestOfHouse):
                require(self.house, f"{name} is the rest of a house, and there is none")
            if isinstance(appliance, WholeHouse):
                require(appliance.house.steps * self.period_s == DAY_S, f"{name} is of another period_s")
            if appliance.parent is not None:
                parent = self.appliances.get(appliance.parent)
                require(
                    isinstance(parent, Appliance) and parent.programs and not parent.following,
                    f"the parent of {name} must be an appliance with uses and no parent of its own",
                )
