"""Distributions as a few quantiles, called knots, that stand for many recorded values."""

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.schema import LONGEST_STEPS, QUANTILE_COUNTS
from cag_training.uses.occasions import second_highest

LONE_EXCESS = 2.0  # A value counts for at most this many times what a second occasion reaches.
GRID = 100  # Other values are fitted as whole numbers from this to twice this.
END_REACH = 2.0  # In mean distances between neighbouring values.
SURPRISE = 0.03  # In scoring a distribution, this share of its mass is spread far beyond its knots.


def fit_quantiles(
    values: Floats | Ints, occasions: Ints, mean: float | None = None, most_knots: int = max(QUANTILE_COUNTS)
) -> Floats:
    """The knots of whole numbers, too few to list them.

    They keep the mean, or have the one given, and keep exact a value that many share, as a timer's is.
    """
    values = np.minimum(values, LONE_EXCESS * second_highest(values, occasions) + 1).astype(float)
    mean = float(values.mean()) if mean is None else mean
    if not np.ptp(values):
        return np.array([mean]).round(3)
    allowed = min(max(min(len(values) / 2, len(np.unique(occasions))) + 1, 3), most_knots)
    knots = _quantiles(np.sort(values), max(size for size in QUANTILE_COUNTS if size <= allowed))
    return _with_mean(knots, mean, float(values.max())).clip(max=LONGEST_STEPS).round(3)


def fit_real_quantiles(values: Floats, occasions: Ints, weights: Floats | Ints | None = None) -> Floats:
    """The same for values that are no whole numbers, within what two occasions reach.

    `weights` bear on the mean.
    """
    low, high = -second_highest(-values, occasions), second_highest(values, occasions)
    if high <= low:
        return np.array([np.average(values, weights=weights)])
    grid = (values.clip(low, high) - low) / (high - low) * GRID + GRID
    knots = fit_quantiles(np.rint(grid), occasions, float(np.average(grid, weights=weights)))
    scaled: Floats = (knots - GRID) / GRID * (high - low) + low
    return scaled.clip(values.min(), values.max())


def log_likelihood(knots: Floats, values: Floats | Ints) -> float:
    """Of whole numbers, if they were drawn from `knots` and rounded."""
    chances, rising = np.linspace(0, 1, len(knots)), knots + np.arange(len(knots)) * 1e-9
    within = np.interp(values + 0.5, rising, chances, 0, 1) - np.interp(values - 0.5, rising, chances, 0, 1)
    # The rest is a Cauchy distribution of the logarithm, around the median.
    distance = np.log((values + 1) / (knots[len(knots) // 2] + 1))
    beyond = 1 / (np.pi * (1 + distance**2) * (values + 1))
    return float(np.log((1 - SURPRISE) * within + SURPRISE * beyond).sum())


def _quantiles(ordered: Floats, size: int) -> Floats:
    """Of whole numbers. Equal ones are spread over the range that rounds to them.

    The ends reach a little beyond the second value from each side, so that neither is a recorded extreme.
    """
    count = len(ordered)
    first, end = ordered.searchsorted(ordered), ordered.searchsorted(ordered, side="right")
    spread = ordered + ((np.arange(count) - first + 0.5) / (end - first) - 0.5) * 0.9
    knots = np.interp(np.linspace(0, count, size), np.arange(count) + 0.5, spread)
    inner = spread[min(1, count - 1)], spread[max(count - 2, 0)]
    reach = END_REACH * abs(inner[1] - inner[0]) / count
    knots[[0, -1]] = max(inner[0] - reach, ordered[0] - 0.45), min(inner[1] + reach, ordered[-1] + 0.45)
    return np.sort(knots).clip(0)


def _with_mean(knots: Floats, mean: float, most: float) -> Floats:
    """Move the top knot towards this mean, up to `most`, and scale the knots for the rest.

    Those that equal a neighbour are a timer's, and are scaled only if the mean is out of reach without them.
    """
    weights = np.r_[0.5, np.ones(len(knots) - 2), 0.5] / (len(knots) - 1)
    knots[-1] = np.clip(
        knots[-1] + (mean - weights @ knots) / weights[-1], knots[-2:].mean(), max(most, knots[-1])
    )
    repeats = np.diff(knots) < 0.5
    loose = ~(np.r_[False, repeats] | np.r_[repeats, False])
    if loose_mean := weights @ (knots * loose):
        factor = np.clip(1 + (mean - weights @ knots) / loose_mean, 0.6, 1.6)
        knots = np.sort(np.where(loose, knots * factor, knots))
    miss = mean / max(weights @ knots, 1e-9)
    return knots * miss if abs(miss - 1) > 0.01 else knots


def significant(values: Floats, digits: int = 3) -> Floats:
    """Rounded, so that a manifest is short."""
    return np.array([float(f"{value:.{digits}g}") for value in values.ravel()]).reshape(values.shape)
