"""Section 3.4's hybrid variant: a continuous appliance is a square wave, or spikes on a baseline."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_training.paper.branches import Branch, Cut, block_means
from cag_training.recording import Recording
from cag_training.uses.grouping import k_means
from cag_training.windows import PAPER_STEPS, stretch_quantile


def two_levels(recording: Recording, downsample: int) -> tuple[float, float]:
    """m1 and m2 of Eq. 10, the lower first: the centres of 2-means on the downsampled watts."""
    factor = min(downsample, stretch_quantile(recording))
    means = np.concatenate([block_means(stretch.watts, factor) for stretch in recording.stretches])
    labels = k_means(means[:, None], 2, seed=0)
    centres = np.bincount(labels, means) / np.bincount(labels)
    return float(centres.min()), float(centres.max())


def cycle_length(recording: Recording, threshold_w: float) -> int | None:
    """The median steps from one rise through the threshold to the next. None if no stretch has two."""
    rises = [np.flatnonzero(np.diff(np.int8(s.watts > threshold_w)) > 0) for s in recording.stretches]
    cycles = np.concatenate([np.diff(steps) for steps in rises])
    return round(np.median(cycles)) if len(cycles) else None


def spike_starts(watts: Floats, threshold_w: float, length: int) -> Ints:
    """Where, in one stretch, the windows around its peaks start. Of two near peaks, the higher counts."""
    from scipy.signal import find_peaks  # Late, as it is slow to import and only this recipe needs it.

    # The padding lets a peak lie at either end.
    peaks = find_peaks(np.pad(watts, 1), height=threshold_w, distance=length)[0] - 1
    starts: Ints = np.clip(peaks - length // 2, 0, len(watts) - length)
    return starts[starts >= 0]


@dataclass(frozen=True)
class HybridBranch:
    length: int = 2000  # Steps in a window, at most.
    downsample: int = 10  # Before the test, so that a spike of a step or two is no level.
    separation: float = 1.9  # gamma. Two clean levels lie 2 or more deviations apart; halves of noise, 1.6.
    cycles: int = 2  # Per window, which then holds a whole one wherever it starts.
    quantile: float = 0.9  # q
    spike_length: int = 32  # S

    def __call__(self, recording: Recording) -> Cut:
        watts, (low, high) = recording.watts, two_levels(recording, self.downsample)
        square = high - low > self.separation * watts.std(dtype=float)  # Eq. 10
        if not square and np.ptp(watts) and (spikes := self._spikes(recording)):
            return spikes
        cycle = cycle_length(recording, (low + high) / 2)
        length = self.cycles * cycle if cycle else PAPER_STEPS
        return Branch("TransposedGenerator", min(length, self.length))(recording)

    def _spikes(self, recording: Recording) -> Cut | None:
        """Windows around the peaks, at their mean spacing. None if there is no peak."""
        branch, watts = Branch("DenseGenerator", min(self.spike_length, self.length)), recording.watts
        length, starts, offset = min(branch.length, stretch_quantile(recording)), [], 0
        threshold_w = float(np.quantile(watts[watts > 0], self.quantile))  # Eq. 11
        for stretch in recording.stretches:
            starts += (offset + spike_starts(stretch.watts, threshold_w, length)).tolist()
            offset += len(stretch.watts)
        if not starts:
            return None
        places = np.array(starts)[:, None] + np.arange(length)
        between = np.delete(watts, places)
        baseline_w = float(between.sum(dtype=float)) / max(len(between), 1)  # The mean keeps the energy.
        return Cut(watts[places], branch, max(round(len(watts) / len(starts)), length), baseline_w)
