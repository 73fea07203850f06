"""Public recordings as their publishers saved them, against mean powers worked out here in another way."""

import h5py
import numpy as np
import pandas as pd
import pytest

from cag_training.reading import ReadOptions
from one_home import read


def mean_w(recording):
    return recording.watts.mean(dtype=float)


def held_mean(seconds, watts):
    """The mean of a series filled forward second by second; for one usual step at a silence of over 2 min."""
    series = pd.Series(np.asarray(watts, float), np.asarray(seconds)).groupby(level=0).mean()
    lengths = np.diff(series.index)
    return np.repeat(
        series.to_numpy()[:-1], np.where(lengths <= 120, lengths, int(np.median(lengths)))
    ).mean()


def test_tracebase_days(real_data):
    files = sorted((real_data / "native/tracebase").iterdir())
    for chosen in (files[:1], files[1:], files):
        rows = pd.concat([pd.read_csv(file, sep=";", header=None) for file in chosen])
        seconds = pd.to_datetime(rows[0], format="%d/%m/%Y %H:%M:%S").dt.as_unit("s").astype("int64")
        (plug,) = read(chosen).appliances.values()
        assert mean_w(plug) == pytest.approx(held_mean(seconds, rows[1]), rel=2e-3)
        assert plug.hours == pytest.approx(24 * len(chosen), abs=0.2)


def test_refit(real_data):
    rows = pd.read_csv(real_data / "native/refit/House_2.csv")
    dataset = read(real_data / "native/refit")
    assert list(dataset.appliances) == [f"Appliance{n}" for n in range(1, 10)]
    for name, recording in {**dataset.appliances, "Aggregate": dataset.mains}.items():
        assert mean_w(recording) == pytest.approx(held_mean(rows.Unix, rows[name]), rel=2e-3)


def test_redd(real_data):
    dataset = read(real_data / "native/redd")
    for channel, name in ((3, "microwave"), (18, "refrigerator")):
        seconds, watts = np.loadtxt(real_data / f"native/redd/channel_{channel}.dat").T
        assert mean_w(dataset.appliances[name]) == pytest.approx(
            held_mean(seconds.astype(int), watts), rel=2e-3
        )
        assert dataset.appliances[name].hours == pytest.approx(3.7 * 24, rel=0.02)


@pytest.mark.parametrize(("file", "meters", "site"), [("co_test.h5", 3, 1), ("random.h5", 5, None)])
def test_nilmtk(file, meters, site, real_data):
    dataset = read(real_data / "native/nilmtk" / file)
    with h5py.File(real_data / "native/nilmtk" / file) as store:
        for meter in range(1, meters + 1):
            active = store[f"building1/elec/meter{meter}/table"]["values_block_0"][:, 0]
            recording = dataset.mains if meter == site else dataset.appliances[f"meter{meter}"]
            assert mean_w(recording) == pytest.approx(active.mean(dtype=float))


def test_shelly_energy_with_repeated_days_and_a_change_from_ten_minutes_to_one(real_data):
    file = real_data / "native/energy/em_data_phaseA.csv"
    wh = pd.read_csv(file, index_col=0, parse_dates=True).iloc[:, 0].groupby(level=0).first()
    hours = (wh.index[-1] - wh.index[0] + pd.Timedelta("1min")) / pd.Timedelta("1h")
    (meter,) = read(file).appliances.values()
    assert (meter.period_s, len(meter.stretches)) == (600, 1)
    assert mean_w(meter) == pytest.approx(wh.sum() / hours, rel=1e-4)


def test_influxdb_counter_that_is_silent_at_night(real_data):
    (file,) = (real_data / "native/energy").glob("*Chronograf*")
    kwh = pd.read_csv(file, index_col=0, parse_dates=True).iloc[:, 0]
    hours = (kwh.index[-1] - kwh.index[0]) / pd.Timedelta("1h")
    (meter,) = read(file).appliances.values()
    assert mean_w(meter) == pytest.approx(1000 * (kwh.iloc[-1] - kwh.iloc[0]) / hours, rel=1e-5)


def test_clean_tables_come_back_value_for_value(real_data):
    file = real_data / "refit/train/house.csv.gz"
    np.testing.assert_array_equal(read(file).mains.watts, pd.read_csv(file).Aggregate.astype("float32"))
    uvic = read(real_data / "uvic", ReadOptions(period="10s"))
    assert len(uvic.appliances) == 11
    assert {(len(each.stretches), each.steps) for each in uvic.appliances.values()} == {(16, 6000)}
