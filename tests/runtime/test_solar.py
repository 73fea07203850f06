"""Solar roofs, in the typical year of Greensboro that comes with pvlib."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime import CagError, Sampler
from cag_runtime.writers import write

pvlib = pytest.importorskip("pvlib", reason="needs the solar extra")

TMY3 = Path(pvlib.__file__).parent / "data" / "723170TYA.CSV"
JUNE = {"seed": 0, "start": "2027-06-01", "tz": "Etc/GMT+5", "weather": TMY3}


@pytest.fixture(scope="module")
def with_solar(model_path):
    def make(noise_w=0, **solar):
        entries = [{"model": str(model_path), "appliance": "Fridge"}]
        return Sampler.from_scenario({"appliances": entries, "solar": solar, "noise_w": noise_w})

    return make


def plain_weather(folder, start, ghi_w_m2):
    times = pd.date_range(start, periods=len(ghi_w_m2), freq="h")
    pd.DataFrame({"time": times, "temperature_c": 15, "ghi_w_m2": ghi_w_m2}).to_csv(
        folder / "w.csv", index=False
    )
    return folder / "w.csv"


@pytest.mark.parametrize("bearing", [90, 180, 250])
def test_a_roof_agrees_with_pvlibs_model_chain(with_solar, bearing):
    weather, place = pvlib.iotools.read_tmy3(TMY3, coerce_year=2027)
    weather.index -= pd.Timedelta("30min")  # The file's hours end at their times.
    system = pvlib.pvsystem.PVSystem(
        surface_tilt=30,
        surface_azimuth=bearing,
        module_parameters={"pdc0": 4000, "gamma_pdc": -0.004},
        inverter_parameters={"pdc0": 4000},
        racking_model="open_rack",
        module_type="glass_polymer",
    )
    location = pvlib.location.Location(place["latitude"], place["longitude"])
    chain = pvlib.modelchain.ModelChain(
        system, location, aoi_model="physical", spectral_model="no_loss", losses_model="pvwatts"
    )
    wanted = chain.run_model(weather[["ghi", "dni", "dhi", "temp_air", "wind_speed"]]).results.ac.to_numpy()
    roof = with_solar(kwp=4, tilt=30, bearing=bearing)
    (made,) = roof.sample(1, "365d", period="1h", **JUNE | {"start": "2027-01-01"}).solar
    assert made.sum() == pytest.approx(wanted.sum(), rel=0.02)
    assert np.corrcoef(made, wanted)[0, 1] > 0.99


def test_a_share_of_the_homes_has_a_roof_of_its_own(with_solar):
    homes = with_solar(share=0.3, kwp=[3, 6], noise_w=5)
    made, drawn = homes.sample(300, period="1h", **JUNE), homes.homes(300, seed=0)
    owners = drawn["solar.kwp"] > 0
    assert 0.23 < owners.mean() < 0.37 and np.array_equal(made.solar.any(axis=1), owners)
    assert (made.solar.max(axis=1) <= 1000 * drawn["solar.kwp"]).all() and not made.solar[:, :4].any()
    noon_h = made.solar[owners] @ np.arange(24) / made.solar[owners].sum(axis=1)
    assert np.corrcoef(noon_h, drawn["solar.bearing"][owners])[0, 1] > 0.9
    assert np.array_equal(made.net, made["Fridge"] - made.solar) and made.total.min() >= 0
    assert made.mains.min() < -2000 and np.abs(made.mains - made.net).max() < 30


@settings(max_examples=8)
@given(st.sampled_from([300, 450, 900, 3600, 7 * 3600]), st.integers(0, 40), st.integers(1, 9))
def test_any_part_and_any_stream_has_the_same_watts(with_solar, period, skipped, steps):
    homes, options = with_solar(share=0.8), JUNE | {"period": period, "start": "2027-06-01T09:10"}
    wanted = homes.sample(4, (skipped + 2 * steps) * period, **options).solar[1:, skipped:]
    live = homes.stream(3, first=1, **options)
    live.skip(skipped)
    assert np.array_equal(live.take(steps).solar, wanted[:, :steps])
    live = homes.resume(json.loads(json.dumps(live.state())))
    for column in wanted[:, steps:].T:
        live.step()
        assert np.array_equal(live.solar, column)


def test_periods_totals_and_sums_keep_the_energy(with_solar):
    homes = with_solar()
    fine = homes.sample(5, "2d", **JUNE).solar
    daily = homes.sample(5, "2d", period="1d", total=True, **JUNE).solar
    np.testing.assert_allclose(daily, fine.reshape(5, 2, -1).mean(axis=2), rtol=1e-5)
    np.testing.assert_allclose(homes.sample(5, "2d", sum=True, **JUNE).solar[0], fine.sum(axis=0), rtol=1e-5)


def test_roofs_face_the_equator_in_the_south_too(with_solar, tmp_path):
    weather = plain_weather(
        tmp_path,
        "2027-06-01",
        400 * np.sin(np.pi * (np.arange(48) % 24 - 6.5) / 10).clip(0) * (np.arange(48) % 24 < 17),
    )
    sydney, options = (
        {"latitude": -33.9, "longitude": 151.2},
        JUNE | {"tz": "Australia/Sydney", "weather": weather},
    )
    made, south = (with_solar(**sydney, **x).sample(20, **options).solar for x in ({}, {"bearing": 180}))
    assert made.sum() > 1.5 * south.sum()


def test_every_format_holds_solar_and_net(with_solar, tmp_path):
    homes = with_solar(share=0.5)
    request = homes.request(4, **JUNE)
    made = homes.generate(request)
    for name in ("x.npz", "x.h5", "x.csv", "x.parquet"):
        write(homes, request, tmp_path / name)
    write(homes, request, tmp_path / "x.nilmtk.h5", plot=tmp_path / "x.svg")
    tables = pd.read_csv(tmp_path / "x.csv"), pd.read_parquet(tmp_path / "x.parquet")
    with np.load(tmp_path / "x.npz") as arrays, h5py.File(tmp_path / "x.h5") as store:
        for name, watts in (("solar", made.solar), ("net", made.net), ("mains", made.net)):
            assert np.array_equal(arrays[f"_{name}"], watts) and np.array_equal(store[f"_{name}"], watts)
            for table in tables:
                np.testing.assert_allclose(table[name], watts.ravel(), atol=0.001)
    with h5py.File(tmp_path / "x.nilmtk.h5") as store:
        for building, net, solar in zip(store.values(), made.net, made.solar, strict=True):
            assert np.array_equal(building["elec/meter1/table"]["values_block_0"][:, 0], net)
            assert len(pickle.loads(building.attrs["metadata"])["elec_meters"]) == 2 + solar.any()
    assert "solar" in (tmp_path / "x.svg").read_text() and list(made.to_pandas()) == [
        "Fridge",
        "solar",
        "net",
    ]


def test_a_zone_that_is_far_from_the_weathers_place_gets_a_warning(with_solar, caplog):
    with_solar().request(**JUNE)
    assert not caplog.text
    with_solar().request(**JUNE | {"tz": "Europe/London"})
    assert "highest at 18:00" in caplog.text


def test_what_is_missing_is_named(with_solar, tmp_path):
    with pytest.raises(CagError, match=r"irradiance.*https://"):
        with_solar().sample()
    weather = plain_weather(tmp_path, "2027-06-01", [100] * 24 + [None] * 24)
    with pytest.raises(CagError, match="a latitude and a longitude"):
        with_solar().sample(**JUNE | {"weather": weather})
    with pytest.raises(CagError, match="no irradiance for 2027-06-02"):
        with_solar(latitude=36, longitude=-80).sample(1, "2d", **JUNE | {"weather": weather})


@pytest.mark.parametrize(
    ("solar", "cause"),
    [
        ({"share": 30}, "share"),
        ({"kwp": 4000}, "kilowatts"),
        ({"latitude": 50}, "both"),
        ({"tilt": 100}, "tilt"),
    ],
)
def test_bad_settings_are_refused(with_solar, solar, cause):
    with pytest.raises(CagError, match=cause):
        with_solar(**solar)
