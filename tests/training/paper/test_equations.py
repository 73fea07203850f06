import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cag_training.paper.branches import block_means
from cag_training.paper.clustering import ShapeClusterer, normalised, shape_features, silhouette
from cag_training.paper.generators import replicated
from cag_training.paper.routing import PaperRouter, slope_variance
from cag_training.paper.training import discriminator_loss, generator_loss

FEATURES = (
    *("mean_w", "sd_w", "skewness", "kurtosis", "trend", "frequency", "peaks", "valleys"),
    *("roughness", "energy", *(f"shape_{number}" for number in range(20))),
)


def test_eq_1_smooths_over_seven_points(recording):
    # The moving averages are 0, 0 and 2, so the slopes are 0 and 2.
    assert slope_variance(recording([0] * 8 + [14])) == 1


def test_eq_1_takes_no_slope_across_a_gap(recording):
    assert slope_variance(recording([5] * 20, [900] * 20, [1, 2])) == 0


@pytest.mark.parametrize(
    ("watts", "route"),
    [
        ([0] * 100 + [0, 2000] * 50, "continuous"),
        ([0] * 99 + [2000, 0] * 50, "intermittent"),
        ([0] * 5, "continuous"),
        ([40] * 200, "continuous"),
        (([40] * 10 + [90] * 10) * 10, "intermittent"),
        ([0.1] * 71 + [0] * 29, "continuous"),
        ([0.1] * 70 + [0] * 30, "intermittent"),
    ],
)
def test_eq_2(recording, watts, route):
    assert PaperRouter()(recording(watts)).route == route


def test_eq_3():
    assert normalised(np.array([[1.0, 3, 1, 3], [0.1] * 4])).tolist() == [[-1, 1, -1, 1], [0] * 4]


def test_features_of_a_zigzag():
    features = dict(zip(FEATURES, shape_features(np.array([[1.0, 3, 1, 3]]))[0], strict=True))
    expected = {
        **{"mean_w": 2, "sd_w": 1, "skewness": 0, "kurtosis": -2, "trend": 0.4, "frequency": 0.5},
        **{"peaks": 1, "valleys": 1, "roughness": 32 / 9, "energy": 4, "shape_0": -1, "shape_19": 1},
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected)


@given(arrays(float, st.tuples(st.integers(1, 4), st.integers(1, 40)), elements=st.integers(0, 3000)))
def test_features_of_shape_are_finite_and_ignore_scale(windows):
    features = shape_features(windows)
    assert np.isfinite(features).all()
    np.testing.assert_allclose(shape_features(4 * windows + 64)[:, 2:], features[:, 2:], atol=1e-6)


def test_eq_5():
    points = np.array([[0.0], [1], [10], [11]])
    assert silhouette(points, np.array([0, 0, 1, 1])) == pytest.approx((9.5 / 10.5 + 8.5 / 9.5) / 2)
    assert silhouette(points, np.zeros(4, int)) is None
    assert silhouette(points, np.arange(4)) is None


def test_the_silhouette_finds_three_shapes():
    time = np.linspace(0, 1, 60)
    shapes = np.array([time, 1 - time, np.sin(40 * time) + 1]).repeat(10, axis=0)
    sweep = ShapeClusterer().sweep(100 * shapes + np.random.default_rng(0).random(shapes.shape) / 10, 0)
    labels = sweep.labels.reshape(3, 10)
    assert sorted(labels[:, 0]) == [0, 1, 2] and (labels == labels[:, :1]).all()
    assert sweep.zero_split is None


@pytest.mark.parametrize("windows", [np.zeros((12, 8)), np.full((12, 8), 7.3), np.eye(2), np.ones((1, 1))])
def test_windows_with_nothing_to_tell_apart_are_one_cluster(windows):
    assert not ShapeClusterer().sweep(windows, 0).labels.any()


def test_eq_6_and_7():
    on_real, on_made = torch.tensor([0.8]).logit(), torch.tensor([0.25]).logit()
    assert discriminator_loss(on_real, on_made) == pytest.approx(-(math.log(0.8) + math.log(0.75)) / 2)
    assert generator_loss(on_made) == pytest.approx(-math.log(0.25))


def test_eq_8_drops_the_remainder():
    assert block_means(np.array([1.0, 3, 5, 9, 100]), 2).tolist() == [2, 7]


def test_eq_9_pads_with_the_last_point():
    assert replicated(torch.tensor([[2, 7]]), 2, 5).tolist() == [[2, 2, 7, 7, 7]]
