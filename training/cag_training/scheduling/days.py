"""Sorting the recorded days into kinds: empty, and from quiet to busy; weekends apart if they differ."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.homes.diary import LEAST_COVERAGE, Diary
from cag_training.scheduling.shrinkage import shrunk_ratio
from cag_training.uses.clustering import k_means

MOST_LEVELS = 4
DAYS_PER_LEVEL = 3
SHUFFLES = 400
SIGNIFICANCE = 0.05
SATURDAY = 5


@dataclass(frozen=True)
class SortedDays:
    kinds: Ints  # Per day of the diary; -1 for one of which too little was recorded.
    by_weekday: Floats  # (7, kinds)
    energy: Floats  # Per kind: its mean day's.
    variation: float  # The standard deviation of the days' energy, over its mean.
    weekend: Bools  # Per kind: whether it is one of the weekend's own.
    mix: Floats  # Per kind: its share under the recording's own mix of weekdays.
    seen: Floats  # Per weekday: the days recorded.


def sort_days(diary: Diary, energy: Floats, exposure: Floats, seed: int) -> SortedDays:
    """Per day of the diary: the energy of the uses that start on it, and the share of it that was seen."""
    good = exposure >= LEAST_COVERAGE * exposure.max()
    energy, weekdays, weights = energy[good] / exposure[good], diary.weekdays[good], exposure[good]
    apart = _weekends_differ(diary.mean_w[good], weekdays >= SATURDAY)
    weekend_days = (np.arange(7) >= SATURDAY) & apart
    labels = np.zeros(len(energy), np.int64)
    for group in np.unique(weekend_days):
        active = (weekend_days[weekdays] == group) & (energy > 0)
        count = min(MOST_LEVELS, active.sum() // DAYS_PER_LEVEL)
        labels[active] = 1 + k_means(energy[active, None], count, seed, tries=5)
        labels[weekend_days[weekdays] == group] += group * (MOST_LEVELS + 1)
    names, labels = np.unique(labels, return_inverse=True)
    mean_energy = np.bincount(labels, energy) / np.bincount(labels)
    order = np.argsort(mean_energy, kind="stable")
    labels, weekend = np.argsort(order)[labels], names[order] > MOST_LEVELS

    observed = np.zeros((7, len(order)))
    np.add.at(observed, (weekdays, labels), weights)
    days_seen, totals = observed.sum(axis=1, keepdims=True), observed.sum(axis=0)
    chances = totals * (weekend_days[:, None] == weekend)
    chances /= chances.sum(axis=1, keepdims=True)
    # First whether a weekday is empty, and then how busy it is. Each rule is believed on its own evidence.
    for alike in (np.equal.outer(*[mean_energy[order] == 0] * 2), np.eye(len(order))):
        for rows in (weekend_days == group for group in np.unique(weekend_days)):
            expected = chances[rows] * days_seen[rows]
            chances[rows] *= shrunk_ratio(observed[rows] @ alike, expected @ alike, weakest=0.002)
            chances[rows] /= chances[rows].sum(axis=1, keepdims=True)
    for _ in range(50):  # Keep each kind as common as it was.
        chances *= totals / (chances * days_seen).sum(axis=0)
        chances /= chances.sum(axis=1, keepdims=True)
    kinds = np.full(len(good), -1)
    kinds[good] = labels
    variation = float(energy.std() / max(energy.mean(), 1e-9))
    return SortedDays(
        kinds, chances, mean_energy[order], variation, weekend, totals / totals.sum(), days_seen[:, 0]
    )


def _weekends_differ(hourly_w: Floats, weekend: Bools) -> bool:
    """A permutation test on the mean day, in three-hour parts."""
    if min(weekend.sum(), (~weekend).sum()) < 2:
        return False
    parts = hourly_w.reshape(len(hourly_w), 8, -1).mean(axis=2)
    contrast = np.where(weekend, 1 / weekend.sum(), -1 / (~weekend).sum())
    shuffled = np.random.default_rng(0).permuted(np.tile(contrast, (SHUFFLES, 1)), axis=1)
    distance = np.abs(np.vstack([contrast, shuffled]) @ parts).sum(axis=1)
    return bool((distance[1:] >= distance[0] - 1e-9).mean() < SIGNIFICANCE)
