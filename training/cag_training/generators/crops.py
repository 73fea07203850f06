"""Training examples: crops of real segments, standardised within their clusters."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import median_filter
from scipy.special import ndtri
from torch import Tensor

from cag_runtime.arrays import Floats, Ints, unroll
from cag_training.uses.segmenting import SegmentedWatts

CROP_STEPS = 128
LEAST_RHYTHM = 0.15  # The autocorrelation, beyond chance, of a cluster that gets pulses.


class CropBatch(NamedTuple):
    values: Tensor  # (rows, steps)
    counts: Tensor  # How many of each row's steps lie in its segment.
    cluster: Tensor
    length: Tensor
    level: Tensor
    blocks: Tensor  # (rows, blocks): which of its segment's blocks each crop covers.


class Crops:
    """The segments of one generator's clusters, end to end, which `labels` number from 0."""

    def __init__(self, segments: SegmentedWatts, labels: Ints, width: int) -> None:
        self.labels, self.lengths, self.width = labels, segments.lengths, width
        self.clusters = int(labels.max()) + 1
        self.watts, self.starts = segments.watts, segments.starts
        self.sample_labels = labels.repeat(segments.lengths)
        centred = self.watts - self._per_cluster(self.watts, self.sample_labels)[self.sample_labels]
        self.spreads_w = sd = np.sqrt(self._per_cluster(centred**2, self.sample_labels)) + 1e-9
        # The inverse hyperbolic sine keeps a rare spike from ruling the loss.
        self.values = (2 * np.arcsinh(centred / sd[self.sample_labels] / 2)).astype(np.float32)
        means = np.add.reduceat(self.values, self.starts) / self.lengths
        members = np.bincount(labels)
        order = np.lexsort((means, labels))
        self.levels = np.empty(len(labels))
        self.levels[order] = ndtri((unroll(members)[1] + 0.5) / members[labels[order]])
        self.level_slopes = self._per_cluster(means * self.levels, labels)
        self.log_lengths = self._per_cluster(np.log(self.lengths), labels)
        # Long segments and common clusters are seen more often, but not in proportion.
        weights = np.sqrt(np.maximum(self.lengths / CROP_STEPS, 0.25))
        weights /= np.sqrt(np.bincount(labels, weights))[labels]
        self._chances = weights.cumsum() / weights.sum()

    def _per_cluster(self, values: Floats, labels: Ints) -> Floats:
        return np.bincount(labels, values) / np.bincount(labels)

    def tones(self, count: int) -> Floats:
        """The radians per step at which segments' spectra stand out most from their own smooth course."""
        crops = self.batch(512, np.random.default_rng(0), "cpu")
        inside = np.arange(crops.values.shape[1]) < crops.counts.numpy()[:, None]
        steps = np.diff(crops.values.numpy(), prepend=crops.values.numpy()[:, :1]) * inside
        watts = self.spreads_w[crops.cluster.numpy(), None]
        power = np.abs(np.fft.rfft(steps, 256)) ** 2
        excess = (power - 3 * median_filter(power, (1, 41), mode="mirror")).clip(0)
        strength = (watts * excess / (power.sum(axis=1, keepdims=True) + 1e-9)).sum(axis=0)
        found = []
        for _ in range(count):
            found.append(peak := int(strength.argmax()))
            strength[max(peak - 5, 0) : peak + 6] = -1
        return np.array([peak * 2 * np.pi / 256 for peak in found])

    def pulses(self, cluster: int) -> tuple[int, float]:
        """The period at which a cluster's segments repeat best, and the height of pulses that would do so.

        The height is negative for dips, and 0 if there is no clear rhythm.
        """
        inside = self.sample_labels == cluster
        inside[self.starts] = False
        changes = np.diff(self.values, prepend=0)[inside]
        if len(changes) <= CROP_STEPS or not changes.any():
            return 1, 0.0
        covariances = np.array([changes[lag:] @ changes[: len(changes) - lag] for lag in range(CROP_STEPS)])
        period = 2 + int(covariances[2:].argmax())
        chance = 4 / np.sqrt(len(changes))
        if covariances[period] / covariances[0] < LEAST_RHYTHM + chance:
            return 1, 0.0
        # A pulse rises and then falls, and a dip does the reverse. Each makes two changes of its height.
        sign = -np.sign(np.sum(np.diff(changes) ** 3))
        return period, float(sign * np.sqrt(covariances[period] / len(changes) * period / 2))

    def batch(self, rows: int, rng: np.random.Generator, device: str) -> CropBatch:
        chosen = self._chances[:-1].searchsorted(rng.random(rows))
        lengths = self.lengths[chosen]
        span = 1 if self.lengths.max() <= self.width else max(CROP_STEPS // self.width, 1)  # In blocks.
        last = np.maximum(-(-lengths // self.width) - span, 0)
        first = rng.integers(last + 1) * (rng.random(rows) > 0.1)  # Starts get more than their share.
        counts = np.minimum(lengths - first * self.width, span * self.width)
        where = (self.starts[chosen] + first * self.width)[:, None] + np.arange(span * self.width)
        columns = (
            self.values.take(where, mode="clip"),
            counts,
            self.labels[chosen],
            lengths.astype(np.float32),
            self.levels[chosen].astype(np.float32),
            (first[:, None] + np.arange(span)).astype(np.float32),
        )
        return CropBatch._make(torch.from_numpy(column).to(device) for column in columns)
