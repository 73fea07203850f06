"""Grouping segments into clusters, each narrow enough for a small generator."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from cag_runtime.arrays import Floats, Ints
from cag_training.uses.segmenting import Segments, log_levels

BURST_STEPS = 8  # A segment up to this long is a burst, which a generator shapes step by step.
MOST_FITTED = 8000  # Centres are fitted on at most this many rows.


def k_means(features: Floats, count: int, seed: int, weights: Floats | None = None, tries: int = 1) -> Ints:
    """Labels from 0 with none unused: fewer than `count` where the rows are not that different."""
    if min(count, len(features)) <= 1:
        return np.zeros(len(features), np.int64)
    some = np.random.default_rng(seed).permutation(len(features))[:MOST_FITTED]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(min(count, len(some)), n_init=tries, random_state=seed)
        model.fit(features[some], sample_weight=None if weights is None else weights[some])
    return np.unique(model.predict(features), return_inverse=True)[1]


@dataclass(frozen=True)
class Clustering:
    labels: Ints  # Per segment.
    features: Floats  # (segments, features): the space that they were clustered in.


@dataclass(frozen=True)
class LevelClusterer:
    """k-means on level, shape, roughness and length, with as many clusters as the data supports."""

    most: int = 160  # For bursts, and again for longer segments.
    fewest_members: int = 3  # On average.

    def __call__(self, segments: Segments, seed: int) -> Clustering:
        features = _features(segments)
        labels, used = np.zeros(len(segments), np.int64), 0
        short = segments.lengths <= BURST_STEPS
        for group in (np.flatnonzero(short), np.flatnonzero(~short)) if self.most > 1 else ():
            if len(group):
                count = min(self.most, max(len(group) // self.fewest_members, min(len(group), 8)))
                labels[group] = used + k_means(features[group], count, seed, np.sqrt(segments.lengths[group]))
                used = labels.max() + 1
        return Clustering(labels, features)


def _features(segments: Segments) -> Floats:
    """Each column is scaled so that a difference of 1 is about as plain to see as in any other."""
    if not len(segments):
        return np.zeros((0, 8))
    levels, lengths = log_levels(segments.watts), segments.lengths
    mean = segments.means(levels)
    third = -(-lengths // 3)
    first = Segments(levels, segments.starts, third).means(levels) - mean
    last = Segments(levels, segments.starts + lengths - third, third).means(levels) - mean
    spread = np.sqrt((segments.means(levels**2) - mean**2).clip(0))
    roughness, wider = (np.log(replace(segments, watts=levels).mean_changes(lag) + 0.005) for lag in (1, 2))
    # A level matters down to the segment's own noise, and more finely where much time is spent.
    order = np.argsort(mean)
    rank = np.empty(len(mean))
    rank[order] = (lengths[order].cumsum() - lengths[order] / 2) / lengths.sum()
    rank = rank[order][mean[order].searchsorted(mean)]  # Equal levels get equal ranks.
    return np.column_stack(
        [
            mean / 0.15,
            rank * 12,
            first / 0.2,
            last / 0.2,
            np.log(spread + 0.01) * 1.2,
            roughness * 0.8,
            (roughness - wider) * 3 * lengths / (lengths + 32),  # Its colour, which few steps cannot show.
            np.log(lengths) * 0.8,
        ]
    )
