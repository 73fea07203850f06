"""Totals, sums and labelled tables, in memory."""

import tracemalloc

import numpy as np
import pytest

from cag_runtime import CagError, Sampler, batches

# Summer time begins an hour into these profiles.
OPTIONS = {"seed": 0, "first": 7, "start": "2027-03-28T01:00", "period": "15min"}


@pytest.fixture(scope="module")
def full(sampler):
    return sampler.sample(9, **OPTIONS)


@pytest.mark.parametrize("jobs", [1, 2])
def test_total_keeps_only_the_total(sampler, full, jobs):
    totals = sampler.sample(9, total=True, jobs=jobs, **OPTIONS)
    assert list(totals) == ["total"]
    assert np.array_equal(totals["total"], full.total) and np.array_equal(totals.total, full.total)


def test_a_sum_is_the_same_however_it_is_cut(sampler, full, monkeypatch):
    summed = sampler.sample(9, sum=True, **OPTIONS)
    monkeypatch.setattr(batches, "BATCH_VALUES", 200)
    cut = sampler.sample(9, sum=True, jobs=2, **OPTIONS)
    for name, watts in full.items():
        np.testing.assert_allclose(summed[name], watts.sum(axis=0, dtype=float, keepdims=True), rtol=1e-6)
        assert np.array_equal(cut[name], summed[name])
    assert np.array_equal(sampler.sample(9, sum=True, total=True, **OPTIONS)["total"], summed.total)


def test_a_sum_takes_no_memory_per_home(sampler):
    peaks = []
    for n in (batches.BATCH_UNITS, 8 * batches.BATCH_UNITS):
        tracemalloc.start()
        sampler.sample(n, appliances=["Kettle"], seed=0, sum=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_pandas_has_the_local_time(full):
    frame = full.to_pandas()
    assert list(frame) == list(full) and frame.index.names == ["profile", "time"]
    kettle = frame.loc[8, "Kettle"]
    assert np.array_equal(kettle, full["Kettle"][1])
    assert [x.isoformat() for x in kettle.index[3:5]] == [
        "2027-03-28T01:45:00+01:00",
        "2027-03-28T03:00:00+02:00",
    ]


def test_xarray_has_the_local_time_and_goes_to_netcdf(full, tmp_path):
    xr = pytest.importorskip("xarray", reason="needs the xarray extra")
    data = full.to_xarray()
    assert np.array_equal(data["Kettle"].sel(profile=8), full["Kettle"][1])
    assert data.time.dt.hour[3:5].values.tolist() == [1, 3] and np.array_equal(data.utc, full.times)
    assert np.array_equal(data["Fridge"].sel(time="2027-03-28T03:00"), full["Fridge"][:, 4])
    by_hour = data["Fridge"].groupby("time.hour").mean()
    np.testing.assert_allclose(by_hour.sel(hour=3), full["Fridge"][:, 4:8].mean(axis=1), rtol=1e-5)
    pytest.importorskip("netCDF4")
    data.to_netcdf(tmp_path / "x.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "x.nc"), data)


def test_admd_is_the_mean_peak_per_home_of_separate_groups(sampler, full):
    fours = [full.total[rows].sum(axis=0).max() / 4 for rows in (slice(4), slice(4, 8))]
    wanted = {1: full.total.max(axis=1).mean(), 4: np.mean(fours), 9: full.total.mean(axis=0).max()}
    assert full.admd([1, 4, 9]) == pytest.approx(wanted, rel=1e-5)
    with pytest.raises(CagError, match="from 1 to 9, not 10"):
        full.admd([10])
    with pytest.raises(CagError, match="needs each home"):
        sampler.sample(9, sum=True).admd([1])


def test_gain_raises_each_homes_mains_and_nothing_else(sampler, model_path, full):
    homes = Sampler.from_scenario({"appliances": [{"model": str(model_path)}], "gain": [1.1, 1.3]})
    made, gains = homes.sample(9, **OPTIONS), homes.homes(9, seed=0, first=7)["mains.gain"]
    assert np.array_equal(made.total, full.total) and np.array_equal(made.net, full.total)
    assert np.array_equal(made.mains, full.total * gains[:, None]) and not made.solar.any()
    assert 1.1 < gains.min() < gains.max() - 0.1 < 1.2 and homes.identity != sampler.identity
    assert np.array_equal(homes.stream(9, **OPTIONS).take(5).mains, made.mains[:, :5])
