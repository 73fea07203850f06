"""What the noisy sums say about the homes, and how surely. Where they say little, `london` fills in."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtri

from cag_runtime.arrays import Floats
from cag_training.privacy.basis import SIZE_BINS_W, size_bins
from cag_training.privacy.release import SIZE_BUDGET, WEIGHT_TERM, Sums

PERCENTILES = (np.arange(1000) + 0.5) / 1000
# How far the logarithms of the sizes may differ from London's: in their level, their spread, and four bends.
SIZE_PRIOR_SDS = np.array([3, 0.3, 0.08, 0.08, 0.05, 0.05])
BROAD_TERMS = 4  # So many of the first curves and waves hold most of what sets one town apart from another.


class Sizes(NamedTuple):
    homes: float
    mean_w: Floats  # Of the homes at PERCENTILES.
    energy_sd: float  # The relative error of their mean.


class Pattern(NamedTuple):
    """The means over the homes of these parts of `Sums`."""

    extremes: Floats
    load: Floats

    @classmethod
    def of(cls, sums: Sums) -> "Pattern":
        homes = sums.weight / WEIGHT_TERM
        return cls(sums.extremes / homes, sums.load / homes)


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
        return np.r_[(expected - histogram) / noise_sd, amounts / SIZE_PRIOR_SDS]

    start = np.zeros(1 + len(SIZE_PRIOR_SDS))
    start[:2] = np.abs(histogram).sum(), np.log(SIZE_BINS_W[histogram.argmax()] / np.median(london_w))
    found = least_squares(misfits, start, x_scale="jac")
    found_w = sizes_w(found.x[1:])
    slopes = np.r_[0, found_w @ changes / found_w.sum()]  # Of the log of their mean, by each unknown.
    variance = slopes @ np.linalg.pinv(found.jac.T @ found.jac) @ slopes
    return Sizes(float(found.x[0]), np.sort(found_w), float(variance**0.5))


def estimate_pattern(released: Sums, noise_sd: float, london: Pattern) -> tuple[Pattern, Pattern]:
    """The likeliest pattern, and the variance of each of its numbers."""
    released = released._replace(weight=max(released.weight, noise_sd))
    seen, noise = Pattern.of(released), (noise_sd * WEIGHT_TERM / released.weight) ** 2
    differences = seen.load - london.load
    trust = np.zeros(differences.shape)
    trust[1:, 0] = _trust(differences[1:, 0], noise)  # The days' energy. Its mean is the size.
    trust[:, 1:] = [_trust(waves, noise) for waves in differences[:, 1:]]  # The days' shapes.
    extremes_trust = _trust(seen.extremes - london.extremes, noise)
    extremes = london.extremes + extremes_trust * (seen.extremes - london.extremes)
    return Pattern(extremes, london.load + trust * differences), Pattern(
        extremes_trust * noise, trust * noise
    )


def _trust(differences: Floats, noise: float) -> Floats:
    """The share of each difference from London that is likely to be real: a Wiener filter.

    The real differences are taken to shrink along the row. Their overall size is the likeliest one.
    """
    falling = 1 / (1 + (np.arange(len(differences)) / BROAD_TERMS) ** 2)
    signals = np.geomspace(0.01**2, 1, 50)[:, None] * falling
    log_likelihoods = -(np.log(signals + noise) + differences**2 / (signals + noise)).sum(axis=1)
    signal = signals[log_likelihoods.argmax()]
    return np.asarray(signal / (signal + noise))


def expected_errors(sizes: Sizes, variances: Pattern) -> dict[str, float]:
    """The mean relative errors that the noise causes. docs/privacy.md says what each measures."""
    of_variances = {
        "energy": sizes.energy_sd**2,
        "months": variances.load[:, 0].sum() / 4,  # Energy in the wrong month counts in two of them.
        "clock": variances.load.sum(),
        "peaks": sizes.energy_sd**2 + variances.load[:, 0].sum() + 4 * variances.extremes[0],
    }
    return {name: round(float(np.sqrt(2 / np.pi * variance)), 3) for name, variance in of_variances.items()}
