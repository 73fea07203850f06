"""Fitting a law of traits to a table with a row per home, so that the law shows none of the rows."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.schema import require
from cag_runtime.model.traits import Component, Traits
from cag_training.homes.mixtures import fit_mixture, gap_filling

CROWD = 3  # Every knot and every component stands for at least so many homes.
LEAST_HOMES = 2 * CROWD
MOST_KNOTS = 40
FARTHEST_SD = 3  # A long tail counts up to here in a score, and by its ranks alone from there on.
RANK_WEIGHTS = (0.1, 0.5)  # Of the normal scores: for a trait with two humps, and with one.
RUN_ON = 0.5  # In scores, beyond the outermost crowds.
DIGITS = 4


def fit_traits(table: Mapping[str, Floats], seed: int) -> Traits:
    """`table` holds each trait's value in each home, or NaN where a home does not show it.

    Drawn values stay within the range of the recorded ones.
    """
    rng = np.random.default_rng(seed)
    homes = len(next(iter(table.values())))
    require(
        homes >= LEAST_HOMES, f"{homes} homes are too few to hide any one of them; give {LEAST_HOMES} or more"
    )
    columns = [_pulled_in(_filled(np.asarray(column, float), rng)) for column in table.values()]
    weights, means, covariances = fit_mixture(
        np.column_stack([_scores(x, rng) for x in columns]), CROWD, seed
    )
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    knots = [_knots(np.sort(x), weights, means[:, i], sds[:, i]) for i, x in enumerate(columns)]
    scores, values = np.array(knots).transpose(1, 0, 2)
    components = tuple(
        Component(round(float(weight), DIGITS), np.vstack([mean, np.linalg.cholesky(cov).T]).round(DIGITS))
        for weight, mean, cov in zip(weights, means, covariances, strict=True)
    )
    significant = np.vectorize(lambda value: float(f"{value:.{DIGITS}g}"))
    return Traits(tuple(table), scores.round(DIGITS), significant(values), components)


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


def _scores(column: Floats, rng: np.random.Generator) -> Floats:
    """A blend of normal scores, which tame a skew, and standard ones, which keep two kinds apart."""
    ranks = np.lexsort((rng.random(len(column)), column)).argsort()  # Ties fall by chance.
    standard = ((column - column.mean()) / (column.std() or 1)).clip(-FARTHEST_SD, FARTHEST_SD)
    by_rank = np.clip(gap_filling(column) / 2, *RANK_WEIGHTS)
    scores: Floats = by_rank * ndtri((ranks + 0.5) / len(column)) + (1 - by_rank) * standard
    return scores


def _knots(ordered: Floats, weights: Floats, means: Floats, sds: Floats) -> tuple[Floats, Floats]:
    """Scores and values that turn the mixture's law of one score into the recorded law of the trait."""
    grid = np.linspace(-8, 8, 1601)
    chances = ndtr((grid[:, None] - means) / sds) @ weights
    by_rank = np.interp((np.arange(len(ordered)) + 0.5) / len(ordered), chances, grid)
    starts = _crowds(len(ordered))

    def averaged(column: Floats) -> Floats:
        crowds = np.add.reduceat(column, starts) / np.diff(starts, append=len(column))
        return np.maximum.accumulate(crowds)  # Rounding must not let equal values fall.

    scores, values = averaged(by_rank), averaged(ordered)
    # The outermost lines run on a little, so that few homes keep their spread, but never past the records.
    slopes = (np.diff(values) / np.diff(scores))[[0, -1]]
    ends = (values[[0, -1]] + slopes * [-RUN_ON, RUN_ON]).clip(ordered[:2].mean(), ordered[-2:].mean())
    return (
        np.r_[scores[0] - RUN_ON, scores, scores[-1] + RUN_ON],
        np.maximum.accumulate(np.r_[ends[0], values, ends[1]]),
    )


def _crowds(homes: int) -> Ints:
    """The ranks at which groups of CROWD or more homes start. They are smallest in the tails."""
    reach = -ndtri(CROWD / homes)
    starts = [0]
    for rank in np.rint(ndtr(np.linspace(-reach, reach, MOST_KNOTS - 3)) * homes).astype(int).tolist():
        if rank - starts[-1] >= CROWD and (rank == homes - CROWD or rank <= homes - 2 * CROWD):
            starts.append(rank)
    return np.array(starts)
