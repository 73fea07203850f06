"""Grouping segments into clusters, each narrow enough for a small generator."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.uses.grouping import find_centres, group_means, supported_groups
from cag_training.uses.occasions import fewest_of
from cag_training.uses.segmenting import CutUses, SegmentedWatts, log_levels

BURST_STEPS = 8  # A segment up to this long is a burst, which a generator shapes step by step.


@dataclass(frozen=True)
class Clustering:
    labels: Ints  # Per segment.
    features: Floats  # (segments, features): the space that they were clustered in.
    # The segments that the clusters are made of. Any other is too rare, and only borrows the nearest's label.
    members: Bools


@dataclass(frozen=True)
class LevelClusterer:
    """k-means on level, shape, roughness and length, with as many clusters as the data supports."""

    most: int = 24  # For bursts, and again for longer segments.

    def __call__(self, cut: CutUses, seed: int) -> Clustering:
        features, lengths, members = _features(cut.segments), cut.segments.lengths, ~cut.rare
        labels, fewest = np.zeros(len(lengths), np.int64), fewest_of(cut.occasions)
        if not members.any() or self.most == 1:
            return Clustering(labels, features, members)
        # Bursts get centres of their own, or the long segments would take them all.
        centres = [
            find_centres(features[x], min(self.most, x.sum() // fewest + 1), seed, np.sqrt(lengths[x]))
            for x in (members & (lengths <= BURST_STEPS), members & (lengths > BURST_STEPS))
            if x.any()
        ]
        occasions = cut.occasions[cut.owners]
        labels[members] = supported_groups(features[members], np.vstack(centres), occasions[members], fewest)
        labels[~members] = cdist(features[~members], group_means(features[members], labels[members])).argmin(
            1
        )
        return Clustering(labels, features, members)


def _features(segments: SegmentedWatts) -> Floats:
    """Each column is scaled so that a difference of 1 is about as plain to see as in any other."""
    if not len(segments):
        return np.zeros((0, 9))
    levels, lengths = log_levels(segments.watts), segments.lengths
    mean = segments.means(levels)
    third = -(-lengths // 3)
    first = SegmentedWatts(levels, segments.starts, third).means(levels) - mean
    last = SegmentedWatts(levels, segments.starts + lengths - third, third).means(levels) - mean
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
            (lengths <= BURST_STEPS) * 6,  # Bursts share a cluster with longer ones only for want of another.
        ]
    )
