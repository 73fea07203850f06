"""Sections 3.3 and 5.4: k-means on the shape features, with K chosen by silhouette."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Floats, Ints
from cag_training.paper.features import shape_features
from cag_training.uses.grouping import MOST_FITTED, k_means


def silhouette(features: Floats, labels: Ints) -> float | None:
    """Eq. 5. None where it is undefined: for one cluster, or one per window."""
    some = np.random.default_rng(0).permutation(len(labels))[:MOST_FITTED]  # It compares every pair.
    if not 1 < len(np.unique(labels[some])) < len(some):
        return None
    # By hand, since importing scikit-learn would take most of the time of `inspect`.
    features, members = features[some], labels[some, None] == np.unique(labels[some])  # (windows, clusters)
    others = members.sum(axis=0) - members
    distances = cdist(features, features) @ members / others.clip(1)
    own, nearest = distances[members], np.where(members, np.inf, distances).min(axis=1)
    return float(np.mean((others[members] > 0) * (nearest - own) / np.maximum(own, nearest).clip(1e-12)))


@dataclass(frozen=True)
class Sweep:
    """Table 4's comparison for one appliance."""

    silhouettes: dict[int, float | None]  # By K. None where the windows do not make K clusters.
    zero_split: float | None  # The silhouette of all-zero windows against the others.
    labels: Ints  # Of the windows, by k-means at the best K.


@dataclass(frozen=True)
class ShapeClusterer:
    # The values of K to try. With none, there is one cluster.
    counts: tuple[int, ...] = (2, 3, 4, 5, 6, 8, 10)

    def sweep(self, windows: Floats, seed: int) -> Sweep:
        """Eq. 4 for every K, on (n, L) watts. Of equal silhouettes, the first wins."""
        features = shape_features(windows)
        spread = features.std(axis=0)
        features = (features - features.mean(axis=0)) / np.where(spread > 1e-9, spread, 1)
        found = {count: k_means(features, count, seed) for count in self.counts}
        scores = {k: silhouette(features, x) if x.max() + 1 == k else None for k, x in found.items()}
        defined = {count: score for count, score in scores.items() if score is not None}
        best = found[max(defined, key=defined.__getitem__)] if defined else np.zeros(len(windows), np.int64)
        return Sweep(scores, silhouette(features, windows.any(axis=1).astype(int)), best)
