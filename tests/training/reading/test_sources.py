"""Files of known programs and data sets, in small made-up copies of their forms."""

import pickle

import h5py
import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from cag_training.reading import ReadOptions
from one_home import read

pytestmark = pytest.mark.filterwarnings("ignore:serializing objects with pickle")

HISTORY = """entity_id,state,last_changed
sensor.kettle_power,31.5,2026-01-04T21:00:00.000Z
sensor.kettle_power,2.5,2026-01-04T22:00:00.000Z
sensor.kettle_power,0.1,2026-01-04T23:00:00.000Z
sensor.kettle_power,0,2026-01-05T00:00:10.000Z
sensor.kettle_power,2000,2026-01-05T07:00:05.000Z
sensor.kettle_power,0,2026-01-05T07:03:05.000Z
sensor.kettle_power,unavailable,2026-01-05T12:00:00.000Z
sensor.kettle_power,0,2026-01-05T13:00:00.000Z
sensor.kettle_energy,10.0,2026-01-05T00:00:10.000Z
sensor.kettle_energy,10.1,2026-01-05T07:03:00.000Z
sensor.kettle_voltage,231,2026-01-05T00:00:10.000Z
sensor.hall_illuminance,12,2026-01-05T00:00:10.000Z
sensor.tv_total_consumption,12,2026-01-05T00:00:10.000Z
switch.kettle,on,2026-01-05T00:00:10.000Z
sensor.tv_current_consumption,1.5,2026-01-05T00:00:10.000Z
sensor.tv_current_consumption,90,2026-01-05T19:59:50.000Z
"""


def test_home_assistant_states_hold_until_they_change_or_become_unavailable(read_text):
    dataset = read_text(HISTORY)
    assert list(dataset.appliances) == ["kettle", "tv"]
    kettle = dataset.appliances["kettle"]
    assert [(stretch.start, stretch.stop) for stretch in kettle.stretches] == [(1, 4320), (4680, 7200)]
    assert kettle.watts.sum() * kettle.period_s == 2000 * 180
    for left_out in ("3 hourly means", "switch.kettle", "kettle_voltage", "kettle_energy", "--tz"):
        assert left_out in " ".join(dataset.notes)


def test_home_assistant_hourly_means_are_kept_at_an_hourly_period(read_text):
    assert read_text(HISTORY, period="1h").appliances["kettle"].watts[:2].tolist() == [31.5, 2.5]


def write_house(folder, scale=1):
    folder.mkdir()
    (folder / "labels.dat").write_text("1 mains\n2 mains\n3 lighting\n4 lighting\n5 oven\n")
    for channel, (step, watts) in enumerate([(1, 100), (1, 200), (5, 30), (5, 40), (5, 50)], 1):
        rows = [f"{1303100000 + second} {scale * watts}.00\n" for second in range(0, 100, step)]
        (folder / f"channel_{channel}.dat").write_text("".join(rows))
    (folder / "channel_5_button_press.dat").write_text("1303100000 1\n")


def means(dataset):
    return {name: recording.watts.mean() for name, recording in dataset.appliances.items()}


def test_a_redd_house(tmp_path):
    write_house(tmp_path / "house_1")
    dataset = read(tmp_path)
    assert means(dataset) == {"lighting_3": 30, "lighting_4": 40, "oven": 50}
    assert dataset.mains.watts.tolist() == [300] * 20
    assert tmp_path / "house_1" / "labels.dat" in dataset.files


def test_one_of_several_houses_must_be_chosen(tmp_path):
    write_house(tmp_path / "house_1")
    write_house(tmp_path / "house_2", scale=2)
    with pytest.raises(CagError, match="--building 1\n  --building 2"):
        read(tmp_path)
    assert means(read(tmp_path, ReadOptions(building=2, appliances=("oven",)))) == {"oven": 100}


def test_tracebase_days_come_first_and_join(tmp_path):
    (tmp_path / "dev_A1_2012.06.01.csv").write_text("01/06/2012 23:59:50;70;1\n01/06/2012 23:59:55;70;1\n")
    (tmp_path / "dev_A1_2012.06.02.csv").write_text("02/06/2012 00:00:00;80;1\n02/06/2012 00:00:05;80;1\n")
    plug = read(tmp_path).appliances["dev_A1"]
    assert [stretch.watts.tolist() for stretch in plug.stretches] == [[70, 70, 80, 80]]
    assert plug.origin_s == pd.Timestamp("2012-06-01").timestamp()


@pytest.mark.parametrize(
    ("shape", "how"),
    [
        (lambda t: t, {}),
        (lambda t: t.set_index("time"), {}),
        (lambda t: t.set_index("time").tz_localize("UTC").tz_convert("Europe/Paris"), {}),
        (lambda t: t.set_index("time").tz_localize("UTC").tz_convert("Europe/Paris"), {"format": "table"}),
        (lambda t: t, {"format": "table", "data_columns": True, "complib": "blosc", "complevel": 5}),
        (lambda t: t.melt("time", var_name="device"), {"format": "table"}),
        (lambda t: t.melt("time", var_name="device").astype({"device": "category"}), {"format": "table"}),
    ],
)
def test_hdf5_from_pandas(shape, how, home, tmp_path, is_home):
    table = shape(home)
    table.to_hdf(tmp_path / "home.h5", key="home", **how)
    dataset = read(tmp_path / "home.h5")
    is_home(dataset)
    assert dataset.appliances["Fridge"].tz == str(getattr(table.index, "tz", None) or "UTC")


def test_hdf5_of_plain_arrays(home, tmp_path, is_home):
    with h5py.File(tmp_path / "home.h5", "w") as store:
        store["time"], store["Fridge"] = 1_710_373_800 + 10 * np.arange(120), home.Fridge
        store.create_dataset("Kettle", data=home.Kettle / 1000).attrs["units"] = "kW"
        store["loop"] = store["/"]
    is_home(read(tmp_path / "home.h5"))


def pickled(value):
    return np.bytes_(pickle.dumps(value, 0))


@pytest.fixture
def nilmtk_store(home, tmp_path):
    path, index = tmp_path / "store.h5", pd.DatetimeIndex(home.time).tz_localize("UTC")
    columns = pd.MultiIndex.from_tuples([("voltage", ""), ("power", "active")])
    for building in (1, 2):
        for meter, watts in enumerate([home.Fridge + home.Kettle, home.Fridge, home.Kettle], 1):
            frame = pd.DataFrame(np.stack([np.full(120, 230), watts / building], 1), index, columns)
            frame.to_hdf(path, key=f"building{building}/elec/meter{meter}", format="table")
    metadata = {
        "elec_meters": {1: {"site_meter": True}, 2: {"submeter_of": 1}, 3: {"submeter_of": 1}},
        "appliances": [
            {"type": "fridge", "original_name": "Fridge", "meters": [2]},
            {"type": "Kettle", "meters": [3]},
        ],
    }
    with h5py.File(path, "r+") as store:
        store.attrs["metadata"] = pickled({"name": "Homes", "timezone": "Europe/London"})
        store["building1"].attrs["metadata"] = store["building2"].attrs["metadata"] = pickled(metadata)
    return path


def test_a_nilmtk_store(nilmtk_store, home, is_home):
    with pytest.raises(CagError, match="--building 1\n  --building 2"):
        read(nilmtk_store)
    dataset = read(nilmtk_store, ReadOptions(building=1))
    is_home(dataset)
    assert dataset.mains.tz == "Europe/London"
    np.testing.assert_allclose(dataset.mains.watts, home.Fridge + home.Kettle, rtol=1e-6)


def test_a_stores_pickles_run_no_code(nilmtk_store, tmp_path, is_home):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with h5py.File(nilmtk_store, "r+") as store:
        store.attrs["metadata"] = pickled({"timezone": "UTC", "extra": Touch()})
        store["building1/elec/meter2"].attrs["other"] = pickled(Touch())
    is_home(read(nilmtk_store, ReadOptions(building=1)))
    assert not (tmp_path / "ran").exists()


def test_pickled_arrays_are_refused(home, tmp_path):
    np.savez(tmp_path / "a.npz", _period_s=10, _start="2027-01-04", _tz="UTC", Fan=np.array([{}]))
    with pytest.raises(CagError, match=r"a\.npz"):
        read(tmp_path / "a.npz")
    home.melt("time").astype({"variable": object}).to_hdf(tmp_path / "a.h5", key="home")
    with pytest.raises(CagError, match="format='table'"):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize("way", ["link", "virtual", "external"])
def test_a_store_that_points_at_another_file_is_refused(way, tmp_path):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as store:
        store["watts"] = np.ones(8)
    with h5py.File(tmp_path / "store.h5", "w") as store:
        if way == "link":
            store["plugs/Fan"] = h5py.ExternalLink(other, "watts")
        elif way == "virtual":
            layout = h5py.VirtualLayout((8,), float)
            layout[:] = h5py.VirtualSource(other, "watts", (8,))
            store.create_virtual_dataset("plugs/Fan", layout)
        else:
            store.create_dataset("plugs/Fan", (8,), "u1", external=[(other, 0, 8)])
    with pytest.raises(CagError, match="plugs/Fan refers to another file"):
        read(tmp_path / "store.h5", ReadOptions(period="1s"))


def test_an_array_larger_than_memory_is_refused(tmp_path):
    with h5py.File(tmp_path / "store.h5", "w") as store:
        store.create_dataset("Fan", (2**40,), "f4", chunks=True)
    with pytest.raises(CagError, match="over the limit"):
        read(tmp_path / "store.h5", ReadOptions(period="1s"))


def test_nilmtk_legs_are_added_and_circuits_left_out(house, tmp_path, learned, truth):
    meters = [house.load, house.Washer / 4, house.Washer * 0.75, house.Kettle + house.Fridge + 20]
    for number, watts in enumerate([*meters, house.Kettle, house.Fridge], 1):
        frame = watts.tz_localize("UTC").to_frame(("power", "active"))
        frame.to_hdf(tmp_path / "a.h5", key=f"building1/elec/meter{number}", format="table")
    feeds = {"Washer": [2, 3], "sockets": [4], "Kettle": [5], "Fridge": [6]}
    metadata = {
        "elec_meters": {1: {"site_meter": True}}
        | {n: {"submeter_of": 4 if n > 4 else 1} for n in range(2, 7)},
        "appliances": [{"type": name, "meters": numbers} for name, numbers in feeds.items()],
    }
    with h5py.File(tmp_path / "a.h5", "r+") as store:
        store["building1"].attrs["metadata"] = pickled(metadata)
    assert learned(tmp_path / "a.h5") == truth


def test_home_assistants_energy_dashboard(house, plugs, tmp_path, learned, truth):
    net = (house.load - house.sun).resample("1h").mean()
    rows = {
        ("sensor.low", "grid_consumption", "kWh"): net.clip(0) * (net.index.hour < 7),
        ("sensor.high", "grid_consumption", "kWh"): net.clip(0) * (net.index.hour >= 7),
        ("sensor.high_cost", "grid_consumption_cost", "EUR"): net.clip(0) / 3,
        ("sensor.out", "grid_return", "kWh"): (-net).clip(0),
        ("sensor.roof", "solar_production", "kWh"): house.sun,
        ("sensor.gas", "gas_consumption", "m³"): house.rest,
        **{(f"sensor.{name}_energy", "device_consumption", "kWh"): plugs[name] for name in plugs},
        ("", "calculated_consumed_grid", "kWh"): net.clip(0),
    }
    table = pd.DataFrame({key: watts.resample("1h").mean() / 1000 for key, watts in rows.items()})
    table.index = table.index.strftime("%FT%T.000Z")
    table.T.rename_axis(["entity_id", "type", "unit"]).to_csv(tmp_path / "energy.csv")
    assert learned(tmp_path / "energy.csv") == truth


def test_uk_dales_second_mains_is_its_active_power(house, tmp_path, learned):
    table = pd.DataFrame({"W": house.load, "VA": house.load * 1.2, "V": 241.5})
    table.set_axis(house.index.as_unit("s").astype("int64")).to_csv(
        tmp_path / "mains.dat", sep=" ", header=False
    )
    assert learned(tmp_path / "mains.dat") == pytest.approx({"Unmetered": house.load.mean()})


def test_a_shellys_phases_are_a_mains(house, learned):
    table = pd.DataFrame({f"Active energy Wh ({phase})": house.load / 180 for phase in "ABC"})
    assert learned(table) == pytest.approx({"Unmetered": house.load.mean()})


@pytest.mark.parametrize("ends", [False, True])
def test_a_row_per_day(ends, house, read_text):
    kwh = house.load.resample("30min").mean() / 2000
    clocks = (kwh.index[:48] + pd.Timedelta(minutes=30 * ends)).strftime("%H:%M")
    table = pd.DataFrame(kwh.to_numpy().reshape(4, 48), kwh.index[::48].rename("Date"), clocks)
    meter = read_text(table.to_csv(), unit="kWh").appliances["plug"]
    assert meter.stretches[0].start == 0
    np.testing.assert_allclose(meter.watts, kwh * 2000, 1e-6)


def test_each_column_may_have_a_column_of_units(home, read_text):
    table = pd.DataFrame(
        {"Zeit": home.time, "Leistung": home.Kettle / 1000, "Einheit": "kW", "CO2": 3, "u": "kg"}
    )
    dataset = read_text("sep=;\n" + table.to_csv(index=False, sep=";").replace(";u", ";Einheit"))
    assert means(dataset) == pytest.approx({"plug": home.Kettle.mean()})
