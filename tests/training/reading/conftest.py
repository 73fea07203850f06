import numpy as np
import pandas as pd
import pytest

from cag_training.reading import ReadOptions, read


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
