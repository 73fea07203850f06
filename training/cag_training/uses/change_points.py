"""Finding the steps at which a signal changes its level or its roughness."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.recording import runs

SPIKE_STEPS = 3  # A spike or a dip lasts no longer than this.
TEXTURE_SPIKES, TEXTURE_GAP = 5, 40  # So many spikes, each within so many steps of the last, are a texture,
IRREGULAR_GAP_S = 120  # if they keep a rhythm or are also this close.


def change_points(levels: Floats, least_variances: Floats, use_starts: Ints, penalty: float) -> Ints:
    """The first step of each segment, by bottom-up merging. No segment spans the start of a use.

    Each step begins as a segment, and neighbours merge while one Gaussian fits both with a loss of less
    than `penalty` in log-likelihood. `least_variances` is the noise, per step, that makes no change.
    """
    centred = levels - levels[:1]
    running_sums = np.pad(np.cumsum([centred, centred**2, least_variances], axis=1), ((0, 0), (1, 0)))

    def cost(starts: Ints, stops: Ints) -> Floats:
        """Minus the log-likelihood of each range under its own Gaussian, but for a constant per step."""
        mean, square, least = (running_sums[:, stops] - running_sums[:, starts]) / (stops - starts)
        return np.asarray((stops - starts) / 2 * np.log((square - mean**2).clip(0) + least))

    starts = np.arange(len(levels))
    surcharges = np.random.default_rng(0).random(len(levels)) * 1e-3  # Ties would hold up the merging.
    surcharges[use_starts] = np.inf
    # The limit rises in quarters, so that the clearest merges are made first.
    for limit in np.linspace(0, penalty, 5)[1:]:
        while len(starts) > 1:
            stops = np.append(starts[1:], len(levels))
            apart = cost(starts, stops)
            losses = cost(starts[:-1], stops[1:]) - apart[:-1] - apart[1:] + surcharges[starts[1:]]
            if not (merging := (losses < limit) & _least_among_neighbours(losses)).any():
                break
            starts = starts[np.append(True, ~merging)]
    return starts


def _least_among_neighbours(values: Floats) -> Bools:
    padded = np.r_[np.inf, values, np.inf]
    return np.asarray((values < padded[:-2]) & (values <= padded[2:]))


def texture_variances(
    levels: Floats, least_spike: float, period_s: float, use_starts: Ints, on: Bools
) -> Floats:
    """Per step: the variance of the spikes around it where they are dense, as a drum's are; 0 elsewhere.

    Counted as noise, such spikes stay within one segment, and its generator makes them. They count at half
    their size, or they would also hide the changes of level among them.
    """
    spikes = levels - median_filter(levels, 2 * SPIKE_STEPS + 1, mode="nearest")
    # Pulses with standby between them are switching, which programs keep exact.
    running = median_filter(on, 4 * SPIKE_STEPS + 1, mode="nearest")
    starts, stops = runs((np.abs(spikes) > least_spike) & running)
    use = use_starts.searchsorted(starts, side="right")
    gaps = starts[1:] - stops[:-1]
    regular = (gaps == np.roll(gaps, 1)) | (gaps == np.roll(gaps, -1))
    close = (gaps <= TEXTURE_GAP) & (regular | (gaps * period_s <= IRREGULAR_GAP_S)) & (use[1:] == use[:-1])
    variances = np.zeros(len(levels))
    for first, last in zip(*runs(close), strict=True):
        if last - first + 1 >= TEXTURE_SPIKES:
            zone = slice(starts[first], stops[last])
            variances[zone] = uniform_filter1d((spikes[zone] / 2) ** 2, 2 * TEXTURE_GAP + 1).clip(0)
    return variances
