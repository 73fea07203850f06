"""Which column is the temperature outdoors, and on which scale."""

import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from cag_training.homes.loading import read_homes
from one_home import read_home


@pytest.fixture
def outdoors(house):
    return pd.Series(4 + 5 * np.sin(np.arange(len(house)) * np.pi / 720), house.index).round()


SCALES = {
    "temperature_c": lambda c: c,
    "Temp": lambda c: c,
    "Außentemperatur": lambda c: c.map("{} °C".format),
    "T_out": lambda c: c,
    "Outside temp (°F)": lambda c: c * 1.8 + 32,
    "temperature_K": lambda c: c + 273.15,
    "OutdoorTemperature": lambda c: c + 273.15,
}


@pytest.mark.parametrize("header", SCALES)
def test_the_temperature_outdoors_comes_in_degrees_celsius(header, plugs, outdoors):
    home = read_home(plugs.assign(**{header: SCALES[header](outdoors), "Room temp": 21}), tz="Europe/Berlin")
    assert list(home.appliances) == list(plugs)
    assert (home.columns[header].meaning, home.columns["Room temp"].meaning) == ("temperature", "ignore")
    np.testing.assert_allclose(home.weather.temperature_c, outdoors, atol=1e-6)
    assert home.weather.times_s[0] == home.appliances["Kettle"].origin_s


@pytest.mark.parametrize(
    "columns",
    [
        lambda c: {"temperature": 20 + c / 3},
        lambda c: {"temperature": 5 + c / 9},
        lambda c: {"temperature": 50 + c},
        lambda c: {"temperature": c, "Power": c * 0 + 90},
        lambda c: {"Fridge temperature": c},
        lambda c: {"Outdoor coil temp": c},
    ],
)
def test_other_temperatures_are_taken_only_when_named(columns, plugs, outdoors):
    name = next(iter(columns(outdoors)))
    table = plugs[["Kettle"]].assign(**columns(outdoors))
    assert read_home(table).weather is None
    assert len(read_home(table, columns={name: "temperature"}).weather.times_s) == len(table)


def test_a_column_that_may_be_fahrenheit_waits_for_its_scale(plugs, outdoors):
    table = plugs.assign(Outside_temp=outdoors + 30)
    assert "Outside_temp=fahrenheit" in " ".join(read_home(table).notes)
    for scale, lowest in {"celsius": 29, "fahrenheit": -5 / 3}.items():
        weather = read_home(table, columns={"Outside_temp": scale}).weather
        assert weather.temperature_c.min() == pytest.approx(lowest)


def test_a_long_table_or_a_file_of_its_own_may_hold_the_temperature(plugs, outdoors, tmp_path):
    rows = plugs.add_suffix("_power").assign(outdoor_temperature=outdoors).add_prefix("sensor.")
    rows = rows.melt(var_name="entity_id", value_name="state", ignore_index=False).rename_axis("last_changed")
    assert read_home(rows).weather.temperature_c.tolist() == outdoors.tolist()

    plugs.to_csv(tmp_path / "a.csv")
    plugs.assign(temperature=outdoors - 3).to_csv(tmp_path / "b.csv")
    outdoors.rename("temperature_c").to_csv(tmp_path / "weather.csv")
    lowest = {
        name: home.weather.temperature_c.min() for name, home in read_homes(tmp_path, homes="files").items()
    }
    assert lowest == {"a": -1, "b": -4}


def test_the_weather_option_goes_before_a_column_and_must_meet_the_data(plugs, outdoors, tmp_path):
    (outdoors[::60] + 10).rename("temperature_c").to_csv(tmp_path / "w.csv")
    home = read_home(plugs.assign(temperature=outdoors), weather=tmp_path / "w.csv", tz="Asia/Tokyo")
    assert (home.weather.times_s[0], home.weather.temperature_c.min()) == (
        home.appliances["Kettle"].origin_s,
        9,
    )
    assert home.files == [tmp_path / "w.csv"]
    with pytest.raises(CagError, match="from 2020-01-01 to 2020-01-02"):
        read_home(plugs, weather=(["2020-01-01", "2020-01-02"], [3, 4]))
