"""Whatever was recorded when, the appliances and the rest of the mains add up to the home."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime.errors import CagError
from one_home import read_home

STEPS = 1500
TIMES = pd.date_range("2024-01-01", periods=STEPS, freq="10min")


def load(rng, watts, share):
    return np.repeat(rng.random(STEPS // 3) < share, 3) * rng.normal(watts, watts / 100, STEPS)


def total_w(table):
    return sum(recording.watts.mean(dtype=float) for recording in read_home(table).appliances.values())


@pytest.mark.parametrize(
    "spans", [[(0, 750), (750, 1500)], [(0, 500), (490, 1000), (1000, 1500)], [(0, 900)]]
)
def test_plugs_that_were_never_recorded_together(spans):
    rng = np.random.default_rng(0)
    plugs = pd.DataFrame({f"Plug {n}": load(rng, 900, 0.1) for n in range(len(spans))}, TIMES)
    mains = plugs.sum(axis=1) + 200 + load(rng, 300, 0.3)
    for name, (start, stop) in zip(plugs, spans, strict=True):
        plugs[name] = plugs[name].iloc[start:stop]
    assert total_w(plugs.assign(mains=mains)) == pytest.approx(mains.mean(), rel=2e-3)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**16),
    rest_w=st.sampled_from([0, 30, 400]),
    extras=st.sets(st.sampled_from(["copy", "subtotal", "stranger", "late", "moved", "spike"])),
)
def test_what_is_learned_never_adds_up_to_more_than_the_mains(seed, rest_w, extras):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: load(rng, rng.uniform(50, 2500), 0.2) for name in "abc"}, TIMES)
    table["mains"] = table.sum(axis=1) + rest_w + load(rng, rest_w, 0.3)
    changes = {
        "copy": lambda: {"x": table.mains},
        "subtotal": lambda: {"y": table.a + table.b},
        "stranger": lambda: {"z": load(rng, 1000, 0.3)},
        "late": lambda: {"mains": table.mains.shift(1)},
        "moved": lambda: {"a": table.a.iloc[:700], "b": table.b.iloc[700:]},
        "spike": lambda: {"c": table.c.mask(np.arange(STEPS) == 77, 65_535)},
    }
    for extra in sorted(extras):
        table = table.assign(**changes[extra]())
    try:
        learned_w = total_w(table)
    except CagError as error:
        assert "--column" in str(error) and extras & {"stranger", "late", "moved"}
    else:
        assert 0.989 <= learned_w / table.mains.mean() <= 1.03  # Meters agree to within 3%.
