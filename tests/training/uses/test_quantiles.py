import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.draws import Distributions
from cag_training.uses.grouping import find_groups
from cag_training.uses.occasions import support
from cag_training.uses.phases import ProgramSegments, find_phases
from cag_training.uses.quantiles import fit_quantiles


@given(st.integers(8, 400), st.floats(0.05, 0.7), st.integers(0, 99))
def test_a_distribution_keeps_the_mean_with_fewer_numbers(count, spread, seed):
    values = np.rint(np.random.default_rng(seed).lognormal(5, spread, count))
    distribution = fit_quantiles(values, np.arange(count))
    assert Distributions([distribution]).means[0] == pytest.approx(
        values.mean(), rel=0.1 if count < 30 else 0.03
    )
    assert len(distribution) <= count / 2 + 1 and (np.diff(distribution) >= 0).all()


def test_a_distribution_keeps_a_timer_exact_and_forgets_a_lone_extreme():
    values = np.r_[np.full(40, 120), np.arange(50, 70, 2), 5000]
    drawn = Distributions([fit_quantiles(values, np.arange(51))]).steps(
        np.zeros(999, int), np.arange(1, 1000) / 1000
    )
    assert (drawn == 120).mean() > 0.65 and drawn.max() < 300


def test_no_group_mixes_unlike_rows_or_rests_on_one_day():
    rng = np.random.default_rng(0)
    centres = np.repeat([[0, 0], [5, 0], [0, 5], [40, 40]], [40, 40, 40, 10], axis=0)
    days = np.r_[np.arange(120) % 20, np.zeros(10, int)]
    labels = find_groups(centres + rng.normal(0, 0.3, centres.shape), days, 4, 16, seed=0)
    assert len(set(zip(labels[:120], np.arange(120) // 40, strict=True))) == len(set(labels[:120]))
    assert support(labels, days).min() >= 4


def test_a_cluster_that_comes_twice_is_two_phases_and_a_phase_may_be_skipped():
    uses = [[0, 1, 2, 1, 3] if number % 3 else [1, 2, 1, 3] for number in range(18)]
    labels = np.concatenate(uses)
    sequences = ProgramSegments(labels, labels * 0 + 10, np.array([len(use) for use in uses]), np.arange(18))
    phases = find_phases(sequences, np.eye(4) * 0.96 + 0.01, fewest=4)
    assert phases[:9].tolist() == [1, 2, 3, 4, 0, 1, 2, 3, 4]
