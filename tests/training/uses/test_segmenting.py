import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_training.uses.change_points import change_points, texture_variances
from cag_training.uses.edges import sharpen

FIRST = np.array([0])


@given(st.lists(st.integers(3, 200), min_size=1, max_size=8), st.integers(0, 99))
def test_every_clear_step_is_found_and_noise_is_not_cut(lengths, seed):
    levels = (np.arange(len(lengths)) % 2).repeat(lengths)
    noisy = levels + np.random.default_rng(seed).normal(0, 0.003, len(levels))
    found = change_points(noisy, np.full(len(levels), 0.01**2), FIRST, penalty=10)
    assert found.tolist() == np.cumsum([0, *lengths[:-1]]).tolist()


def test_no_segment_spans_two_uses():
    assert change_points(np.ones(50), np.ones(50), np.array([0, 20]), penalty=10).tolist() == [0, 20]


def test_dense_spikes_stay_in_one_segment_and_a_lone_one_does_not():
    levels = np.zeros(600)
    levels[10:300:12] = levels[500] = 1
    found = change_points(
        levels, 0.01**2 + texture_variances(levels, 0.03, 10, FIRST, np.isfinite(levels)), FIRST, penalty=10
    )
    assert not ((found > 20) & (found < 280)).any() and {500, 501} <= set(found.tolist())


@pytest.mark.parametrize("full_steps", [1, 2, 9])
def test_a_use_that_switches_within_its_first_and_last_step_has_both_edges(full_steps):
    watts = np.array([600, *[2000] * full_steps, 1200] * 2, np.float32)
    edges = sharpen(watts, np.array([0, full_steps + 2]), standby_w=0, scale_w=watts)
    assert (edges.watts == 2000).all() and edges.shares == pytest.approx([0.3, *[1] * full_steps, 0.6] * 2)
