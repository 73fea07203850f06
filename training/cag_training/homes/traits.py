"""Fitting the distribution of traits to a table with a row per home, so that it shows none of the rows."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri

from cag_runtime.arrays import Floats
from cag_runtime.errors import require
from cag_runtime.model.schema import MOST_QUANTILES
from cag_runtime.model.traits import Component, Traits
from cag_training.homes.mixtures import fit_mixture, gap_filling
from cag_training.uses.quantiles import significant

CROWD = 3  # Every knot and every component stands for at least so many homes.
LEAST_HOMES = 2 * CROWD
RUN_ON = 0.5  # In scores, beyond the outermost groups of homes.
DIGITS = 4


def fit_traits(table: Mapping[str, Floats], seed: int, weights: Floats | None = None) -> Traits:
    """`table` holds each trait's value in each home, or NaN where a home does not show it.

    `weights` are the homes' own, from `home_weights`. Drawn values stay within the recorded range.
    """
    rng = np.random.default_rng(seed)
    homes = len(next(iter(table.values())))
    require(homes >= LEAST_HOMES, f"{homes} homes are too few to hide one; give {LEAST_HOMES} or more")
    weights = np.ones(homes) if weights is None else weights
    columns = [_pulled_in(_filled(np.asarray(column, float), rng)) for column in table.values()]
    own_scores = np.column_stack([_scores(x, weights, rng) for x in columns])
    shares, means, covariances = fit_mixture(own_scores, weights, CROWD, seed)
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    grid = np.linspace(-8, 8, 1601)
    chances = ndtr((grid[:, None, None] - means.T) / sds.T) @ shares  # (grid, traits): of a lower score.
    knots = [_knots(x, weights, own, grid) for x, own in zip(columns, chances.T, strict=True)]
    scores, values = np.array(knots).transpose(1, 0, 2)
    components = tuple(
        Component(round(float(share), DIGITS), np.vstack([mean, np.linalg.cholesky(cov).T]).round(DIGITS))
        for share, mean, cov in zip(shares, means, covariances, strict=True)
    )
    return Traits(tuple(table), scores.round(DIGITS), significant(values, DIGITS), components)


def _filled(column: Floats, rng: np.random.Generator) -> Floats:
    """With other homes' values in the gaps."""
    known = column[np.isfinite(column)]
    return np.where(np.isfinite(column), column, rng.choice(known, len(column)) if len(known) else 0.0)


def _pulled_in(column: Floats) -> Floats:
    """A home that lies far beyond all the others is moved to just beyond the next."""
    ordered, median = np.sort(column), np.median(column)
    low, high = ordered[1], ordered[-2]
    pulled: Floats = column.clip(low - (median - low) / 2, high + (high - median) / 2)
    return pulled


def _percentiles(weights: Floats) -> Floats:
    """The share of all the weight that lies below the middle of each home, for homes in rising order."""
    return np.asarray((weights.cumsum() - weights / 2) / weights.sum())


def _scores(column: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
    """A blend of normal scores, which tame a skew, and standard ones, which keep two kinds apart."""
    order = np.lexsort((rng.random(len(column)), column))  # Ties fall by chance.
    normal = ndtri(_percentiles(weights[order]))[order.argsort()]
    by_rank = 1 - 2 / (2 + gap_filling(column))  # A half for a normal trait, and less for one with two humps.
    return np.asarray(by_rank * normal + (1 - by_rank) * (column - column.mean()) / (column.std() or 1))


def _knots(column: Floats, weights: Floats, chances: Floats, grid: Floats) -> tuple[Floats, Floats]:
    """Scores and values that turn one score of the mixture into the trait, as it was recorded.

    `chances` is the distribution function of that score, on `grid`. A knot is the mean of a group of homes.
    """
    borders, order = _group_borders(weights), column.argsort()
    ordered, weights = column[order], weights[order]

    def group_means(of_homes: Floats) -> Floats:
        """A home that lies across a border counts in part on each side."""
        sums = np.interp(borders, np.r_[0, weights.cumsum()], np.r_[0, (weights * of_homes).cumsum()])
        return np.maximum.accumulate(np.diff(sums) / np.diff(borders))  # Rounding must not let them fall.

    scores, values = group_means(np.interp(_percentiles(weights), chances, grid)), group_means(ordered)
    # A group keeps the lowest value if most of its homes share that, as those that are never away do.
    values[(borders[:-1] + borders[1:]) / 2 < weights[ordered == ordered[0]].sum()] = ordered[0]
    # The outermost lines run on a little, so that few homes keep their spread, but never past the records.
    slopes = (np.diff(values) / np.diff(scores))[[0, -1]]
    lowest, highest = (np.average(ordered[pair], weights=weights[pair]) for pair in ([0, 1], [-2, -1]))
    ends = (values[[0, -1]] + slopes * [-RUN_ON, RUN_ON]).clip(lowest, highest)
    values = np.maximum.accumulate(np.r_[ends[0], values, ends[1]]).clip(ordered[0], ordered[-1])
    return np.r_[scores[0] - RUN_ON, scores, scores[-1] + RUN_ON], values


def _group_borders(weights: Floats) -> Floats:
    """The summed weights at which groups begin and end. The smallest, in the tails, outweigh two homes."""
    total = weights.sum()
    least = min(max(CROWD, (CROWD - 1) * weights.max()), total / 2)
    groups = min(int(total // least), MOST_QUANTILES)
    bell = np.sin(np.pi * (np.arange(groups) + 0.5) / groups) ** 2  # The middle ones take the spare homes.
    return np.append(0, np.cumsum(least + (total - groups * least) * bell / bell.sum()))
