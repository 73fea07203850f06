import shlex

import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from cag_training.reading import ReadOptions
from one_home import read, read_home


@pytest.fixture
def home():
    """Two appliances every 10 s, over the midnight that begins 14 March 2024."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-03-13 23:50", periods=120, freq="10s"),
            "Fridge": (80 + rng.normal(0, 2, 120)).round(1),
            "Kettle": np.where(np.arange(120) % 40 < 10, 2150.5, 0),
        }
    )


@pytest.fixture
def house():
    """Four days by the minute: three appliances, the `rest` of the home, its total `load`, and the `sun`."""
    rng, steps = np.random.default_rng(1), 4 * 1440

    def uses(count, minutes, watts):
        power = np.zeros(steps)
        for start in rng.choice(steps // minutes // 2, count, replace=False) * 2 * minutes + rng.integers(9):
            power[start : start + minutes] = watts
        return power * rng.normal(1, 0.01, steps)

    table = pd.DataFrame(
        {
            "Kettle": uses(16, 3, 2100),
            "Fridge": (np.arange(steps) % 53 < 19) * rng.normal(90, 1, steps),
            "Washer": uses(5, 70, 800),
            "rest": rng.normal(180, 3, steps) + uses(30, 25, 450) + uses(9, 12, 1500),
        },
        pd.date_range("2024-06-13", periods=steps, freq="1min", name="time"),
    ).round(1)
    daylight = np.sin((np.arange(steps) / 60 % 24 - 6) * np.pi / 13).clip(0) * (np.arange(steps) % 1440 > 300)
    clouds = np.interp(np.arange(steps), np.arange(0, steps, 40), rng.uniform(0.5, 1, steps // 40))
    return table.assign(load=table.sum(axis=1).round(1), sun=(3000 * daylight * clouds).round())


@pytest.fixture
def plugs(house):
    return house[["Kettle", "Fridge", "Washer"]]


@pytest.fixture
def learned():
    """The mean watts of everything that would be learned from the data."""

    def learned(data, **options):
        appliances = read_home(data, **options).appliances
        return {name: recording.watts.mean(dtype=float) for name, recording in appliances.items()}

    return learned


@pytest.fixture
def truth(house, plugs):
    """What should be learned from the house's plugs and its mains."""
    return pytest.approx({**plugs.mean(), "Unmetered": house.rest.mean()}, rel=2e-3)


@pytest.fixture
def ways_out():
    """The options that the refusal of the data offers, each as the words that a shell would make of it."""

    def ways_out(data, **options):
        with pytest.raises(CagError) as error:
            read_home(data, **options)
        return [shlex.split(line, comments=True) for line in str(error.value).splitlines()[1:]]

    return ways_out


@pytest.fixture
def advice(ways_out):
    """The first --column option with which the data is refused."""
    return lambda data, **options: next(way[1] for way in ways_out(data, **options) if way[0] == "--column")


@pytest.fixture
def read_text(tmp_path):
    """Save text as a file, and read it with these options."""

    def read_text(text, name="plug.csv", **options):
        (tmp_path / name).write_text(text, options.get("encoding", "utf-8"), newline="")
        return read(tmp_path / name, ReadOptions(**options))

    return read_text


@pytest.fixture
def is_home(home):
    """Check that a dataset holds exactly the `home` table."""

    def is_home(dataset):
        assert sorted(dataset.appliances) == ["Fridge", "Kettle"]
        for name, recording in dataset.appliances.items():
            (stretch,) = recording.stretches
            assert recording.period_s == 10
            assert recording.origin_s + 10 * stretch.start == 1_710_373_800
            assert stretch.watts.dtype == np.float32
            np.testing.assert_allclose(stretch.watts, home[name], rtol=1e-6)

    return is_home
