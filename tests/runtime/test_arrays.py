import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.arrays import copy_runs, unroll

LENGTHS = st.sampled_from([-3, 0, 1, 7, 8, 9, 63, 64, 65, 511, 512]) | st.integers(0, 1500)


@given(runs=st.lists(st.tuples(st.integers(0, 500), st.integers(0, 3), LENGTHS), max_size=12))
def test_copy_runs_copies_each_run_and_nothing_else(runs):
    starts, gaps, lengths = np.array(runs, np.int64).reshape(-1, 3).T
    ends = (gaps + lengths.clip(0)).cumsum()
    places, source = ends - lengths.clip(0), np.arange(1, 2001, dtype=np.float32)
    target, wanted = np.zeros((2, ends.max(initial=0)), np.float32)
    for start, place, length in zip(starts, places, lengths.clip(0), strict=True):
        wanted[place : place + length] = source[start : start + length]
    copy_runs(source, starts, target, places, lengths)
    assert np.array_equal(target, wanted)


@given(counts=st.lists(st.integers(0, 5), max_size=12))
def test_unroll_numbers_the_members_of_groups_of_any_size(counts):
    wanted = [(group, place) for group, count in enumerate(counts) for place in range(count)]
    assert list(zip(*unroll(np.array(counts, np.int64)), strict=True)) == wanted
