"""The manifest: all that a model holds besides its ONNX files. docs/manifest.md describes it.

Lengths are in steps of the model's period.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cag_runtime.arrays import firsts_of
from cag_runtime.model.detail import Detail
from cag_runtime.model.generators import Cluster, Generator, Standby
from cag_runtime.model.homes import Away, Climate, DayEffects
from cag_runtime.model.house import HouseModel, day_width
from cag_runtime.model.parking import Parking
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle, Following, Habit, Windows
from cag_runtime.model.schema import LARGEST, Matrix, Range, Vector, require
from cag_runtime.model.traits import Traits
from cag_runtime.times import DAY_S, parse_zone

FORMAT = 3
MAKE_TRAITS = ("power", "length", "rate", "shift_h")  # `HomeParameters` says what each one does.
LARGEST_FACTOR = 100.0
LARGEST_SHIFT_H = 6.0


@dataclass(frozen=True, eq=False)
class Appliance:
    """Its watts come from one of four things: its own uses, a `population`, a `house` or a `detail`."""

    route: Literal["intermittent", "continuous"]
    routing: dict[str, float] = field(default_factory=dict)  # The statistics and thresholds behind the route.
    generators: tuple[Generator, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    peak_w: float = LARGEST  # No step is above this.
    shared_level: float = 0.0  # The chance that a segment draws its level as the others of its use do.
    level_steps: int = 0  # Uses that start within the same so many steps draw their levels alike.
    standby: Standby | None = None  # Without it, the appliance idles at 0 W.
    programs: tuple[Program, ...] = ()
    # How readily one cluster follows another in a use. The last row is for its start, and the last column its
    # end.
    affinity: Matrix | None = None
    schedule: Habit | Cycle | Windows | None = None  # None if it starts no use of its own.
    following: Following | None = None
    house: HouseModel | None = None  # Whole houses.
    population: "Population | None" = None  # Makes, each an appliance with uses of its own.
    detail: Detail | None = None  # The rest of the manifest's `house`.
    power_w: Range | None = None  # The ratings that homes draw from, as by the key of a scenario.
    parking: Parking | None = None  # For a car: how long it stays once it is charged.
    climate: Climate | None = None  # Of its home. The appliances of one home hold the same,
    away: Away | None = None  # and so draw the same weather and the same days away.
    months: tuple[int, ...] = ()  # Those that were recorded, from 1 to 12, if it has a clock.
    # For people and reports: hours, mean_w, warnings, loss curves. Sampling reads only mean_w.
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(self.peak_w >= 0, "peak_w is negative")
        require(set(self.months) <= set(range(1, 13)), "months must be from 1 to 12")
        require(not self.power_w or self.power_w.low >= 1, "power_w is under 1")
        sources = self.programs or self.schedule or self.following, self.population, self.house, self.detail
        require(sum(map(bool, sources)) <= 1, "it may have only one of uses, population, house and detail")
        self._check_clusters()
        self._check_programs()
        if self.house:
            widths = [generator.width for generator in self.generators]
            require(widths == [day_width(self.house.steps)], "a house needs one generator of whole days")
        if isinstance(self.schedule, Windows):
            require(any(c.weight for c in self.clusters), "every cluster's weight is zero")
            require(not self.programs, "a schedule of windows takes no programs")

    @property
    def makes(self) -> tuple["Appliance", ...]:
        """The appliances that render it: those of its population, or else itself."""
        return tuple(make.appliance for make in self.population.makes) if self.population else (self,)

    @property
    def by_hand(self) -> bool:
        """Whether people start it, and not a timer or a thermostat."""
        return isinstance(self.schedule, Habit) and self.schedule.by_hand

    @property
    def day_effects(self) -> list[DayEffects]:
        """Those of its house, or of each of its makes that has any."""
        schedules = (make.schedule for make in self.makes if isinstance(make.schedule, Habit | Cycle))
        return [self.house.effects] if self.house else [x.days.effects for x in schedules if x.days.effects]

    @cached_property
    def top_w(self) -> float:
        """The most that its clusters can draw."""
        highest = (x.scaler_w.max() + (0 if x.level_w is None else x.level_w.max()) for x in self.clusters)
        return float(np.float32(min(max(highest, default=0), self.peak_w)))

    def _check_clusters(self) -> None:
        require(
            all(c.generator is None or 0 <= c.generator < len(self.generators) for c in self.clusters),
            "a cluster names a generator that is not there",
        )
        named = [int(x.clusters.max()) for x in [*self.programs, self.standby] if x]
        require(max(named, default=-1) < len(self.clusters), "a program or the standby names no cluster")
        if self.affinity is not None:
            rows, columns = self.affinity.shape
            require(
                rows == columns > max(named[: len(self.programs)], default=0) + 1, "affinity is too small"
            )

    def _check_programs(self) -> None:
        types = self.schedule.chain.types if isinstance(self.schedule, Habit | Cycle) else ()
        named = [int(x.programs.max()) for x in types]
        named += [x.program for x in self.following.companions] if self.following else []
        require(max(named, default=-1) < len(self.programs), "the schedule names a program that is not there")


@dataclass(frozen=True, eq=False)
class Make:
    """One sort of an appliance, learned from the homes whose own were alike."""

    appliance: Appliance
    chances: Vector  # Per kind of home: that it owns this make.
    traits: Traits  # MAKE_TRAITS: how a home's own differs from `appliance`.
    variety: float = 0.0  # How far the lengths of its phases, and the shares of its programs, differ too.
    # A home has one normal draw for its size, and one for how late it lives. These are their weights
    size_sd: float = 0.0  # in the logarithm of `rate`,
    lateness_sd_h: float = 0.0  # and in `shift_h`.

    def __post_init__(self) -> None:
        require(not (self.appliance.population or self.appliance.following), "a make stands by itself")
        require(self.traits.names == MAKE_TRAITS, f"its traits must be {', '.join(MAKE_TRAITS)}")
        factors = self.traits.values[:-1]
        require(
            factors.min() >= 1 / LARGEST_FACTOR and factors.max() <= LARGEST_FACTOR, "a factor is extreme"
        )
        require(0 <= self.variety <= 1 and 0 <= self.size_sd <= 1, "variety and size_sd must be from 0 to 1")


@dataclass(frozen=True, eq=False)
class Population:
    """How an appliance differs between homes. docs/makes.md explains the model."""

    kinds: Vector  # The share of each kind of home. The appliances of one model hold the same.
    makes: tuple[Make, ...]

    def __post_init__(self) -> None:
        require(self.makes and self.kinds.any(), "it needs makes, and kinds of home")
        require(all(len(x.chances) == len(self.kinds) for x in self.makes), "each kind needs a chance")
        require(0 < self.chances.sum(axis=1).max() <= 1 + 1e-6, "a kind's chances must add up to at most 1")

    @property
    def chances(self) -> Matrix:
        """(kinds, makes)."""
        return np.column_stack([make.chances for make in self.makes])


def number_makes(appliances: dict[str, Appliance]) -> tuple[list[Appliance], dict[str, int]]:
    """The makes of all the appliances in a row, and the number of each appliance's first."""
    firsts = firsts_of([len(appliance.makes) for appliance in appliances.values()])
    makes = [make for appliance in appliances.values() for make in appliance.makes]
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
    appliances: dict[str, Appliance]
    house: Literal["london"] | None = None  # The bundled model of whole houses that its appliances stand in.

    def __post_init__(self) -> None:
        parse_zone(self.tz)
        require(0.001 <= self.period_s <= DAY_S, "period_s must be from 1 ms to a day")
        require(re.fullmatch(r"(?!\.+$)[^/\\:\0]+", self.folder), "folder must be a plain name")
        require(self.appliances, "there are no appliances")
        for name, appliance in self.appliances.items():
            require(name and not name.startswith("_"), f"the name {name!r} is empty or begins with _")
            require(self.house or not appliance.detail, f"{name} is the rest of a house, and there is none")
            if appliance.house:
                require(appliance.house.steps * self.period_s == DAY_S, f"{name} is of another period_s")
            if appliance.following:
                parent = self.appliances.get(appliance.following.parent)
                require(
                    parent and parent.programs and not parent.following,
                    f"the parent of {name} must be an appliance with uses and no parent of its own",
                )
