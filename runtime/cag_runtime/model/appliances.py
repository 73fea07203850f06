"""The four kinds of entry that a manifest has for an appliance. Lengths are in steps of the model's period.

Each kind has `generators`, and `makes`: the `Appliance`s whose uses are planned for it.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cag_runtime.errors import require
from cag_runtime.model.detail import Detail
from cag_runtime.model.generators import Cluster, Generator, Standby
from cag_runtime.model.homes import Away, Climate
from cag_runtime.model.house import HouseModel, day_width
from cag_runtime.model.parking import Parking
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle, Following, Habit, Windows
from cag_runtime.model.schema import LARGEST, Matrix, Range, Vector
from cag_runtime.model.traits import Traits

MAKE_TRAITS = ("power", "length", "rate", "shift_h")  # `HomeParameters` says what each one does.
LARGEST_FACTOR = 100.0
LARGEST_SHIFT_H = 6.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Common:
    """The keys that all four kinds have."""

    route: Literal["intermittent", "continuous"] = "continuous"
    power_w: Range | None = None  # The ratings that homes draw from, as by the key of a scenario.
    parking: Parking | None = None  # For a car: how long it stays once it is charged.
    climate: Climate | None = None  # Of its home. The appliances of one home hold the same,
    away: Away | None = None  # and so draw the same weather and the same days away.
    months: tuple[int, ...] = ()  # Those that were recorded, from 1 to 12, if it has a clock.
    # For people and reports: hours, mean_w, warnings, loss curves. Sampling reads only mean_w.
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(set(self.months) <= set(range(1, 13)), "months must be from 1 to 12")
        require(not self.power_w or self.power_w.low >= 1, "power_w is under 1")

    @property
    def parent(self) -> str | None:
        """The appliance that it follows."""
        return None


@dataclass(frozen=True, eq=False)
class Appliance(Common):
    """One appliance, with its standby and its uses."""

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

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.peak_w >= 0, "peak_w is negative")
        self._check_clusters()
        self._check_programs()
        if isinstance(self.schedule, Windows):
            require(any(c.weight for c in self.clusters), "every cluster's weight is zero")
            require(not self.programs, "a schedule of windows takes no programs")

    @property
    def makes(self) -> tuple["Appliance", ...]:
        return (self,)

    @property
    def parent(self) -> str | None:
        return self.following.parent if self.following else None

    @property
    def by_hand(self) -> bool:
        """Whether people start it, and not a timer or a thermostat."""
        return isinstance(self.schedule, Habit) and self.schedule.by_hand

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Make(Appliance):
    """One sort of an appliance, learned from the homes whose own were alike."""

    chances: Vector  # Per kind of home: that it owns this make.
    traits: Traits  # MAKE_TRAITS: how a home's own differs from the make.
    variety: float = 0.0  # How far the lengths of its phases, and the shares of its programs, differ too.
    # A home has one normal draw for its size, and one for how late it lives. These are their weights
    size_sd: float = 0.0  # in the logarithm of `rate`,
    lateness_sd_h: float = 0.0  # and in `shift_h`.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.following, "a make follows no other appliance")
        require(self.traits.names == MAKE_TRAITS, f"its traits must be {', '.join(MAKE_TRAITS)}")
        factors = self.traits.values[:-1]
        require(
            factors.min() >= 1 / LARGEST_FACTOR and factors.max() <= LARGEST_FACTOR, "a factor is extreme"
        )
        require(0 <= self.variety <= 1 and 0 <= self.size_sd <= 1, "variety and size_sd must be from 0 to 1")


@dataclass(frozen=True, eq=False)
class Population(Common):
    """An appliance that differs between homes. docs/makes.md explains the model."""

    home_shares: Vector  # Of each kind of home. The appliances of one model hold the same.
    makes: tuple[Make, ...]
    kind: Literal["population"] = "population"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.makes and self.home_shares.any(), "it needs makes, and kinds of home")
        require(all(len(x.chances) == len(self.home_shares) for x in self.makes), "each kind needs a chance")
        require(0 < self.chances.sum(axis=1).max() <= 1 + 1e-6, "a kind's chances must add up to at most 1")

    @property
    def generators(self) -> tuple[Generator, ...]:
        return tuple(generator for make in self.makes for generator in make.generators)

    @property
    def chances(self) -> Matrix:
        """(kinds of home, makes)."""
        return np.column_stack([make.chances for make in self.makes])


@dataclass(frozen=True, eq=False)
class WholeHouse(Common):
    """A home's whole mains."""

    house: HouseModel
    generators: tuple[Generator, ...]
    kind: Literal["house"] = "house"
    makes = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = [generator.width for generator in self.generators]
        require(widths == [day_width(self.house.steps)], "a house needs one generator of whole days")


@dataclass(frozen=True, eq=False)
class RestOfHouse(Common):
    """What the manifest's `house` draws besides the other appliances."""

    detail: Detail
    kind: Literal["rest"] = "rest"
    makes = generators = ()


Learned = Appliance | Population | WholeHouse | RestOfHouse
