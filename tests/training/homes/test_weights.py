import numpy as np
import pytest

from cag_training.homes.traits import fit_traits
from cag_training.homes.weights import home_weights, narrowed

READINGS = list(np.random.default_rng(0).integers(0, 3000, (36, 200)).astype(np.float32))


def test_the_same_readings_and_seed_give_the_same_weights_in_any_order():
    weights = home_weights(READINGS, 0)
    assert np.array_equal(home_weights([x + 1e-3 for x in READINGS[::-1]], 0), weights[::-1])
    assert weights.min() > 0 and weights.max() < 2 and weights.std() == pytest.approx(0.5, abs=0.1)


def test_any_change_gives_every_home_a_new_weight():
    weights, changed = home_weights(READINGS, 0), READINGS[-1] + (np.arange(200) == 7)
    others = (
        home_weights(READINGS, 1),
        home_weights(READINGS[:-1], 0),
        home_weights([*READINGS[:-1], changed], 0),
    )
    assert all(abs(np.corrcoef(x[:35], weights[:35])[0, 1]) < 0.45 for x in others)


def test_no_knot_is_a_plain_mean_of_homes_and_no_share_is_a_count():
    sizes = np.sort(np.random.default_rng(1).lognormal(6, 0.2, 36)) * np.repeat([1, 5], 18)
    traits = fit_traits({"size": sizes, "other": np.arange(36.0) % 7}, 0, home_weights(READINGS, 0))
    plain_means = np.r_[
        [sizes[first : first + count].mean() for count in (1, 2, 3) for first in (0, 36 - count)]
    ]
    assert np.abs(traits.values[0][:, None] / plain_means - 1).min() > 1e-3
    assert len(traits.weights) > 1 and np.abs(traits.weights * 36 - np.rint(traits.weights * 36)).min() > 0.01


def test_weights_keep_the_mean_of_a_few_unlike_homes_and_stay_as_they_are_for_many():
    mean_w = np.array([1.0, 2, 5, 6, 41])
    drawn = [narrowed(home_weights(READINGS[:5], seed), mean_w) for seed in range(200)]
    assert max(abs(np.average(mean_w, weights=x) / mean_w.mean() - 1) for x in drawn) < 0.25
    many = home_weights(READINGS, 0)
    assert np.allclose(narrowed(many, np.linspace(50, 150, len(many))), many)
