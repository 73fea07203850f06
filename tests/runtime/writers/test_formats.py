"""Each format, opened with the library that its users would take."""

import pickle
import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime import CagError, Sampler
from cag_runtime.writers import write
from cag_runtime.writers.nilmtk import appliance_type

# Summer time begins an hour into these profiles.
OPTIONS = {"seed": 0, "first": 998, "start": "2027-03-28T01:00", "tz": "Europe/Berlin"}
COLUMNS = ["Fridge", "Kettle", "total", "mains"]

pytestmark = pytest.mark.filterwarnings("ignore:.*pickl")  # PyTables, on reading NILMTK's metadata.


@pytest.fixture(params=[(2**21, 1), (1500, 1), (500, 3)], ids=["whole", "by profile", "in pieces on threads"])
def written(request, homes, part_rows, tmp_path):
    rows, jobs = request.param
    part_rows(rows)

    def to(name):
        wanted = homes.request(3, "60h", **OPTIONS)
        assert write(homes, wanted, tmp_path / name, jobs=jobs) == [tmp_path / name]
        assert [file.name for file in tmp_path.iterdir()] == [name]
        return tmp_path / name

    return to


@pytest.fixture(scope="module")
def expected(homes):
    profiles = homes.sample(3, "60h", **OPTIONS)
    return {**profiles, "total": profiles.total, "mains": profiles.mains}


@pytest.fixture(scope="module")
def metadata(homes):
    start = "2027-03-28T01:00:00+01:00"
    return OPTIONS | {"period_s": 300.0, "start": start, "model": homes.identity}


def assert_table(table, expected, atol):
    assert table["profile"].tolist() == [998] * 720 + [999] * 720 + [1000] * 720
    times = pd.date_range("2027-03-28", periods=720, freq="5min", tz="UTC")
    assert pd.to_datetime(table["time"], utc=True).tolist() == times.tolist() * 3
    for name in COLUMNS:
        np.testing.assert_allclose(table[name], expected[name].ravel(), rtol=0, atol=atol)


def assert_arrays(store, expected):
    for key in ("Fridge", "Kettle", "_mains"):
        np.testing.assert_array_equal(store[key][()], expected[key.lstrip("_")], strict=True)


def test_npz(written, expected, metadata):
    with np.load(written("x.npz"), allow_pickle=False) as arrays:
        assert_arrays(arrays, expected)
        assert {key[1:]: arrays[key].item() for key in arrays.files[3:]} == metadata


def test_hdf5(written, expected, metadata):
    with h5py.File(written("x.h5")) as store:
        assert list(store) == ["Fridge", "Kettle", "_mains"]
        assert_arrays(store, expected)
        assert dict(store.attrs) == metadata | {"format": "cag-profiles"}


@pytest.mark.parametrize("name", ["x.csv", "X.CSV.GZ"])
def test_csv(written, expected, homes, name):
    table = pd.read_csv(written(name), dtype={"model": str})
    assert list(table) == ["profile", "time", *COLUMNS, "seed", "model"]
    assert_table(table, expected, atol=0.000501)
    assert table["time"][11:13].tolist() == ["2027-03-28T01:55:00+01:00", "2027-03-28T03:00:00+02:00"]
    assert set(zip(table["seed"], table["model"], strict=True)) == {(0, homes.identity[:12])}


def test_parquet(written, expected, metadata):
    table = pq.read_table(written("x.parquet"))
    assert table.column_names == ["profile", "time", *COLUMNS]
    assert table.schema.field("time").type.tz == "Europe/Berlin"
    assert_table(table.to_pandas(), expected, atol=0)
    assert {key: table.schema.metadata[key.encode()].decode() for key in metadata} == {
        key: str(value) for key, value in metadata.items()
    }


def test_nilmtk(written, expected, metadata):
    path = written("x.nilmtk.h5")
    with h5py.File(path) as store:
        assert list(store) == ["building999", "building1000", "building1001"]
        dataset, building = (pickle.loads(store[key].attrs["metadata"]) for key in ("/", "building1000"))
    assert (dataset["timezone"], dataset["cag"]) == ("Europe/Berlin", metadata)
    assert building["appliances"] == [
        {"type": "fridge", "instance": 1, "meters": [2], "original_name": "Fridge"},
        {"type": "kettle", "instance": 1, "meters": [3], "original_name": "Kettle"},
    ]
    assert building["elec_meters"][1]["site_meter"]
    for meter, name in enumerate(["mains", "Fridge", "Kettle"], start=1):
        details = building["elec_meters"][meter]
        assert dataset["meter_devices"][details["device_model"]]["sample_period"] == 300
        table = pd.read_hdf(path, details["data_location"])
        assert table.columns.names == ["physical_quantity", "type"]
        assert (table.index.unit, table.index[-1].isoformat()) == ("ns", "2027-03-30T13:55:00+02:00")
        np.testing.assert_array_equal(table["power", "active"], expected[name][1])


def test_nilmtk_has_meters_only_for_what_a_home_owns_and_one_first_fridge(tmp_path):
    town = Sampler.load("town")
    write(town, town.request(12, "1h", seed=0), tmp_path / "x.nilmtk.h5")
    owned = town.homes(12, seed=0)
    assert (owned["Fridge"] & owned["Freezer"]).any() and not owned["Freezer"].all()
    with h5py.File(tmp_path / "x.nilmtk.h5") as store:
        for home, building in enumerate(store.values()):
            listed = {x["original_name"]: x for x in pickle.loads(building.attrs["metadata"])["appliances"]}
            assert set(listed) == {name for name in town.appliances if owned[name][home]}
            assert set(building["elec"]) == {"meter1", *(f"meter{x['meters'][0]}" for x in listed.values())}
            # NILMTK takes a freezer for a fridge too.
            cold = [listed[name]["instance"] for name in ("Fridge", "Freezer") if name in listed]
            assert cold == [1, 2][: len(cold)]


def test_nilmtk_types():
    names = ["Fridge-Freezer", "Dishwasher", "Washer_Dryer", "WashingMachine", "TV_Site", "LCD-LG", "cctv"]
    assert list(map(appliance_type, names)) == [
        "fridge freezer",
        "dish washer",
        "washer dryer",
        "washing machine",
        "television",
        "computer monitor",
        "unknown",
    ]


def test_nilmtk_types_of_heating_cars_and_babies():
    names = ["Boiler", "HeatPump", "dehumidifier", "EV charger", "baby_monitor", "heat pump tumble dryer"]
    kinds = ["boiler", "heat pump", "dehumidifier", "electric vehicle", "baby monitor", "tumble dryer"]
    assert list(map(appliance_type, names)) == kinds


def test_nilmtk_refuses_times_that_it_cannot_count(homes, tmp_path):
    with pytest.raises(CagError, match="2262"):
        write(homes, homes.request(start="2300-01-01"), tmp_path / "x.h5", format="nilmtk")


def test_without_noise_there_is_no_mains(sampler, tmp_path):
    for name in ("x.npz", "x.csv"):
        write(sampler, sampler.request(1, "1h"), tmp_path / name)
    with np.load(tmp_path / "x.npz") as arrays:
        assert "_mains" not in arrays
    assert list(pd.read_csv(tmp_path / "x.csv"))[2:] == [*sampler.appliances, "total", "seed", "model"]


@pytest.mark.parametrize("name", ["x.npz", "x.h5", "x.csv.gz", "x.parquet", "x.nilmtk.h5"])
def test_the_same_request_gives_the_same_bytes(homes, tmp_path, name):
    request = homes.request(2, "1d", seed=0, period="750s")
    one, other = (write(homes, request, tmp_path / str(jobs) / name, jobs=jobs)[0] for jobs in (1, 2))
    assert one.read_bytes() == other.read_bytes()


@pytest.mark.parametrize("name", ["x.h5", "x.nilmtk.h5"])
def test_a_store_holds_no_time_of_writing(homes, tmp_path, name):
    with h5py.File(write(homes, homes.request(), tmp_path / name)[0]) as store:
        assert h5py.h5o.get_info(store["/"].id).ctime == 0


@pytest.mark.parametrize("name", ["x.npz", "x.h5", "x.csv", "x.nilmtk.h5"])
def test_memory_follows_the_size_of_a_part_and_not_of_the_profile(homes, part_rows, tmp_path, name):
    request, peaks = homes.request(1, "600d", seed=0), []
    for rows in (request.steps, request.steps // 20):
        part_rows(rows)
        tracemalloc.start()
        write(homes, request, tmp_path / name)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] / 3


@given(n=st.integers(1, 9), steps=st.integers(1, 30), rows=st.integers(0, 100))
def test_parts_cover_a_request_once_and_in_order(homes, n, steps, rows):
    def cells(x):
        return [(x.first + profile, x.offset + step) for profile in range(x.n) for step in range(x.steps)]

    request = replace(homes.request(n, first=5), offset=7, steps=steps)
    parts = list(request.split(rows))
    assert [cell for part in parts for cell in cells(part)] == cells(request)
    assert all(part.n * part.steps <= max(rows, 1) for part in parts)
