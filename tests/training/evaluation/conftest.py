import numpy as np
import pandas as pd
import pytest

import cag_training

DAY = 288  # Steps of 5 minutes.


@pytest.fixture(scope="session")
def home():
    """Makes days of a home whose heater runs for about an hour, three times a day."""

    def make(days, seed, start="2026-01-05"):
        rng, heater = np.random.default_rng(seed), np.zeros((days, DAY))
        for day in heater:
            for hour in (7, 13, 19):
                at, steps = hour * 12 + rng.integers(-12, 12), rng.integers(10, 15)
                day[at : at + steps] = 1000 + rng.normal(0, 20, steps)
        times = pd.date_range(start, periods=heater.size, freq="5min")
        return pd.DataFrame({"Heater": heater.ravel(), "Modem": 7.3, "Spare": 0.0}, times)

    return make


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    def fit(data, **options):
        folder = tmp_path_factory.mktemp("model")
        cag_training.fit(data, folder / "run", jobs=1, **options)
        return cag_training.export(folder / "run", folder / "model.json")

    return fit


@pytest.fixture(scope="session")
def manifest(home, fitted):
    return fitted(home(14, 0), epochs=60)
