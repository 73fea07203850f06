"""The manifest's entries on a home's days: its climate, its days away, and what moves a day's energy."""

from dataclasses import dataclass

from cag_runtime.errors import require
from cag_runtime.model.schema import Quantiles, SignedMatrix, SignedVector, Vector

MEMORY_DAYS = (1, 4, 32)  # A day's draw is a sum of parts that last about so long each.
LONGEST_AWAY_DAYS = 42
SEASON_PARTS = 24  # A season is learned by half months.


def check_memory_shares(shares: Vector) -> None:
    require(len(shares) == len(MEMORY_DAYS) and shares.any(), f"memory needs {len(MEMORY_DAYS)} shares")


@dataclass(frozen=True, eq=False)
class Climate:
    """A day's mean outdoor temperature: a wave through the year, and warm and cold spells around it."""

    mean_c: float
    swing_c: float  # From the mean to the height of summer.
    warmest: float  # When that is, as a share of the year.
    sd_c: float  # Of the spells.
    memory: Vector  # The shares of their variance that last for each of MEMORY_DAYS.

    def __post_init__(self) -> None:
        check_memory_shares(self.memory)


@dataclass(frozen=True, eq=False)
class Away:
    """Spells of whole days on which nobody is at home."""

    share: float  # Of all days.
    days: Quantiles  # The length of a spell.

    def __post_init__(self) -> None:
        require(0 <= self.share <= 1, "share must be from 0 to 1")
        require(self.days.min() >= 1 and self.days.max() <= LONGEST_AWAY_DAYS, "days is out of range")


@dataclass(frozen=True, eq=False)
class DayEffects:
    """What the date and the weather add to the logarithm of a day's expected energy."""

    by_weekday: SignedVector | None = None  # From Monday.
    by_season: SignedVector | None = None  # In the middles of equal parts of the year.
    # (2, knots): rising degrees Celsius, and the effect at each. It stays level beyond the ends.
    by_temperature: SignedMatrix | None = None
    recorded_c: SignedVector | None = None  # The coldest and the hottest day that this was learned from.

    def __post_init__(self) -> None:
        require(self.by_weekday is None or len(self.by_weekday) == 7, "by_weekday needs 7 values")
        require(self.by_season is None or len(self.by_season), "by_season is empty")
        if self.by_temperature is not None:
            require(len(self.by_temperature) == 2 and self.by_temperature.size, "by_temperature needs 2 rows")
        require(self.recorded_c is None or len(self.recorded_c) == 2, "recorded_c needs two temperatures")
