"""The mains: what a home's meter reads, where that differs from the total of its appliances."""

from dataclasses import dataclass

from cag_runtime.model.schema import Range, require
from cag_runtime.solar import Solar


@dataclass(frozen=True)
class Mains:
    """A scenario's settings for the meter."""

    noise_w: float = 0.0  # The standard deviation of its noise.
    gain: Range = Range(1, 1)  # It reads the appliances so many times higher than their labels.
    solar: Solar | None = None

    def __post_init__(self) -> None:
        require(self.noise_w >= 0, "noise_w may not be negative")
        require(self.gain.low > 0, "gain must be over 0, as 1.1 for a meter that reads 10% high")
