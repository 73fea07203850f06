"""Routing: whether an appliance switches on and off, or runs all the time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cag_runtime.names import UNMETERED
from cag_runtime.times import DAY_S
from cag_training.diary import has_clock
from cag_training.recording import Recording
from cag_training.uses.occasions import FEWEST_OCCASIONS
from cag_training.uses.rhythm import STEPWISE_S, on_a_timer

Route = Literal["intermittent", "continuous"]

HIGHEST_REST = 0.3  # Of the way from the base to the peak. A flat level above this is the appliance at work.
SHARE_OF_DAYS_AT_REST = 0.1


@dataclass(frozen=True)
class Routing:
    route: Route
    statistics: dict[str, float]  # What the route was decided on, thresholds included.


@dataclass(frozen=True)
class Levels:
    base_w: float  # The lowest level that the appliance rests at,
    rest_w: float  # and the highest.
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
    margin = max(margin, min(7 * noise, span / 3))
    rest = _highest_rest(recording, base, margin, base + HIGHEST_REST * span)
    return Levels(base, rest, peak, rest + margin)


def _highest_rest(recording: Recording, base_w: float, margin_w: float, below_w: float) -> float:
    """A standby that is sometimes switched off at the wall: the flat floor of a good share of the days."""
    day = round(DAY_S / recording.period_s)
    watts = recording.watts
    if day < 24 or len(watts) < day:
        return base_w
    floors, middles = np.quantile(watts[: len(watts) // day * day].reshape(-1, day), [0.1, 0.5], axis=1)
    resting = (middles - floors < margin_w) & (middles > base_w + margin_w / 2) & (middles < below_w)
    if resting.sum() <= max(FEWEST_OCCASIONS, SHARE_OF_DAYS_AT_REST * len(resting)):
        return base_w
    return float(np.quantile(middles[resting], 0.8))


@dataclass(frozen=True)
class FittedRouter:
    """Routes on the appliance's own scale."""

    steady_swing: float = 1.5  # A peak below this many times the base is no switching at all.
    wide_swing: float = 4.0  # Above this, the base is a standby level however little time is spent there.
    occupancy: float = 0.5  # Between the two: continuous if it is above its threshold for this share.
    # So is a load, such as a whole house, whose base is too high for a standby, and which is seldom that low.
    least_load_w: float = 25.0
    at_base: float = 0.25

    def __call__(self, recording: Recording) -> Routing:
        levels = fit_levels(recording)
        occupancy = float((recording.watts > levels.on_above_w).mean())
        swing = levels.peak_w / levels.base_w if levels.base_w else np.inf
        continuous = swing < self.steady_swing or (swing < self.wide_swing and occupancy > self.occupancy)
        at_base = float((recording.watts <= levels.base_w * 1.1).mean())
        coarse = recording.period_s >= STEPWISE_S
        continuous |= levels.base_w >= self.least_load_w and (at_base < self.at_base or coarse)
        if continuous and not coarse and has_clock(recording):  # A timer's switching counts, however slight.
            continuous = not on_a_timer(recording, (levels.base_w + levels.peak_w) / 2)
        continuous |= recording.name == UNMETERED  # Many appliances together have no uses.
        statistics = vars(levels) | {"occupancy": occupancy, "swing": min(swing, 1000.0), "at_base": at_base}
        statistics |= {f"threshold_{name}": value for name, value in vars(self).items()}
        return Routing("continuous" if continuous else "intermittent", statistics)
