import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cag_training.windows import side_by_side


@given(lengths=st.lists(st.integers(0, 20), min_size=1, max_size=6), steps=st.integers(1, 8))
def test_windows_end_where_their_stretch_does_and_span_no_gap(lengths, steps):
    stretches = [100 * number + np.arange(length) for number, length in enumerate(lengths)]
    expected = [watts[len(watts) % steps :].reshape(-1, steps) for watts in stretches]
    np.testing.assert_array_equal(side_by_side(stretches, steps), np.concatenate(expected), strict=True)
