"""A mixture of Gaussians that stays sound when the homes are few beside their traits.

scikit-learn's gives each component a free covariance or none. So it only sorts the homes into components,
which then borrow their spreads and correlations from one another.
"""

import warnings

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.mixture import GaussianMixture

from cag_runtime.arrays import Floats

MOST_COMPONENTS = 8


def fit_mixture(scores: Floats, weights: Floats, crowd: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """The shares, means and covariances of components that each hold at least a `crowd` of homes."""
    members = _members(scores, crowd, seed) * weights[:, None]
    homes, traits = members.sum(), scores.shape[1]
    sizes = members.sum(axis=0)[:, None]
    means = members.T @ scores / sizes
    strays = (scores - means[:, None]) * np.sqrt(members.T)[..., None]  # (components, homes, traits)

    # A component's spreads count a crowd of usual homes besides its own, and its correlations one per trait.
    squares = np.square(strays).sum(axis=1)
    sds = np.sqrt((squares + crowd * squares.sum(axis=0) / homes) / (sizes + crowd) + 1e-9)[:, None]
    products, added = (strays / sds).mT @ (strays / sds), crowd * traits
    correlations = (products + added * products.sum(axis=0) / homes) / (sizes[..., None] + added)
    by_chance = ledoit_wolf_shrinkage((strays / sds).sum(axis=0))  # The share of each correlation.
    correlations *= np.where(np.eye(traits), 1, 1 - by_chance)
    blur = np.eye(traits) / (2 * homes)  # So that no component is ever exactly one value.
    return sizes[:, 0] / homes, means, correlations * sds * sds.mT + blur


def gap_filling(columns: Floats) -> Floats:
    """For each column: 0 if it has only two values, 0.8 if it is uniform, and 2 if it is normal.

    This is how far it is from Pearson's bound, by which kurtosis is at least 1 more than squared skewness.
    """
    standard = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-30)
    filling: Floats = (standard**4).mean(axis=0) - (standard**3).mean(axis=0) ** 2 - 1
    return np.where(np.ptp(columns, axis=0) > 0, filling, 2)


def _members(scores: Floats, crowd: int, seed: int) -> Floats:
    """(homes, components): the chance that each home is of each. The BIC says how many there are."""
    # Traits with two humps are stretched, or k-means would start from a split of the many that say nothing.
    stretched, tried = scores / gap_filling(scores).clip(0.2, 1), {}
    for count in range(1, min(MOST_COMPONENTS, len(scores) // crowd) + 1):
        sorter = GaussianMixture(
            count, covariance_type="diag", reg_covar=1 / len(scores), n_init=5, random_state=seed
        )
        with warnings.catch_warnings(action="ignore"):  # Of a poor fit, which only scores worse.
            members: Floats = sorter.fit(stretched).predict_proba(stretched)
        if members.sum(axis=0).round().min() >= crowd:
            tried[sorter.bic(stretched)] = members
    return tried[min(tried)]
