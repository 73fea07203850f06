"""A mixture of Gaussians that stays sound when the homes are few beside their traits.

scikit-learn's gives each component a free covariance or none. So it only sorts the homes into components,
which then borrow a part of their covariance from one another.
"""

import warnings

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from cag_runtime.arrays import Floats


def fit_mixture(scores: Floats, weights: Floats, crowd: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """The shares, means and covariances of components that each hold at least a `crowd` of homes."""
    members = _members(scores, crowd, seed) * weights[:, None]
    sizes, traits = members.sum(axis=0), scores.shape[1]
    means = members.T @ scores / sizes[:, None]
    strays = (scores - means[:, None]) * np.sqrt(members.T)[..., None]  # (components, homes, traits)
    pooled = strays.sum(axis=0)
    by_chance = ledoit_wolf_shrinkage(scale(pooled))  # The share of each correlation.
    common = np.cov(pooled.T, bias=True) * np.where(np.eye(traits), 1, 1 - by_chance)
    common += np.eye(traits) / (2 * len(scores))  # So that no component is ever exactly one value.
    # Besides its own homes, a component counts one usual home for each trait.
    covariances = (strays.mT @ strays + traits * common) / (sizes + traits)[:, None, None]
    return sizes / sizes.sum(), means, covariances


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
    for count in range(1, round(np.cbrt(len(scores))) + 1):
        sorter = GaussianMixture(
            count, covariance_type="diag", reg_covar=1 / len(scores), n_init=5, random_state=seed
        )
        with warnings.catch_warnings(action="ignore"):  # Of a poor fit, which only scores worse.
            members: Floats = sorter.fit(stretched).predict_proba(stretched)
        if members.sum(axis=0).round().min() >= crowd:
            tried[sorter.bic(stretched)] = members
    return tried[min(tried)]
