"""The manifest's entries on when uses start, and with which program."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cag_runtime.errors import require
from cag_runtime.model.homes import DayEffects, check_memory_shares
from cag_runtime.model.schema import (
    LONGEST_STEPS,
    Counts,
    Cube,
    Matrix,
    Quantiles,
    SignedMatrix,
    SignedVector,
    Vector,
)
from cag_runtime.times import DAY_S

LONGEST_BLOCK_DAYS = 128
SURE = 999.0  # No day's draw and effects get this far from 0.


@dataclass(frozen=True, eq=False)
class Days:
    """Sorts days into kinds: first the empty ones, then from the quietest to the busiest, and last days away.

    Each day has a standard normal draw, and a shift for its season and its temperature. It is empty if
    their sum is below `empty`. Otherwise the borders sort it, by the shift plus `noise` times the draw.
    """

    empty: SignedVector  # From Monday.
    borders: SignedMatrix  # (7, kinds - 3)
    noise: float
    shared: dict[str, float]  # The draw is this weighted sum of draws that the home's appliances share.
    memory: Vector  # The shares of the draw's variance that last for each of `homes.MEMORY_DAYS`.
    effects: DayEffects | None = None  # Of the season and the weather. The weekday's are in the rows above.
    # (2, knots): rising sums of the effects, and the shift that gives a day so much energy. Without it, the
    # sum is the shift.
    shifts: SignedMatrix | None = None
    # For heating and cooling: a home's own rate scales its days' expected energy, just as the weather does.
    scalable: bool = False
    # A day's draw is less this share of the last day's, as for washing every other day.
    alternation: float = 0.0

    def __post_init__(self) -> None:
        require(len(self.empty) == len(self.borders) == 7, "empty and borders need a row per weekday")
        require(self.shared, "shared is empty")
        check_memory_shares(self.memory)
        require(self.shifts is None or (len(self.shifts) == 2 and self.shifts.size), "shifts needs 2 rows")

    @property
    def kinds(self) -> int:
        return len(self.borders[0]) + 3


@dataclass(frozen=True, eq=False)
class UseType:
    programs: Counts  # One of these is run, each as likely as the others.
    closes: bool = False  # Whether its session ends with it. Otherwise the next use follows after its gap.


@dataclass(frozen=True, eq=False)
class Chain:
    """Which type of use comes next. Its chance is proportional to the product of the tables."""

    types: tuple[UseType, ...]
    after: Matrix  # (types + 1, types): by the previous type. The last row opens a session.
    by_time: Cube  # (2, slots of the day, types): on working days, and at weekends.
    by_kind: Matrix  # (kinds of day, types)
    # (kinds of day, types): in place of the last row of `after`. Only cycles of earlier releases have it.
    openings: Matrix | None = None
    by_season: Cube | None = None  # (equal parts of the year, slots of the day, types): if its hours move.
    gaps: Vector | None = None  # Per kind of day: the factor on the gaps between uses,
    lengths: Vector | None = None  # and that on their lengths.

    def __post_init__(self) -> None:
        count, factors = len(self.types), [x for x in (self.gaps, self.lengths) if x is not None]
        require(count and all(len(x.programs) for x in self.types), "a type has no program")
        require(
            self.after.shape == (count + 1, count)
            and self.by_time.shape[::2] == (2, count)
            and self.by_time.size
            and self.by_kind.shape[1] == count
            and (self.openings is None or self.openings.shape == self.by_kind.shape)
            and (self.by_season is None or (self.by_season.size and self.by_season.shape[2] == count))
            and all(len(x) == len(self.by_kind) for x in factors),
            "the tables disagree in shape",
        )
        require(self.by_time.size * len(self.by_kind) * count <= LONGEST_STEPS, "the tables are too large")
        require(all(x.max() <= 100 for x in factors), "a factor on the gaps or lengths is above 100")

    @property
    def slots(self) -> int:
        return len(self.by_time[0])


@dataclass(frozen=True, eq=False)
class Habit:
    """The schedule of an appliance that people or a timer switch on, in sessions of one or more uses.

    An arrival is a moment at which someone would use it. They come at a rate that depends on the time of day,
    the hazard, and at least once on a day whose kind has any rate. One starts a session if the appliance is
    free, and is dropped if not.
    """

    days: Days
    chain: Chain
    rates: Vector  # Per kind of day: the factor on the hazard.
    borders_s: Vector  # Seconds from 0 to 86,400, which cut the day into parts.
    # (2 * seasons, parts): arrivals per hour, on working days and at weekends, in equal parts of the year.
    hazard: Matrix
    rest: int  # After a session, it is not free for so many steps.
    block_days: int  # So many days are planned in one go. A session ends within the block after its own.
    by_hand: bool = True  # Whether people start it. If a timer or a thermostat does, no house leads it.
    kind: Literal["habit"] = "habit"

    def __post_init__(self) -> None:
        require(len(self.rates) == len(self.chain.by_kind) == self.days.kinds, "each kind needs a rate")
        rows, parts = self.hazard.shape
        require(rows and parts and not rows % 2 and parts == len(self.borders_s) - 1, "bad hazard shape")
        rising = (np.diff(self.borders_s) > 0).all()
        require(rising and self.borders_s[[0, -1]].tolist() == [0, DAY_S], "borders_s must rise over a day")
        require(1 <= self.rest <= LONGEST_STEPS, "rest is out of range")
        require(1 <= self.block_days <= LONGEST_BLOCK_DAYS, "block_days is out of range")


@dataclass(frozen=True, eq=False)
class Cycle:
    """The schedule of an appliance that runs by itself: each use follows the last, without end."""

    days: Days
    chain: Chain
    unplugged: Counts  # The kinds of day on which no use starts, such as the empty one.
    block: int  # About so many steps are planned in one go.
    kind: Literal["cycle"] = "cycle"

    def __post_init__(self) -> None:
        require(len(self.chain.by_kind) == self.days.kinds, "by_kind needs a row per kind of day")
        require(not any(x.closes for x in self.chain.types), "no use closes a cycle")
        require(2 <= self.block <= LONGEST_STEPS, "block is out of range")


@dataclass(frozen=True)
class Windows:
    """The paper's schedule: windows drawn independently by cluster weight, one in every `spacing` steps."""

    length: int
    spacing: int
    kind: Literal["windows"] = "windows"

    def __post_init__(self) -> None:
        require(1 <= self.length <= self.spacing <= LONGEST_STEPS, "length must be from 1 to spacing")


@dataclass(frozen=True, eq=False)
class Companion:
    """A use that may come with a parent's. It lasts as long as that does, less its lead and its lag."""

    program: int
    lead: Quantiles  # The share of the parent's use that passes before it starts.
    lag: Quantiles  # The share of what is then left that remains after it ends.

    def __post_init__(self) -> None:
        require(self.program >= 0 and max(self.lead.max(), self.lag.max()) <= 1, "a share is above 1")


@dataclass(frozen=True, eq=False)
class Following:
    """How an appliance's uses come with those of a parent, as a monitor's come with its desktop's."""

    parent: str
    companions: tuple[Companion, ...]
    lengths: Vector  # Rising borders, which sort the parent's uses by their length.
    chances: Matrix  # (borders + 1, companions + 1): of each companion, and lastly of none.

    def __post_init__(self) -> None:
        shape = len(self.lengths) + 1, len(self.companions) + 1
        require(self.companions and self.chances.shape == shape, "chances has the wrong shape")
