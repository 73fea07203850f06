from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_training.paper.hybrid import HybridBranch, cycle_length, spike_starts, two_levels
from cag_training.paper.method import WindowMethod

PLAIN, SLOW = WindowMethod().intermittent, WindowMethod().continuous
SQUARE = ([0] * 30 + [100] * 20) * 8


@pytest.mark.parametrize("branch", [PLAIN, SLOW, HybridBranch()])
@given(lengths=st.lists(st.integers(1, 120), min_size=1, max_size=4), length=st.integers(4, 100))
def test_no_window_spans_a_gap(recording, branch, lengths, length):
    rng = np.random.default_rng(length)
    stretches = [rng.exponential(50, n).astype(np.float32) for n in lengths]
    windows = replace(branch, length=length)(recording(*stretches)).windows
    assert len(windows) and 1 <= windows.shape[1] <= length
    assert all(any(window.tobytes() in x.tobytes() for x in stretches) for window in windows)


def test_windows_lie_end_to_end(recording):
    cut = replace(PLAIN, length=4)(recording(range(9), range(20, 25)))
    assert cut.windows.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7], [20, 21, 22, 23]]


def test_windows_shrink_to_short_stretches_but_not_to_a_stray_one(recording):
    assert PLAIN(recording(*[np.ones(360)] * 5, np.ones(560), np.ones(9))).windows.shape[1] == 360
    assert PLAIN(recording(np.ones(5000), np.ones(9))).windows.shape[1] == 436


def test_slow_windows_overlap_only_past_the_horizon(recording):
    assert SLOW(recording(range(4500))).windows[:, 0].tolist() == [0, 1000, 2000]
    assert SLOW(recording(range(600), range(600, 1600))).windows[:, 0].tolist() == [0, 600]


def test_eq_10_finds_a_square_wave_and_its_cycle(recording):
    assert two_levels(recording(SQUARE), 10) == (0, 100)
    assert cycle_length(recording(SQUARE), 50) == 50
    cut = HybridBranch()(recording(SQUARE))
    assert (cut.branch.generator, cut.windows.shape[1], cut.spacing) == ("TransposedGenerator", 100, None)


def test_no_cycle_is_measured_across_a_gap(recording):
    assert cycle_length(recording([0, 9, 9], [0, 9, 0]), 5) is None


def test_eq_11_ignores_zeros(recording):
    watts = np.zeros(600)
    watts[[100, 300, 500]] = 10, 20, 30
    assert HybridBranch(quantile=0.5)(recording(watts)).windows.max(axis=1).tolist() == [20, 30]


def test_spike_windows_are_centred_and_stay_inside():
    watts = np.zeros(40)
    watts[[0, 10, 20, 22, 39]] = 9, 1, 9, 8, 9
    assert spike_starts(watts, 5, 6).tolist() == [0, 17, 34]


def test_spikes_keep_their_spacing_and_baseline(recording):
    watts = np.tile(np.r_[np.full(50, 5), np.full(12, 6), 500, np.full(37, 5)], 10)
    cut = HybridBranch()(recording(watts))
    assert cut.branch.generator == "DenseGenerator"
    assert (cut.windows.shape[1], cut.spacing, cut.baseline_w) == (32, 100, 5)
    assert (cut.windows[:, 16] == 500).all()
