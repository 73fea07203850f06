"""k-means with as many groups as predict unseen days best, and none that rests on few witnesses."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from cag_runtime.arrays import Floats, Ints, totals
from cag_training.uses.witnesses import held_out, support

# More groups must add this much log likelihood per row, so that a long recording alone brings no more.
LEAST_GAIN = 0.1
COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
MOST_FITTED = 3000  # Centres are fitted on at most this many rows.
LEAST_SD = 0.3  # Features come in units of a difference that is plain to see. A finer one is not chased.
PATIENCE = 2  # Counts to try beyond the best so far.


def find_groups(
    features: Floats, witnesses: Ints, fewest: int, most: int, seed: int, weights: Floats | None = None
) -> Ints:
    """Labels from 0 with none unused. Each group has at least `fewest` witnesses, if all together do."""
    weights = np.ones(len(features)) if weights is None else weights
    some = np.random.default_rng(seed).permutation(len(features))[:MOST_FITTED]
    count = _likeliest_count(features[some], witnesses[some], weights[some], most, seed)
    centres = _centres(features[some], weights[some], count, seed, tries=3)
    distances = cdist(features, centres)
    while True:  # The members of the group with the fewest witnesses go to their next nearest.
        labels = distances.argmin(axis=1)
        seen = support(labels, witnesses, distances.shape[1])
        if len(seen) == 1 or seen.min() >= fewest:
            return np.asarray(labels)
        distances = np.delete(distances, seen.argmin(), axis=1)


def k_means(features: Floats, count: int, seed: int, tries: int = 1) -> Ints:
    """Labels from 0 with none unused: fewer than `count` where the rows are not that different."""
    centres = _centres(
        features[np.random.default_rng(seed).permutation(len(features))[:MOST_FITTED]],
        None,
        count,
        seed,
        tries,
    )
    return np.unique(cdist(features, centres).argmin(axis=1), return_inverse=True)[1]


def group_means(features: Floats, labels: Ints) -> Floats:
    """(groups, features)."""
    return np.asarray(
        np.column_stack([totals(labels, x) for x in features.T]) / np.bincount(labels).clip(1)[:, None]
    )


def _likeliest_count(features: Floats, witnesses: Ints, weights: Floats, most: int, seed: int) -> int:
    scores: list[float] = []
    for count in (count for count in COUNTS if count <= max(most, 1)):
        scores.append(0)
        for out in held_out(witnesses):
            centres = _centres(features[~out], weights[~out], count, seed)
            scores[-1] += float(weights[out] @ _log_density(features[~out], centres, features[out]))
        if len(scores) - np.argmax(scores) > PATIENCE:
            break
    good_enough = np.array(scores) >= max(scores) - LEAST_GAIN * weights.sum()
    return COUNTS[int(np.argmax(good_enough))]


def _centres(features: Floats, weights: Floats | None, count: int, seed: int, tries: int = 1) -> Floats:
    if min(count, len(features)) <= 1:
        return np.asarray(features.mean(axis=0, keepdims=True))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(min(count, len(features)), n_init=tries, random_state=seed)
        centres: Floats = model.fit(features, sample_weight=weights).cluster_centers_
    return centres


def _log_density(fitted: Floats, centres: Floats, asked: Floats) -> Floats:
    """Under a mixture with a Student's t around each centre, whose long tails forgive a stray row."""
    labels = cdist(fitted, centres).argmin(axis=1)
    squares, sizes = (fitted - centres[labels]) ** 2, np.bincount(labels, minlength=len(centres))
    own = np.column_stack([totals(labels, x, len(centres)) for x in squares.T])
    variances = (own + 3 * squares.mean(axis=0)) / (sizes[:, None] + 2) + LEAST_SD**2
    distances = ((asked[:, None] - centres) ** 2 / variances).sum(axis=2)
    freedom = 6
    logs = -(freedom + asked.shape[1]) / 2 * np.log1p(distances / freedom) - np.log(variances).sum(axis=1) / 2
    densities: Floats = logsumexp(logs + np.log((sizes + 0.01) / len(fitted)), axis=1)
    return densities
