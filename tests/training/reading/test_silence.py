"""Silence that means off, or unchanged, and silence that is an outage."""

import numpy as np
import pandas as pd
import pytest

from cag_training.reading import ReadOptions
from one_home import read


def long(table):
    return table.melt(ignore_index=False, var_name="Name", value_name="Watts").sort_index(kind="stable")


@pytest.mark.parametrize("period", ["1min", "1h"])
@pytest.mark.parametrize(
    "form",
    [
        lambda t: long(t).query("Watts > 0"),
        lambda t: t.where(t > 0),
        lambda t: (
            long(t)
            .query("Watts > 0")
            .rename(columns={"Watts": "Avg Wattage"})
            .assign(**{"Device ID": lambda r: r.Name.str[::-1]})
        ),
    ],
)
def test_a_table_with_no_rows_for_what_is_off(form, period, house, plugs, learned, truth):
    assert learned(form(plugs.assign(Total=house.load).resample(period).mean())) == truth


def test_an_outage_in_a_long_table_stays_a_gap(house, learned):
    table = pd.DataFrame({"Modem": 8.0, "Fridge": house.Fridge + 1.2, "mains": house.load + 10})
    table.loc[table.index.day != 14, "Modem"] = np.nan
    assert learned(long(table).dropna())["Modem"] == 8


def write_channels(folder, **meters):
    (folder / "labels.dat").write_text("".join(f"{n} {name}\n" for n, name in enumerate(meters, 1)))
    for number, watts in enumerate(meters.values(), 1):
        seconds = watts.index.as_unit("s").astype("int64") + number
        watts.set_axis(seconds).to_csv(folder / f"channel_{number}.dat", sep=" ", header=False)
    return folder


@pytest.mark.parametrize("minutes_around", [0, 5])
@pytest.mark.parametrize("running", ["load", "Fridge"])
def test_a_plug_that_logs_only_while_its_socket_is_on(running, minutes_around, house, tmp_path, learned):
    powered = house.Washer.rolling(2 * minutes_around + 1, center=True, min_periods=1).max() > 0
    name = running.replace("load", "aggregate")
    write_channels(tmp_path, **{name: house[running], "iron": house.Washer[powered]})
    assert learned(tmp_path)["iron"] == pytest.approx(house.Washer.mean(), rel=0.1)
    assert learned(tmp_path, max_gap="2min", columns={name: "ignore"})["iron"] > 600


def test_a_plug_that_falls_out_while_its_appliance_runs_on_has_gaps(house, tmp_path, learned):
    heard = np.arange(len(house)) % 200 < 53
    write_channels(tmp_path, aggregate=house.Fridge * 4 + 200, freezer=house.Fridge[heard] * 4)
    assert learned(tmp_path)["freezer"] == pytest.approx(4 * house.Fridge.mean(), rel=0.03)


@pytest.mark.parametrize("beat_s", [60, 300, 3600])
@pytest.mark.parametrize("report_s", [5, 30])
@pytest.mark.parametrize("use_s", [120, 3000])
def test_an_idle_heartbeat_is_not_the_period(beat_s, report_s, use_s):
    rng, starts = np.random.default_rng(0), np.array([7, 31, 55]) * 3600 + 1210
    beats = np.arange(0, 72 * 3600, beat_s)
    beats = beats[((beats[:, None] < starts) | (beats[:, None] > starts + use_s)).all(axis=1)]
    reports = (starts[:, None] + np.arange(0, use_s, report_s)).ravel()
    seconds = np.r_[beats, starts + use_s, reports]
    watts = np.r_[np.ones(len(beats) + 3), rng.normal(2000, 15, len(reports)).round()]
    plug = read(pd.DataFrame({"time": 1_710_374_400 + seconds, "Washer": watts})).appliances["Washer"]
    assert (plug.period_s, len(plug.stretches)) == (10, 1)
    assert np.count_nonzero(plug.watts > 1900) == 3 * use_s / 10


@pytest.mark.parametrize(("day", "stamped_at_end"), [("2025-03-03", False), ("2026-03-02", True)])
def test_home_assistant_leaves_out_repeated_hourly_means(day, stamped_at_end):
    means = pd.Series([0] * 9 + [500, 40, 40, 40, 40, 40, 0, 0, 0, 700, np.nan, np.nan, 300, 0, 9.0])
    times = pd.date_range(day, periods=len(means), freq="1h", tz="UTC") + pd.Timedelta(
        hours=int(stamped_at_end)
    )
    rows = pd.DataFrame({"entity_id": "sensor.oven_power", "state": means, "last_changed": times})
    oven = read(rows[(means != means.shift(1)) | (means != means.shift(2))].dropna()).appliances["oven"]
    assert oven.watts.tolist() == means.dropna().tolist()
    assert oven.origin_s + 3600 * oven.stretches[0].start == pd.Timestamp(day).timestamp()


def test_unix_times_that_skip_an_hour_in_spring_are_a_wall_clock():
    moments = pd.date_range("2014-03-29", periods=432, freq="10min", tz="Europe/London")
    for stamps in (moments, moments.tz_localize(None)):
        table = pd.DataFrame({"Unix": stamps.as_unit("s").astype("int64"), "Fan": np.arange(432) % 7 * 9})
        (stretch,) = read(table, ReadOptions(tz="Europe/London")).appliances["Fan"].stretches
        assert (stretch.start, stretch.watts.tolist()) == (0, table.Fan.tolist())
