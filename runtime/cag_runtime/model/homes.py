"""The manifest's entries on what all of a home's appliances share: its climate, and its days away."""

from dataclasses import dataclass

from cag_runtime.model.schema import Law, Vector, require

MEMORY_DAYS = (1, 4, 32)  # A day's draw is a sum of parts that last about so long each.
LONGEST_AWAY_DAYS = 42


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
    days: Law  # The length of a spell.

    def __post_init__(self) -> None:
        require(0 <= self.share <= 1, "share must be from 0 to 1")
        require(self.days.min() >= 1 and self.days.max() <= LONGEST_AWAY_DAYS, "days is out of range")
