"""Section 3.2: routing by three statistics of the raw watts."""

from dataclasses import dataclass

import numpy as np

from cag_training.recording import Recording
from cag_training.uses.routing import Routing

SMOOTHING = 7  # Points of the moving average in Eq. 1.


def slope_variance(recording: Recording) -> float:
    """Eq. 1: the variance of the smoothed derivative, in (W per step) squared. No slope spans a gap."""
    # Two neighbouring moving averages differ only in the sample that enters and the one that leaves.
    slopes = np.concatenate([s.watts[SMOOTHING:] - s.watts[:-SMOOTHING] for s in recording.stretches])
    return float(slopes.var(dtype=float)) / SMOOTHING**2 if len(slopes) else 0.0


@dataclass(frozen=True)
class PaperRouter:
    """Eq. 2 as printed: a recording that starts with zeros is continuous, though the prose says otherwise."""

    prefix: int = 100  # T0
    nonzero_share: float = 0.7  # rho
    slope_variance: float = 0.1  # tau

    def __call__(self, recording: Recording) -> Routing:
        watts = recording.watts
        starts_off, nonzero = not watts[: self.prefix].any(), float((watts != 0).mean())
        variance = slope_variance(recording)
        continuous = starts_off or (nonzero > self.nonzero_share and variance < self.slope_variance)
        statistics = {"starts_off": float(starts_off), "nonzero_share": nonzero, "slope_variance": variance}
        statistics |= {f"threshold_{name}": value for name, value in vars(self).items()}
        return Routing("continuous" if continuous else "intermittent", statistics)
