"""An audit of the release: can anyone tell whether an extreme home is in it?"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import beta, norm

from cag_training.homes.loading import read_homes
from cag_training.privacy.job import PrivateJob
from cag_training.privacy.release import BOUND, DELTA, add_noise, clipped, mechanism
from cag_training.recipes import Settings
from planted_houses import ZONE, meters

pytest.importorskip("opendp")

EPSILON, RELEASES = 1.0, 100
ORDINARY = meters(140, days=20, freq="30min")
TIMES = ORDINARY.index
EXTREME = {
    "huge": 40_000 + 5000 * np.sin(np.arange(len(TIMES))),
    "one spike a day": 300 + 20_000 * (TIMES.hour == 13),
    "weekends only": 5 + 6000 * (TIMES.day_of_week >= 5),
}


def exact_sums(table):
    homes = read_homes(table, homes="columns", tz=ZONE, unit="W")
    return PrivateJob.of(homes, Settings(), EPSILON, None).exact_sums


@pytest.fixture(scope="module")
def without():
    return exact_sums(ORDINARY)


@pytest.fixture(scope="module")
def with_each():
    return {name: exact_sums(ORDINARY.assign(odd=pd.Series(x, TIMES))) for name, x in EXTREME.items()}


def proven_epsilon(without, with_home, measurement):
    """What the best test proves epsilon to be at least, at odds of a million to one.

    The tester knows every reading. Under Gaussian noise, the best test looks along the home's own terms.
    """
    direction = (with_home - without) / BOUND
    halfway = (with_home + without) / BOUND / 2 @ direction

    def says_present(sums):
        released = np.concatenate([np.ravel(part) for part in add_noise(sums, measurement)])
        return released @ direction > halfway

    right, wrong = (sum(says_present(sums) for _ in range(RELEASES)) for sums in (with_home, without))
    least_right = beta.ppf(1e-6, right, RELEASES - right + 1)  # Clopper and Pearson's bounds.
    most_wrong = beta.isf(1e-6, wrong + 1, RELEASES - wrong)
    return np.log((least_right - DELTA) / most_wrong)


def test_the_best_test_stays_within_epsilon(without, with_each):
    moves = {name: np.linalg.norm(sums - without) for name, sums in with_each.items()}
    assert 0.95 * BOUND < min(moves.values()) <= max(moves.values()) <= BOUND  # As visible as can be.
    assert proven_epsilon(without, with_each[max(moves, key=moves.get)], mechanism(EPSILON)[0]) <= EPSILON


def test_the_audit_fails_without_noise(without, with_each):
    assert proven_epsilon(without, with_each["huge"], lambda sums: sums) > EPSILON


@pytest.mark.parametrize("epsilon", [0.01, 1, 8, 100])
def test_the_drawn_noise_is_enough_by_an_account_of_our_own(epsilon):
    """Theorem 8 of Balle and Wang (2018) gives the exact delta of Gaussian noise."""
    measurement, sd = mechanism(epsilon)
    assert np.std(measurement([0] * 3000)) / BOUND == pytest.approx(sd, rel=0.07)
    near, far = 1 / (2 * sd), epsilon * sd
    assert DELTA / 1000 < norm.cdf(near - far) - np.exp(epsilon) * norm.cdf(-near - far) <= DELTA


@settings(max_examples=50, deadline=None, derandomize=True)
@given(arrays(float, st.integers(1, 500)))
def test_no_terms_get_past_the_bound(terms):
    assert sum(x**2 for x in clipped(terms).tolist()) <= BOUND**2
