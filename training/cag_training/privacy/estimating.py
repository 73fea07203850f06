"""What the noisy sums say about the homes, and how surely. Where they say little, `london` fills in."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtri

from cag_runtime.arrays import Floats
from cag_training.privacy.basis import SIZE_BINS_W, STEPS, size_bins, size_classes
from cag_training.privacy.release import SIZE_BUDGET, WEIGHT_TERM, Sums

PERCENTILES = (np.arange(1000) + 0.5) / 1000
# How far the logarithms of the sizes may differ from London's: in their level, their spread, and four bends.
SIZE_PRIOR_SDS = np.array([3, 0.3, 0.08, 0.08, 0.05, 0.05])
BROAD_TERMS = 4  # So many of the first curves and waves hold most of what sets one town apart from another.


class Sizes(NamedTuple):
    homes: float
    mean_w: Floats  # Of the homes at PERCENTILES.
    energy_sd: float  # The relative error of their mean.


def estimate_sizes(released: Sums, noise_sd: float, london_w: Floats) -> Sizes:
    """The likeliest sizes, given the histogram. `london_w` are London's, at PERCENTILES."""
    bends = [np.cos(np.pi * order * PERCENTILES) for order in range(2, len(SIZE_PRIOR_SDS))]
    changes = np.column_stack([np.ones(len(PERCENTILES)), ndtri(PERCENTILES), *bends])
    histogram, noise_sd = released.sizes / SIZE_BUDGET**0.5, noise_sd / SIZE_BUDGET**0.5

    def sizes_w(amounts: Floats) -> Floats:
        return np.asarray(london_w * np.exp(changes @ amounts))

    def misfits(unknowns: Floats) -> Floats:
        homes, amounts = unknowns[0], unknowns[1:]
        expected = homes * size_bins(sizes_w(amounts)).mean(axis=0)
        return np.append((expected - histogram) / noise_sd, amounts / SIZE_PRIOR_SDS)

    start = np.zeros(1 + len(SIZE_PRIOR_SDS))
    start[:2] = np.abs(histogram).sum(), np.log(SIZE_BINS_W[histogram.argmax()] / np.median(london_w))
    found = least_squares(misfits, start, x_scale="jac")
    found_w = sizes_w(found.x[1:])
    slopes = np.r_[0, found_w @ changes / found_w.sum()]  # Of the log of their mean, by each unknown.
    variance = slopes @ np.linalg.pinv(found.jac.T @ found.jac) @ slopes
    return Sizes(float(found.x[0]), np.sort(found_w), float(variance**0.5))


def by_size(sizes: Sizes) -> Floats:
    """The mix of small and large homes' patterns in which each home counts by its size, as on a feeder."""
    return np.asarray(np.linalg.lstsq(size_classes(sizes.mean_w), sizes.mean_w)[0])


def mean_pattern(sums: Sums, mix: Floats) -> Floats:
    """The extremes, less the usual ones, and then the load: the rest of a pattern, over its weight."""
    weight, *terms = mix @ sums.patterns
    return np.asarray(np.array(terms) * WEIGHT_TERM / weight)


def estimate_pattern(released: Sums, noise_sd: float, london: Sums, sizes: Sizes) -> tuple[Floats, Floats]:
    """The likeliest mean pattern of the homes by their size, and the variance of each of its numbers.

    A mix that leans on the large homes is noisy. So it only corrects what all the homes together show.
    """
    change, variances = np.zeros((2, released.patterns.shape[1] - 1))
    for mix in (size_classes(sizes.mean_w).mean(axis=0), by_size(sizes)):
        noise = (noise_sd * np.linalg.norm(mix) * WEIGHT_TERM / (mix @ released.patterns[:, 0])) ** 2
        differences = mean_pattern(released, mix) - mean_pattern(london, mix) - change
        trust = np.zeros(len(differences))
        (extremes, load), (of_extremes, of_load) = parts_of(differences), parts_of(trust)
        of_extremes[:] = _trust(extremes, noise)
        for part in (np.s_[1:, 0], np.s_[0, 1:], np.s_[1:, 1:]):  # Energy by date, the mean day, its changes.
            of_load[part] = _trust(load[part], noise)
        change, variances = change + trust * differences, variances + trust * noise
    return mean_pattern(london, by_size(sizes)) + change, variances


def parts_of(pattern: Floats) -> tuple[Floats, Floats]:
    """Views of a mean pattern: its two extremes, and (curves, waves) its load over the mean, less 1."""
    return pattern[:2], pattern[2:].reshape(-1, STEPS)


def _trust(differences: Floats, noise: float) -> Floats:
    """The share of each difference from London that is likely to be real: a Wiener filter.

    The real differences are taken to shrink along each axis. Their overall size is the likeliest one.
    """
    falling = np.prod(1 / (1 + (np.indices(differences.shape) / BROAD_TERMS) ** 2), axis=0)
    signal = min(
        (size**2 * falling for size in np.geomspace(0.001, 1, 50)),
        key=lambda signal: np.sum(np.log(signal + noise) + differences**2 / (signal + noise)),
    )
    return np.asarray(signal / (signal + noise))


def expected_errors(sizes: Sizes, variances: Floats) -> dict[str, float]:
    """The mean relative errors that the noise causes. docs/privacy.md says what each measures."""
    extremes, load = parts_of(variances)
    of_variances = {
        "energy": sizes.energy_sd**2,
        "months": load[:, 0].sum() / 4,  # Energy in the wrong month counts in two of them.
        "clock": load.sum(),
        "peaks": sizes.energy_sd**2 + load[:, 0].sum() + 4 * extremes[0],
    }
    return {
        name: round(float(np.sqrt(2 / np.pi * max(variance, 0))), 3)
        for name, variance in of_variances.items()
    }
