"""Meeting a home's demand: so many times the sessions that a habit's own tables would give.

A day that is not empty has a Poisson number of arrivals, given that it has one. So a change in demand is
met partly by more or fewer empty days, and partly by the rate on the others.
"""

from statistics import NormalDist

import numpy as np

from cag_runtime.arrays import Floats

_SCORES = np.linspace(-5, 5, 201)
_CHANCES = np.array([NormalDist().cdf(x) for x in _SCORES])
_RATES = np.geomspace(1e-3, 1e4, 256)


def mean_arrivals(rate: Floats) -> Floats:
    """On a day with at least one, for so many a day on average over all days."""
    rate = np.maximum(rate, _RATES[0])
    return np.asarray(rate / -np.expm1(-rate))


def more_days(demand: Floats, usual_rate: Floats, empty_below: Floats) -> Floats:
    """The factor on the chance that a day is not empty. `empty_below` is the draw under which it is."""
    as_poisson = demand * mean_arrivals(usual_rate) / mean_arrivals(usual_rate * demand)
    return np.asarray(np.minimum(as_poisson, 1 / np.interp(-empty_below, _SCORES, _CHANCES)))


def spread_draws(draws: Floats, factor: Floats) -> Floats:
    """Daily draws that exceed any border `factor` times as often. Busy days keep their share of the rest."""
    rarity = np.interp(-draws, _SCORES, _CHANCES) / factor
    return np.asarray(-np.interp(rarity, _CHANCES, _SCORES, right=np.inf))


def more_arrivals(rate: Floats, factor: Floats) -> Floats:
    """The factor on a daily rate that gives `factor` times the arrivals, on days with at least one."""
    return np.asarray(
        np.interp(mean_arrivals(rate) * factor, mean_arrivals(_RATES), _RATES) / np.maximum(rate, _RATES[0])
    )
