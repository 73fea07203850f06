"""k-means with as many groups as the data supports, and none that rests on few occasions."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Floats, Ints, totals
from cag_training.uses.occasions import support

MOST_FITTED = 3000  # Centres are fitted on at most this many rows.
RESTARTS = 4


def find_groups(features: Floats, occasions: Ints, fewest: int, most: int, seed: int) -> Ints:
    """Labels from 0 with none unused. Each group has at least `fewest` occasions, if all together do."""
    count = min(most, max(len(features) // fewest, 2))
    return supported_groups(features, find_centres(features, count, seed), occasions, fewest)


def supported_groups(features: Floats, centres: Floats, occasions: Ints, fewest: int) -> Ints:
    """The nearest centre to each row, among those that have `fewest` occasions."""
    distances = cdist(features, centres)
    while True:  # The members of the group with the fewest occasions go to their next nearest.
        labels = distances.argmin(axis=1)
        seen = support(labels, occasions, distances.shape[1])
        if len(seen) == 1 or seen.min() >= fewest:
            return np.asarray(labels)
        distances = np.delete(distances, seen.argmin(), axis=1)


def k_means(features: Floats, count: int, seed: int) -> Ints:
    """Labels from 0 with none unused: fewer than `count` where the rows are not that different."""
    nearest = cdist(features, find_centres(features, count, seed)).argmin(axis=1)
    return np.unique(nearest, return_inverse=True)[1]


def group_means(features: Floats, labels: Ints) -> Floats:
    """(groups, features)."""
    sums = np.column_stack([totals(labels, column) for column in features.T])
    return np.asarray(sums / np.bincount(labels).clip(1)[:, None])


def find_centres(features: Floats, count: int, seed: int, weights: Floats | None = None) -> Floats:
    """By SciPy, since `inspect` would take a second longer to import scikit-learn."""
    rng = np.random.default_rng(seed)
    repeats = 1 if weights is None else np.ceil(weights).astype(np.int64)
    rows = rng.permutation(features.repeat(repeats, axis=0))[:MOST_FITTED].astype(float)
    count = int(np.clip(count, 1, len(np.unique(rows.round(6), axis=0))))
    with warnings.catch_warnings(action="ignore"):  # Of a centre that ends up with no rows.
        tries = [kmeans2(rows, count, minit="++", seed=rng)[0] for _ in range(RESTARTS)]
    return np.asarray(min(tries, key=lambda centres: (vq(rows, centres)[1] ** 2).sum()))
