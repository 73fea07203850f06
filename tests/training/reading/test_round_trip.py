"""What CAG writes, CAG reads."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from cag_runtime import Sampler
from cag_runtime.writers import write
from cag_training.reading import ReadOptions, read_all
from one_home import read

ENDINGS = ["npz", "csv", "csv.gz", "parquet", "h5", "nilmtk.h5"]
# Names that would mean something else in anyone else's table.
NAMES = {"=Kettle": "Kettle", "Voltage (kW)": "Refrigerator"}


@cache
def sampler_with(noise_w):
    entries = [{"appliance": appliance, "name": name} for name, appliance in NAMES.items()]
    return Sampler.from_scenario({"appliances": entries, "noise_w": noise_w})


@pytest.mark.parametrize("noise_w", [0, 5])
@pytest.mark.parametrize("ending", ENDINGS)
def test_each_profile_comes_back_as_a_stretch_on_its_weekday(ending, noise_w, tmp_path):
    sampler = sampler_with(noise_w)
    request = sampler.request(3, "2h", seed=1, start="2027-03-17T06:30", period="1min", tz="Europe/Berlin")
    write(sampler, request, tmp_path / f"out.{ending}", events=tmp_path / "uses.csv")
    written = sampler.generate(request)

    dataset = read(tmp_path, ReadOptions(tz="Europe/Berlin" if "csv" in ending else None))

    assert list(dataset.appliances) == list(NAMES)
    for recording, watts in zip(
        [*dataset.appliances.values(), dataset.mains], [*written.values(), written.mains], strict=True
    ):
        assert (recording.period_s, recording.tz) == (60, "Europe/Berlin")
        np.testing.assert_allclose([stretch.watts for stretch in recording.stretches], watts, atol=1e-3)
        starts = [recording.origin_s + 60 * stretch.start for stretch in recording.stretches]
        local = pd.to_datetime(starts, unit="s", utc=True).tz_convert(recording.tz).strftime("%F %R")
        assert list(local) == ["2027-03-17 06:30", "2027-03-24 06:30", "2027-03-31 06:30"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_profile_may_be_a_home(ending, tmp_path):
    sampler = sampler_with(0)
    request = sampler.request(3, "2h", seed=1, period="1min")
    write(sampler, request, tmp_path / f"out.{ending}")
    homes = read_all(tmp_path, ReadOptions(homes="building" if "nilmtk" in ending else "profile"))
    watts = [home.mains.watts for home in homes.values()]
    np.testing.assert_allclose(watts, sampler.generate(request).total, atol=1e-3)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_name_with_a_slash_comes_back(ending, tmp_path):
    sampler = Sampler.from_scenario({"appliances": [{"appliance": "Router", "name": "Washer/Dryer"}]})
    write(sampler, sampler.request(1, "1h", seed=1), tmp_path / f"out.{ending}")
    assert list(read(tmp_path).appliances) == ["Washer/Dryer"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_profiles_of_a_whole_week_do_not_touch(ending, tmp_path):
    sampler = sampler_with(0)
    write(sampler, sampler.request(2, "7d", seed=1, period="1h"), tmp_path / f"out.{ending}")
    (kettle,) = read(tmp_path, ReadOptions(appliances=("=Kettle",))).appliances.values()
    assert [(stretch.start, stretch.stop) for stretch in kettle.stretches] == [(0, 168), (336, 504)]
