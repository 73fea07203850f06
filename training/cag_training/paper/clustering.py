"""Sections 3.3 and 5.4: k-means on features of a window's shape, with K chosen by silhouette."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Floats, Ints
from cag_training.uses.grouping import MOST_FITTED, k_means

SHAPE_SAMPLES = 20


def normalised(windows: Floats) -> Floats:
    """Eq. 3, for (n, L) windows. A constant window has no shape, and becomes zeros."""
    mean, sd = windows.mean(axis=1, keepdims=True), windows.std(axis=1, keepdims=True)
    rounding = np.finfo(np.float32).resolution * np.abs(mean)
    return np.asarray((windows - mean) / np.where(sd > rounding, sd, np.inf))


def shape_features(windows: Floats) -> Floats:
    """(n, L) watts to (n, 30) features, not yet standardised.

    The mean and the standard deviation are those that Eq. 3 takes out; the rest describe what it leaves.
    """
    windows = np.asarray(windows, np.float64)
    shapes, length = normalised(windows), windows.shape[1]
    varies = shapes.any(axis=1)
    squares, steps = shapes**2, np.diff(shapes, axis=1)
    time = np.arange(length) - (length - 1) / 2
    return np.column_stack(
        [
            windows.mean(axis=1),
            windows.std(axis=1) * varies,
            (squares * shapes).mean(axis=1),  # Skewness,
            (squares**2).mean(axis=1) - 3 * varies,  # kurtosis
            shapes @ time / (time @ time or 1),  # and trend.
            np.abs(np.fft.rfft(shapes)).round(9).argmax(axis=1) / length,  # Cycles per step.
            ((steps[:, :-1] > 0) & (steps[:, 1:] < 0)).sum(axis=1),  # Peaks,
            ((steps[:, :-1] < 0) & (steps[:, 1:] > 0)).sum(axis=1),  # valleys
            steps.var(axis=1) if length > 1 else np.zeros(len(windows)),  # and roughness.
            length * varies,  # The energy of a normalised window, free of rounding.
            shapes[:, np.linspace(0, length - 1, SHAPE_SAMPLES).round().astype(int)],
        ]
    )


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
