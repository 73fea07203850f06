"""What chance may excuse comes from the recording, and never from the model's own scatter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import planted
from cag_runtime import CagError
from cag_training.checking import worst_miss
from cag_training.measures import main_scores
from cag_training.storage.run import Run
from cag_training.twins import Comparison
from one_home import read_home

DAYS = 365


@given(seed=st.integers(0, 99), noise=st.floats(0.5, 3))
def test_a_noisier_model_gets_no_wider_allowance(seed, noise):
    rng = np.random.default_rng(seed)
    real, degrees = rng.gamma(4, 25, (1, DAYS, 24)), rng.normal(10, 5, DAYS)
    steady, noisy = (
        main_scores(
            Comparison(real, 100 * rng.lognormal(0, sd, (4, 1, DAYS, 24)), 3600, np.arange(DAYS), degrees)
        )
        for sd in (0, noise)
    )
    for name in ("energy", "clock", "months", "cold", "hot"):
        assert noisy[name].typical <= steady[name].typical * (1 + 1e-9)


@pytest.mark.parametrize(("factor", "right"), [(1, True), (1.12, False), (0.88, False)])
def test_a_lamp_whose_energy_is_off_by_12_percent_is_refused(tmp_path, factor, right):
    rng, watts = np.random.default_rng(0), np.zeros((70, 96))
    for day in watts:
        day[76 + rng.integers(4) :][:12] = rng.normal(60, 1, 12)
    data = planted.table("15min", Lamp=watts.ravel())
    planted.learn(data, tmp_path, epochs=0)
    recording = read_home(data / factor).appliances["Lamp"]
    miss = worst_miss(Run.open(tmp_path / "run").sound_fits(), [recording], [None])
    if right:
        miss.require_right()
    else:
        with pytest.raises(CagError, match=r"Mean power \(W\)"):
            miss.require_right()
