"""The manifest's entry on a population of whole houses. docs/feeders.md explains the model."""

from dataclasses import dataclass

from cag_runtime.errors import require
from cag_runtime.model.homes import LONGEST_AWAY_DAYS, SEASON_PARTS, DayEffects
from cag_runtime.model.schema import Quantiles, SignedMatrix, SignedVector, Vector
from cag_runtime.model.traits import Traits
from cag_runtime.times import DAY_S

PERIODS_S = (900, 1800, 3600)
# A house's day runs from 03:00 to 05:00 on the next date, so midnight lies inside it. In the two hours that
# two days share, when most homes sleep, one fades into the other.
DAY_START_S = 3 * 3600
OVERLAP_S = 2 * 3600

# The traits of a house. A gain is added to the logarithm of a day's energy, per unit of its covariate.
GAINS = ("cold_gain", "heat_gain", "weekend_gain", "january_gain", "april_gain")
TRAITS = (
    "mean_w",  # Over all its days.
    "base_share",  # Of mean_w: what runs through a usual day's quietest hours.
    "peak_w",  # The highest watts of a hundred days.
    "low_ratio",  # To the base: its lowest watts.
    "median_ratio",  # To mean_w, as is the next.
    "high_ratio",  # What it exceeds for a thirtieth of the time.
    "roughness",  # The mean change of log watts from one step to the next.
    "regularity",  # The share of the variance within its days at home that its mean day explains.
    "standard_time",  # From 0 if its routine follows the clocks into summer time, to 1 if it stays behind.
    "cycle_depth",  # Of the base: how far the cold appliances swing it.
    "cycle_minutes",  # How long their cycle takes, as the meter's period shows it.
    "cycle_regularity",
    "away_share",  # Of its days.
    "away_ratio",  # To the base: its watts while away.
    "busy_spread",  # The standard deviation of log energy on days that are busier than usual,
    "quiet_spread",  # and on those that are quieter.
    "lasting_days",  # The shares of that variance that last for days,
    "lasting_weeks",  # that last for weeks,
    "weekly_habit",  # and that come back on the same weekday.
    *GAINS,
)
SIZE, BASE, PEAK = map(TRAITS.index, ("mean_w", "base_share", "peak_w"))
COVARIATES = len(GAINS) + 2  # The last two are the year's second harmonic, which only the generator sees.


def routine_names(count: int) -> tuple[str, ...]:
    """The traits that follow TRAITS: how much a house has of each of the population's shapes of a day."""
    return tuple(f"routine_{number}" for number in range(1, count + 1))


@dataclass(frozen=True, eq=False)
class Seasons:
    """The kinds of day that the recording held. Any other day is taken for the nearest, or an average one."""

    seen: Vector  # For each of SEASON_PARTS: 1 if it was recorded, or else 0.
    centre: SignedVector  # The mean of each covariate.
    summer_time: float  # The share of its days on which clocks were put forward.
    range_c: SignedVector | None = None  # Of the days' mean temperatures, if there was a weather.

    def __post_init__(self) -> None:
        require(len(self.seen) == SEASON_PARTS and self.seen.max() <= 1, f"seen needs {SEASON_PARTS} flags")
        require(len(self.centre) == COVARIATES, f"centre needs {COVARIATES} numbers")
        require(self.range_c is None or len(self.range_c) == 2, "range_c needs two temperatures")


@dataclass(frozen=True, eq=False)
class HouseModel:
    """It comes with one generator, which shares out a day's energy over the day's steps."""

    traits: Traits
    seasons: Seasons
    typical_days: SignedMatrix  # (days, GAINS): covariates over which a house averages its mean_w.
    effects: DayEffects  # What all houses share, on top of their own gains.
    away_days: Quantiles  # The length of a spell away.
    # (1 + routine traits, 2 * steps): the log of a mean weekday and weekend day, and what each trait adds.
    routines: SignedMatrix

    def __post_init__(self) -> None:
        names = TRAITS + routine_names(len(self.routines) - 1)
        require(self.traits.names == names, f"its traits must be {', '.join(names)}")
        gains = self.traits.values[len(TRAITS) - len(GAINS) : len(TRAITS)]
        sizes = self.traits.values[: len(TRAITS) - len(GAINS)]
        require(sizes.min() >= 0 and sizes[:3].min() > 0, "a trait that is a size or a share is out of range")
        require(abs(gains).max() <= 20, "a gain is out of range")
        require(self.routines.shape[1] in [2 * DAY_S // x for x in PERIODS_S], "routines has a wrong shape")
        require(self.typical_days.size and self.typical_days.shape[1] == len(GAINS), "typical_days is wrong")
        require(1 <= self.away_days.min() <= self.away_days.max() <= LONGEST_AWAY_DAYS, "away_days is wrong")

    @property
    def steps(self) -> int:
        """In 24 hours."""
        return int(self.routines.shape[1]) // 2


def day_width(steps: int) -> int:
    """The steps of a house's day, for so many in 24 hours."""
    return steps + steps * OVERLAP_S // DAY_S
