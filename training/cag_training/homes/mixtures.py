"""A mixture of Gaussians that stays sound when the homes are few beside their traits.

scikit-learn's gives each component a free covariance or none. Here the components borrow from one another.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.cluster import KMeans
from sklearn.model_selection import KFold

from cag_runtime.arrays import Floats

MOST_COMPONENTS = 8
ROUNDS = 12  # Of expectation and maximisation.
PRIOR_HOMES = 3  # How strongly a component's spreads, and per trait its correlations, follow all components'.


class Mixture(NamedTuple):
    weights: Floats
    means: Floats  # (components, traits)
    covariances: Floats

    def log_densities(self, scores: Floats) -> Floats:
        """(homes, components), weighted, and up to a constant."""
        factors = np.linalg.cholesky(self.covariances)
        white = (scores - self.means[:, None]) @ np.linalg.inv(factors).mT
        volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        densities: Floats = np.log(self.weights) - volumes - np.square(white).sum(axis=2).T / 2
        return densities

    def log_likelihood(self, scores: Floats) -> float:
        return float(logsumexp(self.log_densities(scores), axis=1).sum())


def fit_mixture(scores: Floats, weights: Floats, least_homes: int, seed: int) -> Mixture:
    """The one under which homes that were left out are likeliest, of those with no small component.

    The homes' `weights` enter its numbers, but not the choice of its components.
    """
    folds = list(KFold(shuffle=True, random_state=seed).split(scores))
    tried: list[tuple[float, Mixture]] = []
    for count in range(1, min(MOST_COMPONENTS, len(scores) // least_homes) + 1):
        held_out = sum(
            _estimate(scores[kept], _members(scores[kept], count, seed)).log_likelihood(scores[left])
            for kept, left in folds
        )
        members = _members(scores, count, seed)
        sound = members.sum(axis=0).round().min() >= least_homes
        tried.append((held_out if sound else -np.inf, _estimate(scores, members * weights[:, None])))
        if np.argmax([likelihood for likelihood, _ in tried]) < count - 2:  # Two more have not helped.
            break
    return max(tried, key=lambda x: x[0])[1]


def gap_filling(columns: Floats) -> Floats:
    """For each column: 0 if it has only two values, 0.8 if it is uniform, and 2 if it is normal.

    This is how far it is from Pearson's bound, by which kurtosis is at least 1 more than squared skewness.
    """
    standard = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-30)
    filling: Floats = (standard**4).mean(axis=0) - (standard**3).mean(axis=0) ** 2 - 1
    return np.where(np.ptp(columns, axis=0) > 0, filling, 2)


def _members(scores: Floats, count: int, seed: int) -> Floats:
    """(homes, components): the chance that each home is of each, from the best of a few starts.

    Among many traits, k-means misses kinds that differ in only a few. So it also starts from the leading
    principal components, and from the traits that are nearest to having two humps.
    """
    if count == 1:
        return np.ones((len(scores), 1))
    leading = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)[0][:, : count - 1]
    humped = scores[:, gap_filling(scores).argsort()[:count]]
    found = []
    for view in (scores, leading, humped):
        with warnings.catch_warnings(action="ignore"):  # Of an empty cluster, which only scores worse.
            members = np.eye(count)[KMeans(count, n_init=1, random_state=seed).fit_predict(view)]
        for _ in range(ROUNDS):
            mixture = _estimate(scores, members)
            members = softmax(mixture.log_densities(scores), axis=1)
        found.append((mixture.log_likelihood(scores), members))
    best: Floats = max(found, key=lambda x: x[0])[1]
    return best


def _distinct_means(scores: Floats, members: Floats, sizes: Floats) -> Floats:
    """Kinds of home differ in some traits, and in the others share a mean (James and Stein's shrinkage)."""
    overall = members.sum(axis=1) @ scores / members.sum()
    offsets = members.T @ scores / sizes - overall
    between = (sizes * offsets**2).sum(axis=0)
    by_chance = (scores.var(axis=0) - between / len(scores)) * (len(sizes) - 1)
    means: Floats = overall + offsets * (1 - by_chance / (between + 1e-12)).clip(0, 1)
    return means


def _estimate(scores: Floats, members: Floats) -> Mixture:
    homes, traits = members.sum(), scores.shape[1]
    sizes = members.sum(axis=0)[:, None] + 1e-6
    means = _distinct_means(scores, members, sizes)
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
