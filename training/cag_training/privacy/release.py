"""All that touches private data. Only what `add_noise` returns may leave this module for a model.

Each home becomes one vector of whole numbers, from its own readings alone, with a norm of at most BOUND.
So adding or removing a home moves their sum by at most BOUND, and OpenDP adds the Gaussian noise that hides
such a move. The guarantee rests on `clipped`, `sum_homes` and `mechanism`; the rest only decides how useful
the sums are.
"""

import logging
import math
from typing import Any, NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import months_of
from cag_runtime.errors import require
from cag_training.houses.choosing import LEAST_DAYS, LEAST_HOUSES, note_unusable, usable
from cag_training.houses.days import HomeDays, cut_days
from cag_training.houses.population import GAIN_PRIOR_DAYS
from cag_training.privacy.basis import (
    DAY_WAVES,
    PERIOD_S,
    SIZE_BINS_W,
    STEPS,
    DateCurves,
    size_bins,
    size_classes,
)
from cag_training.recording import Recording

log = logging.getLogger(__name__)

DELTA = 1e-6
HOMES_PER_NOISE = 30  # With fewer homes for each one that the noise amounts to, the model is mostly noise.
BOUND = 2**20  # The terms are whole numbers, so that no rounding of floats can carry a home's trace.
SIZE_BUDGET = 0.4  # The share of the squared bound that the histogram of sizes takes.
WEIGHT_TERM = 0.4  # Stands for the home itself. The other terms are read against its sum.
USUAL_NORM = 0.7  # A home whose pattern is stronger is scaled down, and so counts for less.
USUAL_EXTREMES = np.array([0.8, 0.3])  # Taken from `_extremes`, to leave more of the bound for the rest.


class Sums(NamedTuple):
    """One home's terms, or their sum over the homes."""

    sizes: Floats  # (bins,)
    # Of small homes and of large ones: WEIGHT_TERM, the two extremes, and the load by date and time of day.
    patterns: Floats

    @classmethod
    def of(cls, terms: Floats) -> "Sums":
        return cls(terms[: len(SIZE_BINS_W)], terms[len(SIZE_BINS_W) :].reshape(2, -1))


def home_terms(home: HomeDays, curves: DateCurves) -> Floats:
    """One home's terms, in the order of `Sums`. They have a norm of at most 1."""
    watts = home.watts[:, :STEPS].astype(float)
    by_date = curves.on(home.days)
    ridge = np.diag([0] + [GAIN_PRIOR_DAYS] * (by_date.shape[1] - 1))  # For kinds of day that it lacks.
    load_w = np.linalg.solve(by_date.T @ by_date + ridge, by_date.T @ watts) @ DAY_WAVES.T / STEPS
    mean_w = np.array([max(load_w[0, 0], watts.mean() / 3, 1)])  # Over all the dates, if it has only some.
    load = load_w / mean_w
    load[0, 0] = 0
    pattern = np.r_[WEIGHT_TERM, _extremes(watts / mean_w) - USUAL_EXTREMES, load.ravel()]
    patterns = np.outer(size_classes(mean_w), pattern / max(np.linalg.norm(pattern), USUAL_NORM))
    return np.append(size_bins(mean_w) * SIZE_BUDGET**0.5, patterns * (1 - SIZE_BUDGET) ** 0.5)


def _extremes(load: Floats) -> Floats:
    """Half the log of the daily peak on the busiest fifth of the days, and the daily trough on all."""
    busiest = load.mean(axis=1) >= np.quantile(load.mean(axis=1), 0.8)
    return np.array([np.log(max(load[busiest].max(axis=1).mean(), 1)) / 2, load.min(axis=1).mean()])


def clipped(terms: Floats) -> Ints:
    """Whole numbers with a norm of at most BOUND, whatever `terms` holds."""
    terms = np.nan_to_num(terms).clip(-1, 1)
    return np.asarray(np.trunc(terms / np.linalg.norm(terms).clip(1) * (BOUND - 1)), np.int64)


def sum_homes(mains: dict[str, Recording], curves: DateCurves, epsilon: float) -> Ints:
    """The exact sums. They are private, and so is what this logs: both are for the data's owner alone."""
    terms, months = {}, set()
    for name, recording in mains.items():
        home = cut_days(recording, PERIOD_S)
        kept = curves.covers(home.days)
        home = HomeDays(home.days[kept], home.watts[kept], STEPS)
        if usable(home):
            terms[name] = clipped(home_terms(home, curves))
            months |= set(months_of(home.days).tolist())
    note_unusable([name for name in mains if name not in terms])
    needed = max(math.ceil(HOMES_PER_NOISE * mechanism(epsilon)[1]), LEAST_HOUSES)
    require(
        len(terms) >= needed,
        f"epsilon {epsilon:g} needs {needed} homes with {LEAST_DAYS} whole days each, within the dates of "
        f"any --weather, and the data has {len(terms)}; give more homes, or a larger --epsilon",
    )
    if months < set(months_of(curves.dates.days).tolist()):
        log.warning("The homes cover only a part of the year. The model cannot say so, and guesses the rest")
    return np.asarray(sum(terms.values()))


def mechanism(epsilon: float) -> tuple[Any, float]:
    """OpenDP's Gaussian mechanism for (epsilon, DELTA), and its noise's standard deviation over BOUND."""
    import opendp.prelude as dp

    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T=float)

    def gaussian(scale: float) -> Any:
        return dp.c.make_fix_delta(dp.c.make_zCDP_to_approxDP(dp.m.make_gaussian(*space, scale)), DELTA)

    scale = dp.binary_search_param(gaussian, float(BOUND), (epsilon, DELTA), bounds=(BOUND / 20, BOUND * 1e4))
    return gaussian(scale), scale / BOUND


def add_noise(sums: Ints, measurement: Any) -> Sums:
    """The one release. Its noise comes from the system's secure source, and from no seed."""
    return Sums.of(np.array(measurement(sums.tolist())) / BOUND)
