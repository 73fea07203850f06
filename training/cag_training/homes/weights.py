"""Random weights for the homes of a population, so that two fits cannot be subtracted to find one home.

If every home counted once, a mean with a home less the mean without it would be that home's own figure.
With new weights in each fit, the difference is mostly chance. This is no formal guarantee.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from cag_runtime.arrays import Floats

# Up to so many, the weights have a standard deviation of 0.5. More homes need less to hide in.
FEW_HOMES = 36
MOST_SCATTER = 0.06  # The standard deviation that the weights may give an appliance's mean power.
REBALANCED = 0.4  # Of the weights' lean towards large or small homes. More would show a home's size.


def home_weights(readings: Iterable[Floats], seed: int) -> Floats:
    """A weight from 0 to 2 for each home's watts, and 1 on average. Their sum is not the number of homes.

    They are drawn from a hash of the seed and all the readings, to the nearest watt. So the same data gives
    the same weights in any order, any other data gives new ones, and nobody without the data can know them.
    Neither they nor the hash may be stored in a model.
    """
    digests = [hashlib.sha256(np.rint(watts).astype("<i8").tobytes()).digest() for watts in readings]
    secret = hashlib.sha256(repr((seed, sorted(digests))).encode()).digest()
    shape = max(len(digests), FEW_HOMES) ** 0.5 / 4
    return np.array([2 * np.random.default_rng([*secret, *own]).beta(shape, shape) for own in digests])


def balanced(weights: Floats, mean_w: Floats) -> Floats:
    """Tilted between small and large homes, to move the mean power less. Routines stay as well hidden."""
    sizes = np.log(mean_w)
    sizes = (sizes - sizes.mean()) / (sizes.std() + 1e-9)
    return np.asarray(weights * np.exp(-REBALANCED * np.average(sizes, weights=weights) * sizes))


def narrowed(weights: Floats, mean_w: Floats) -> Floats:
    """Drawn towards their mean where a few unlike homes would let chance move the mean power too far."""
    scatter = mean_w.std() / mean_w.mean() / np.sqrt(len(mean_w)) / 2  # Under weights that vary by a half.
    return np.asarray(weights.mean() + (weights - weights.mean()) * MOST_SCATTER / max(scatter, MOST_SCATTER))


def rough(figure: float) -> float:
    """To two significant digits, for a weighted count or mean that a model states about its data."""
    return float(f"{figure:.2g}")
