"""The mains: what a home's meter reads, where that differs from the total of its appliances."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.draws import derive, normal, uniform
from cag_runtime.errors import require
from cag_runtime.homes.span import Span
from cag_runtime.model.schema import Range
from cag_runtime.solar import Solar


@dataclass(frozen=True)
class Mains:
    """A scenario's settings for the meter."""

    noise_w: float = 0.0  # The standard deviation of its noise.
    gain: Range | None = None  # It reads the appliances so many times higher than their labels.
    solar: Solar | None = None

    def __post_init__(self) -> None:
        require(self.noise_w >= 0, "noise_w may not be negative")
        require(
            not self.gain or self.gain.low > 0, "gain must be over 0, as 1.1 for a meter that reads 10% high"
        )

    def gains(self, span: Span) -> Floats:
        """Per profile."""
        return (self.gain or Range(1, 1)).at(uniform(span.keys("gain"))).astype(np.float32)

    def measured(self, total_w: Floats, span: Span) -> Floats:
        """(profiles, steps): what the meters make of this consumption, before any solar."""
        watts = total_w * self.gains(span)[:, None]
        for part in span.split(2**18, span.n) if self.noise_w else ():
            keys = derive(part.keys("meter")[:, None], np.arange(part.lo, part.hi))
            span.cut(watts, part)[:] += self.noise_w * normal(keys)
        return watts.clip(0, out=watts)
