"""A mixture of Gaussians that stays sound when the homes are few beside their traits.

scikit-learn's gives each component a free covariance or none. So it only sorts the homes into components,
which then borrow their spreads and correlations from one another.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold

from cag_runtime.arrays import Floats

MOST_COMPONENTS = 8
PRIOR_HOMES = 3  # How strongly a component's spreads, and per trait its correlations, follow all components'.


class Mixture(NamedTuple):
    weights: Floats
    means: Floats  # (components, traits)
    covariances: Floats

    def log_likelihood(self, scores: Floats) -> float:
        each = [np.log(w) + multivariate_normal.logpdf(scores, *x) for w, *x in zip(*self, strict=True)]
        return float(logsumexp(each, axis=0).sum())


def fit_mixture(scores: Floats, weights: Floats, least_homes: int, seed: int) -> Mixture:
    """The one under which homes that were left out are likeliest, of those with no small component.

    The homes' `weights` enter its numbers, but not the choice of its components.
    """
    folds, tried = list(KFold(shuffle=True, random_state=seed).split(scores)), []
    for count in range(1, min(MOST_COMPONENTS, len(scores) // least_homes) + 1):
        members = _members(scores, count, seed)
        if members.sum(axis=0).round().min() >= least_homes:
            held_out = sum(
                _estimate(scores[kept], _members(scores[kept], count, seed)).log_likelihood(scores[left])
                for kept, left in folds
            )
            tried.append((held_out, members))
    return _estimate(scores, max(tried, key=lambda x: x[0])[1] * weights[:, None])


def gap_filling(columns: Floats) -> Floats:
    """For each column: 0 if it has only two values, 0.8 if it is uniform, and 2 if it is normal.

    This is how far it is from Pearson's bound, by which kurtosis is at least 1 more than squared skewness.
    """
    standard = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-30)
    filling: Floats = (standard**4).mean(axis=0) - (standard**3).mean(axis=0) ** 2 - 1
    return np.where(np.ptp(columns, axis=0) > 0, filling, 2)


def _members(scores: Floats, count: int, seed: int) -> Floats:
    """(homes, components): the chance that each home is of each."""
    # Traits with two humps are stretched, or k-means would start from a split of the many that say nothing.
    stretched = scores / gap_filling(scores).clip(0.2, 1)
    sorter = GaussianMixture(
        count, covariance_type="diag", reg_covar=1 / len(scores), n_init=5, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):  # Of a poor fit, which only scores worse.
        return np.asarray(sorter.fit(stretched).predict_proba(stretched))


def _estimate(scores: Floats, members: Floats) -> Mixture:
    homes, traits = members.sum(), scores.shape[1]
    sizes = members.sum(axis=0)[:, None] + 1e-6
    means = members.T @ scores / sizes
    strays = (scores - means[:, None]) * np.sqrt(members.T)[..., None]  # (components, homes, traits)
    squares = np.square(strays).sum(axis=1)
    variances = (squares + PRIOR_HOMES * squares.sum(axis=0) / homes) / (sizes + PRIOR_HOMES)
    sds = np.sqrt(variances + 1e-9)[:, None]
    products = (strays / sds).mT @ (strays / sds)
    prior = PRIOR_HOMES * traits
    shapes = (products + prior * products.sum(axis=0) / homes) / (sizes[..., None] + prior)
    # Correlations within two standard errors are chance. Dropping them pays if the traits are many.
    shapes = _without_weak(shapes, min(traits / homes, 2 / homes**0.5, 0.5))
    blur = np.eye(traits) / (2 * homes)  # So that no component is ever exactly one value.
    return Mixture(sizes[:, 0] / homes, means, shapes * sds * sds.mT + blur)


def _without_weak(correlations: Floats, threshold: float) -> Floats:
    """Weak correlations go and strong ones stay. No direction is left far thinner than the threshold."""
    kept = correlations * (1 - (threshold / (np.abs(correlations) + 1e-9)) ** 2).clip(0)
    diagonal = np.eye(kept.shape[-1], dtype=bool)
    sizes, axes = np.linalg.eigh(np.where(diagonal, 1, kept))
    mended = (axes * sizes.clip(threshold / 2)[:, None]) @ axes.mT
    sds = np.sqrt(mended[:, diagonal])[:, None]
    scaled: Floats = mended / sds / sds.mT
    return scaled
