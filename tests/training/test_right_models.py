"""A fit's model agrees with its whole recording, and carries on sensibly beyond it."""

import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cag_training
import families
import planted
from cag_runtime import CagError, Sampler


@settings(max_examples=8)
@given(name=st.sampled_from(list(families.FAMILIES)), seed=st.integers(100, 10_000))
def test_no_family_gets_a_wrong_model(tmp_path_factory, name, seed):
    found, wrong = families.fit_and_compare(name, seed, tmp_path_factory.mktemp(name), epochs=5)
    assert not wrong, found


@pytest.mark.parametrize(("name", "seed"), [("evening_lamp", 1), ("storage_heater", 218)])
def test_uses_whose_length_follows_the_season_keep_their_energy(tmp_path, name, seed):
    found, _ = families.fit_and_compare(name, seed, tmp_path, epochs=0)
    assert abs(found["energy"]) < 0.02 and abs(found["extreme"]) < 0.1


def test_a_few_unlike_cars_keep_their_mean_energy(tmp_path):
    """Each is a make of its own, whose traits reach towards the other's."""
    rng, real_w = np.random.default_rng(0), []
    (tmp_path / "homes").mkdir()
    for number, (hour, chance) in enumerate([(1, 0.5), (14, 0.25)]):
        watts = nightly(rng, 120, hour, 3500 * (1 + number)) * (rng.random(120) < chance).repeat(96)
        planted.table("15min", Car=watts).to_parquet(tmp_path / "homes" / f"{number}.parquet")
        real_w.append(watts.mean())
    sampler = planted.learn(tmp_path / "homes", tmp_path, homes="files", epochs=0)
    made_w, make = (
        sampler.sample(600, "28d", seed=0).total.mean(axis=1),
        sampler.homes(600, seed=0)["Car.make"],
    )
    assert sorted(made_w[make == x].mean() for x in (1, 2)) == pytest.approx(sorted(real_w), rel=0.06)


def test_a_heat_pump_that_runs_all_winter_keeps_its_winter(tmp_path):
    site = families.Site(365, "1h", 0)
    real = (15 - site.celsius).clip(0) * site.rng.normal(100, 8, len(site.times)) + 15
    weather = site.dates.to_numpy(), site.daily_c
    sampler = planted.learn(pd.DataFrame({"Pump": real}, site.times), tmp_path, weather=weather, epochs=5)
    made = sampler.sample(10, "365d", start=site.dates[0].date(), seed=0, weather=weather).total
    assert made.mean() == pytest.approx(real.mean(), rel=0.04)


def mean_w(sampler, degrees):
    weather = pd.date_range("2030-01-01", periods=30).to_numpy(), np.full(30, degrees)
    return sampler.sample(20, "28d", start="2030-01-02", seed=0, weather=weather).total.mean()


def test_heating_rises_beyond_the_record_until_it_never_stops_and_says_so(tmp_path, caplog):
    site = families.Site(365, "15min", 0)
    data = pd.DataFrame({"Heater": 2000.0 * site.cycling((16 - site.celsius) / 40, 150)}, site.times)
    sampler = planted.learn(data, tmp_path, weather=(site.dates.to_numpy(), site.daily_c), epochs=5)
    assert site.daily_c.min() > -10
    with caplog.at_level(logging.WARNING):
        assert mean_w(sampler, 4) == pytest.approx(600, rel=0.1) and "extrapolating" not in caplog.text
        assert mean_w(sampler, -16) == pytest.approx(1600, rel=0.1)
        assert mean_w(sampler, -40) == pytest.approx(2000, rel=0.08)
    assert caplog.text.count("extrapolating") == 1


def test_a_model_says_that_it_ignores_the_weather(model_copy, caplog):
    model_copy.write_text(model_copy.read_text().replace('"folder": "home"', '"folder": "indoors"'))
    model_copy.with_suffix("").rename(model_copy.with_name("indoors"))
    with caplog.at_level(logging.WARNING):
        mean_w(Sampler.load(model_copy), 5)
    assert "the model indoors learned no response to temperature, so it ignores the weather" in caplog.text


def nightly(rng, days, hour, watts):
    table = np.zeros((days, 96))
    for day in table:
        day[hour * 4 + rng.integers(4) :][:8] = rng.normal(watts, 5, 8)
    return table.ravel()


def test_choosing_an_appliance_leaves_its_share_of_owners(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "homes").mkdir()
    for number in range(12):
        columns = {"Lamp": nightly(rng, 14, 19, 60)} | (
            {} if number % 3 else {"Car": nightly(rng, 14, 1, 7000)}
        )
        planted.table("15min", **columns).to_parquet(tmp_path / "homes" / f"{number}.parquet")
    whole, again = (
        planted.learn(tmp_path / "homes", tmp_path, homes="files", epochs=0, **options).homes(2000)
        for options in ({}, {"appliances": ["Car"], "seed": 0})
    )
    assert whole["Car"].mean() == pytest.approx(1 / 3, abs=0.15)
    assert np.array_equal(again["Car"], whole["Car"]) and again["Lamp"].all()


def test_a_plug_that_is_added_to_a_run_leaves_the_rest_of_the_mains(tmp_path):
    rng = np.random.default_rng(0)
    lamp, car, rest = nightly(rng, 14, 19, 60), nightly(rng, 14, 1, 3000), rng.normal(200, 10, 14 * 96)
    data = planted.table("15min", Lamp=lamp, Car=car, Aggregate=lamp + car + rest)
    planted.learn(data.drop(columns="Car"), tmp_path, epochs=0)
    with pytest.raises(CagError, match="Unmetered still holds Car"):
        cag_training.fit(data[["Car"]], tmp_path / "run", appliances=["Car"], epochs=0, jobs=1)
    made = planted.learn(data, tmp_path, epochs=0, appliances=["Car"]).sample(20, "14d", seed=0)
    assert made.total.mean() == pytest.approx(data["Aggregate"].mean(), rel=0.03)
