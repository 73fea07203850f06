from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.errors import CagError
from cag_training.evaluation.paper_metrics import (
    METRICS,
    dominant_periods,
    frechet_distance,
    paper_metrics,
    real_against_real,
)
from cag_training.windows import side_by_side
from one_home import read_home

STEPS = 48


def flat(*levels):
    return np.repeat(np.array(levels, float)[:, None], STEPS, axis=1)


def waves(*periods):
    return 10 + np.sin(2 * np.pi * np.arange(STEPS) / np.array(periods)[:, None])


def test_the_errors_of_mean_and_deviation():
    scores = paper_metrics(flat(0, 10), flat(6, 8))
    assert (scores["mean_error_w"], scores["sd_error_w"]) == (2, 4)


def test_fidelity_matches_each_generated_window_with_its_nearest_real_one():
    assert paper_metrics(flat(0, 10, 500), flat(1, 7))["fidelity_rmse_w"] == pytest.approx(2)


def test_diversity_is_the_mean_distance_between_generated_windows():
    assert paper_metrics(flat(0), flat(0, 3, 9))["diversity_rmse_w"] == pytest.approx(6)


def test_periods_are_matched_by_frequency():
    # 24 is nearer to 12 than to 48 in steps, but nearer to 48 in frequency.
    assert paper_metrics(waves(12, 48), waves(24, 12))["period_error"] == pytest.approx(12)


def test_a_flat_window_and_a_lone_spike_have_the_longest_period():
    assert list(dominant_periods(np.vstack([flat(0.1), np.eye(STEPS)[7]]))) == [STEPS, STEPS]


def test_the_frechet_distance_of_a_shifted_and_stretched_cloud():
    cloud = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])  # Its covariance is 2/3 on both axes.
    assert frechet_distance(cloud, 4 * cloud + [3, 4]) == pytest.approx(25 + 2 * 2 / 3 * (4 - 1) ** 2)


def test_feature_fid_counts_in_the_real_features_deviations():
    real = waves(4, 24)  # Each feature that tells the two apart standardises to -1 and 1.
    middle, one_end = (paper_metrics(real, made)["feature_fid"] for made in (real[[0, 0, 1, 1]], real[:1]))
    assert middle / one_end == pytest.approx((2**0.5 - (4 / 3) ** 0.5) ** 2 / (1 + 2))


def test_a_missing_mode_shows_in_coverage_and_divergence():
    scores = paper_metrics(waves(4, 4, 24, 24), waves(4, 4, 4), clusters=2)
    assert scores["cluster_coverage"] == 0.5
    assert scores["cluster_js"] == pytest.approx((log(2 / 3) / 2 + log(2) / 2 + log(4 / 3)) / 2)


def test_real_data_is_not_matched_with_itself():
    scores = real_against_real(flat(0, 3, 9))
    assert scores["fidelity_rmse_w"] == pytest.approx((3 + 3 + 6) / 3)
    assert scores["diversity_rmse_w"] == pytest.approx(6)
    assert real_against_real(flat(0, 10))["mean_error_w"] == 10
    assert real_against_real(waves(12, 16))["period_error"] == 4


@given(st.integers(0, 99), st.integers(1, 9), st.integers(2, 40), st.sampled_from([0, 1, 2000]))
def test_a_copy_scores_perfectly(seed, windows, steps, peak_w):
    real = np.random.default_rng(seed).random((windows, steps)) * peak_w
    scores = paper_metrics(real, real)
    assert list(scores) == list(METRICS)
    assert scores.pop("cluster_coverage") == 1
    del scores["diversity_rmse_w"]
    assert list(scores.values()) == pytest.approx([0] * 6, abs=1e-3)


@pytest.mark.parametrize("generated", [np.zeros((2, 5)), np.zeros((0, STEPS)), flat(np.nan), np.zeros(STEPS)])
def test_windows_that_cannot_be_compared_are_refused(generated):
    with pytest.raises(CagError):
        paper_metrics(flat(1, 2), generated)


def test_what_uvic_scores_against_itself(real_data):
    scores = [
        real_against_real(side_by_side([stretch.watts for stretch in recording.stretches], 360))
        for recording in read_home(real_data / "uvic", period="10s").appliances.values()
    ]
    assert np.mean([s["fidelity_rmse_w"] for s in scores]) == pytest.approx(43.3, abs=0.1)
    assert np.mean([s["diversity_rmse_w"] for s in scores]) == pytest.approx(75, abs=0.5)
