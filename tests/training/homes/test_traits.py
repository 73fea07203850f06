import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime.draws import derive, root
from cag_runtime.errors import CagError
from cag_runtime.homes.parameters import draw_traits
from cag_runtime.model.schema import from_plain, to_json
from cag_runtime.model.traits import Traits
from cag_training.homes.traits import fit_traits

KEYS = derive(root(0), np.arange(4000))


def correlated(homes, seed=0):
    size, own, other = np.random.default_rng(seed).normal(size=(3, homes))
    return {"size": 400 * np.exp(0.6 * size), "uses": 5 + 0.8 * size + 0.6 * own, "share": other.clip(0, 1)}


def test_new_homes_keep_each_traits_distribution_and_their_correlation():
    table = correlated(300)
    size, uses, share = draw_traits(fit_traits(table, 0), KEYS).T
    assert size.mean() == pytest.approx(table["size"].mean(), rel=0.03)
    assert size.std() == pytest.approx(table["size"].std(), rel=0.1)
    assert np.corrcoef(np.log(size), uses)[0, 1] == pytest.approx(0.8, abs=0.06)
    assert (share == 0).mean() == pytest.approx((table["share"] == 0).mean(), abs=0.07)


@pytest.mark.parametrize("homes", [12, 100])
def test_two_kinds_of_home_stay_apart(homes):
    kind = np.arange(homes) % 2
    noise = np.random.default_rng(1).normal(size=(5, homes))
    table = {"kw": 3.6 + 7.4 * kind + 0.2 * noise[0], "hour": 22 - 14 * kind + 0.5 * noise[1]}
    table |= {"kwh": 8 + 12 * kind + noise[2], "a": noise[3], "b": noise[4]}
    kw, hour, *_ = draw_traits(fit_traits(table, 0), KEYS).T
    slow, fast = (kw < 5.5) & (hour > 18), (kw > 9) & (hour < 12)
    assert slow.mean() > 0.42 and fast.mean() > 0.42
    assert ((kw < 5.5) & (hour < 12)).mean() < 0.005


def test_two_kinds_are_found_among_many_traits_that_say_nothing():
    noise = np.random.default_rng(2).normal(size=(30, 40))
    table = {f"trait {i}": row + 12 * (np.arange(40) % 2) * (i < 2) for i, row in enumerate(noise)}
    one, other, *_ = draw_traits(fit_traits(table, 0), KEYS).T
    assert ((one > 6) == (other > 6)).mean() > 0.98


def test_an_outlier_does_not_come_back_and_no_home_is_in_the_law():
    table = correlated(30)
    table["size"][0] = 50_000
    distribution = fit_traits(table, 0)
    assert draw_traits(distribution, KEYS)[:, 0].max() < 1.5 * table["size"][1:].max()
    assert distribution.values.shape[1] <= 30 // 3 + 2
    assert np.abs(distribution.values[1][:, None] - table["uses"]).min() > 1e-4


@settings(max_examples=6, deadline=None, derandomize=True)
@given(homes=st.integers(6, 25), seed=st.integers(0, 99))
def test_any_table_gives_a_distribution_that_is_saved_whole_and_drawn_by_key(homes, seed):
    table = correlated(homes, seed) | {"same": np.full(homes, 0.1), "unknown": np.full(homes, np.nan)}
    table["uses"][::4] = np.nan
    distribution = fit_traits(table, seed)
    drawn = draw_traits(distribution, KEYS[:200])
    assert np.array_equal(
        draw_traits(from_plain(Traits, json.loads(to_json(distribution))), KEYS[7:8]), drawn[7:8]
    )
    assert drawn[:, 0].min() > 0 and drawn[:, 2].min() >= 0 and drawn[:, 2].max() <= 1
    assert np.isfinite(drawn).all() and (drawn[:, 3] == 0.1).all()


def test_too_few_homes_are_refused():
    with pytest.raises(CagError, match="5 homes are too few"):
        fit_traits(correlated(5), 0)
