import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.draws import Choices, RaggedChoices, derive, normal, root

EVERY_DRAW = (np.arange(2**16) + 0.5) / 2**16
WEIGHTS = st.lists(st.floats(1e-9, 1e6), min_size=1, max_size=6)


@given(table=st.lists(WEIGHTS, min_size=1, max_size=4))
def test_ragged_choices_follow_their_own_rows_weights_for_few_draws_and_many(table):
    rows = np.arange(len(table)).repeat([len(weights) for weights in table])
    outcomes = np.concatenate([np.arange(len(weights)) for weights in table])
    choices = RaggedChoices(rows[::-1], np.concatenate(table)[::-1], outcomes[::-1])
    for row, weights in enumerate(table):
        drawn = choices.draw(np.full(2**16, row), EVERY_DRAW)
        assert np.bincount(drawn, minlength=len(weights)) / 2**16 == pytest.approx(
            weights / np.sum(weights), abs=2**-15
        )
        assert np.array_equal(choices.draw(np.full(16, row), EVERY_DRAW[::4369]), drawn[::4369])


@pytest.mark.parametrize("narrow", [[1.0, 3.0], [0.0, 0.0]])
def test_a_narrow_table_never_draws_from_beyond_its_width(narrow):
    choices, draws = Choices(np.array(narrow), np.ones(5)), EVERY_DRAW
    for row, outcomes in enumerate([{0, 1}, {0, 1, 2, 3, 4}]):
        rows = np.full(2**16, row)
        assert set(choices.draw(rows, draws)) == outcomes
        assert np.array_equal(choices.draw(rows, draws, np.ones((2**16, 5))), choices.draw(rows, draws))


def test_normals_are_standard_and_finite_for_any_key():
    values = normal(derive(root("test"), np.arange(10**6)))
    assert np.quantile(values, [0.001, 0.16, 0.5, 0.975]) == pytest.approx([-3.09, -0.994, 0, 1.96], abs=0.02)
    assert np.isfinite(normal(np.array([0, 2**32 - 1, 2**64 - 1], np.uint64))).all()
