"""The distribution of how the homes that own a make differ from it."""

from itertools import combinations

import numpy as np
from scipy.special import ndtr

from cag_runtime.arrays import Floats
from cag_runtime.model.manifest import LARGEST_FACTOR, MAKE_TRAITS
from cag_runtime.model.traits import Component, Traits
from cag_training.homes.traits import LEAST_HOMES, fit_traits
from cag_training.populations.measuring import Measures
from cag_training.uses.quantiles import significant

# A make of too few homes for a distribution of their own reaches so far beyond them, towards the other makes:
REACH = np.array([1.3, 1.4, 1.5])  # as a factor on its power, its length and its rate,
REACH_H = 1.0  # and in its routine.
LEAST_REACH = 1.08  # Even beyond the last of all makes, so that no home is a recorded one.
FEW_HOMES_VARIETY = 0.3  # In a larger pool, the uses' own variety already holds that between homes.
SCORES = np.linspace(-2.5, 2.5, 9)


def factors_of(owners: list[Measures], make: Measures) -> Floats:
    """(owners, 3): their power, length and rate over the make's. Another rhythm shows only a power."""
    table = np.array([(x.power_w, x.length, x.rate) for x in owners]) / (make.power_w, make.length, make.rate)
    table[[x.rhythm != make.rhythm for x in owners], 1:] = 1
    return np.asarray(table.clip(2 / LARGEST_FACTOR, LARGEST_FACTOR / 2))


def fit_make_traits(
    factors: Floats, shifts_h: Floats, weights: Floats, common: Floats, seed: int
) -> tuple[Traits, float, float]:
    """The traits of a make, and its `size_sd` and `lateness_sd_h`.

    `common` are the shares of the variance of the rates and of the shifts that those two take over.
    """
    power, length, rate = factors.clip(2 / LARGEST_FACTOR, LARGEST_FACTOR / 2).T
    size_sd, lateness_sd_h = np.sqrt(
        np.diag(np.cov(np.log(rate), shifts_h, aweights=weights, ddof=0)) * common
    )
    own_rate = rate ** np.sqrt(1 - common[0])
    own_rate *= (weights @ rate) / (weights @ own_rate)
    columns = power, length, own_rate.clip(max=LARGEST_FACTOR), shifts_h * np.sqrt(1 - common[1])
    traits = fit_traits(dict(zip(MAKE_TRAITS, columns, strict=True)), seed, weights)
    return traits, round(min(size_sd, 1), 3), round(lateness_sd_h, 3)


def spread_around(own: Floats, shifts_h: Floats, everyone: Floats) -> Traits:
    """For a make of few homes. `own` are their factors, and `everyone` those of all its owners."""
    everyone = np.vstack([own, everyone])
    low = np.maximum(own.min(axis=0) / REACH, everyone.min(axis=0) / LEAST_REACH)
    high = np.minimum(own.max(axis=0) * REACH, everyone.max(axis=0) * LEAST_REACH)
    low, high = np.clip([low, high], 1 / LARGEST_FACTOR, LARGEST_FACTOR)
    places = ndtr(SCORES)[:, None]
    shifts = (2 * places - 1) * (np.abs(shifts_h).max() + REACH_H)
    values = significant(np.hstack([low * (high / low) ** places, shifts]).T)
    independent = Component(1.0, np.eye(len(MAKE_TRAITS) + 1, len(MAKE_TRAITS), -1))
    return Traits(MAKE_TRAITS, np.tile(SCORES, (len(MAKE_TRAITS), 1)), values, (independent,))


def common_share(table: Floats) -> float:
    """How much of a trait's variance a home's appliances have in common: their mean correlation.

    `table` is (homes, appliances), with NaN where a home shows none.
    """
    found = []
    for one, other in combinations(table.T, 2):
        both = np.isfinite(one + other)
        if both.sum() >= LEAST_HOMES and min(one[both].std(), other[both].std()) > 1e-6:
            found.append(np.corrcoef(one[both], other[both])[0, 1])
    return float(np.clip(np.mean(found), 0, 0.95)) if found else 0.0
