"""Routing: whether an appliance switches on and off, or runs all the time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cag_training.recording import Recording

Route = Literal["intermittent", "continuous"]


@dataclass(frozen=True)
class Routing:
    route: Route
    statistics: dict[str, float]  # What the route was decided on, thresholds included.


@dataclass(frozen=True)
class Levels:
    base_w: float  # The level that the appliance rests at.
    peak_w: float
    on_above_w: float


def fit_levels(recording: Recording) -> Levels:
    """The on-threshold clears the standby level by its noise, and by a margin on the appliance's scale."""
    watts = recording.watts
    base, top = float(np.quantile(watts, 0.05)), float(watts.max())
    peak = float(np.quantile(watts[watts >= min(base + (top - base) / 10, top)], 0.99))
    span = peak - base
    # Standby wanders by a few watts on any meter, but a 2 W charger has no few watts to spare.
    margin = max(min(5.0, 0.08 * span), 0.003 * span)
    resting = np.abs(np.diff(watts))[(watts[:-1] <= base + margin)]
    noise = float(np.median(resting)) if len(resting) else 0.0
    return Levels(base, peak, base + max(margin, min(7 * noise, span / 3)))


@dataclass(frozen=True)
class FittedRouter:
    """Routes on the appliance's own scale, so that no threshold is in watts."""

    steady_swing: float = 1.5  # A peak below this many times the base is no switching at all.
    wide_swing: float = 4.0  # Above this, the base is a standby level however little time is spent there.
    occupancy: float = 0.5  # Between the two: continuous if it is above its threshold for this share.

    def __call__(self, recording: Recording) -> Routing:
        levels = fit_levels(recording)
        occupancy = float((recording.watts > levels.on_above_w).mean())
        swing = levels.peak_w / levels.base_w if levels.base_w else np.inf
        continuous = swing < self.steady_swing or (swing < self.wide_swing and occupancy > self.occupancy)
        statistics = vars(levels) | {"occupancy": occupancy, "swing": min(swing, 1000.0)}
        statistics |= {f"threshold_{name}": value for name, value in vars(self).items()}
        return Routing("continuous" if continuous else "intermittent", statistics)
