"""Seasons, weather and spells away that are planted in a long recording come out of its model."""

import logging

import numpy as np
import pandas as pd
import pytest

import planted
from cag_runtime import CagError
from planted import runs

DAY = 96  # Steps of 15 minutes.
AWAY = np.r_[40:47, 130:140, 215:229, 300:305]


def outdoors(days, seed=0):
    spells = np.convolve(np.random.default_rng(seed).normal(0, 2, days + 3), np.ones(4), "valid")
    return 10 - 8 * np.cos(2 * np.pi * np.arange(days) / 365) + spells


def used(rng, per_day, steps, watts):
    """About `per_day` uses a day, between 7:00 and 22:00."""
    days = np.zeros((len(per_day), DAY))
    for day, count in zip(days, rng.poisson(per_day), strict=True):
        for at in rng.integers(28, 88, count):
            day[at : at + steps] = rng.normal(watts, watts / 50)
    return days.ravel()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    rng, temperature_c, at_home = np.random.default_rng(0), outdoors(365), ~np.isin(np.arange(365), AWAY)
    data = planted.table(
        "15min",
        "2026-01-01",
        Heater=((15 - temperature_c).clip(0) * 100 + 30).repeat(DAY) * rng.uniform(0.8, 1.2, 365 * DAY),
        Lamp=used(rng, (4 + 3 * np.cos(2 * np.pi * np.arange(365) / 365)) * at_home, 2, 60),
        Kettle=used(rng, 4.0 * at_home, 1, 500),
        Fridge=np.tile([90.0, 90, 0, 0, 0], 365 * DAY // 5),
    )
    weather = data.index.to_numpy(), temperature_c.repeat(DAY)
    return data, planted.learn(data, tmp_path_factory.mktemp("year"), epochs=5, weather=weather)


def test_a_season_comes_back(home):
    data, sampler = home
    made = sampler.sample(60, "365d", start="2030-01-01", period="1d", seed=0, appliances="Lamp")["Lamp"]
    real = data["Lamp"].resample("1D").mean().to_numpy()
    for days in (np.r_[0:35, 335:365], np.r_[150:210]):
        assert made[:, days].mean() == pytest.approx(real[days].mean(), rel=0.25)
    assert made[:, :35].mean() > 3 * made[:, 150:210].mean()
    for days in (np.r_[90:120], np.r_[240:270]):  # The lamp's hours do not move, only its number of uses.
        assert made[:, days].mean() == pytest.approx(real[days].mean(), rel=0.2)


@pytest.mark.parametrize("degrees", [0, 8])
def test_a_heater_answers_the_weather_that_it_is_given(home, degrees):
    weather = pd.date_range("2030-03-01", periods=30).to_numpy(), np.full(30, degrees)
    made = home[1].sample(10, "28d", start="2030-03-01", seed=0, weather=weather)["Heater"]
    assert made.mean() == pytest.approx((15 - degrees) * 100 + 30, rel=0.15)


def test_all_homes_share_one_weather_which_the_seed_draws(home):
    one, other = (home[1].sample(2, "60d", period="1d", seed=seed)["Heater"] for seed in (0, 1))
    assert np.corrcoef(one)[0, 1] > 0.8 > np.corrcoef(one[0], other[0])[0, 1]


def test_the_whole_home_goes_away_while_its_fridge_runs_on(home):
    made = home[1].sample(60, "365d", period="1d", seed=0)
    row, start, stop = runs((made["Kettle"] == 0) & (made["Lamp"] == 0))
    spells = stop - start >= 3
    assert (stop - start)[spells].sum() / (60 * 365) == pytest.approx(len(AWAY) / 365, abs=0.03)
    assert made["Fridge"][row[spells], start[spells] + 1].mean() == pytest.approx(36, rel=0.05)


def test_nobody_showers_in_the_mains_of_an_empty_home(tmp_path):
    rng, at_home = np.random.default_rng(0), ~np.isin(np.arange(70), np.r_[10:15, 40:45])
    showers = np.zeros((70, DAY))
    showers[at_home, 28] = 6000
    kettle = used(rng, 6.0 * at_home, 1, 500)
    rest = rng.uniform(80, 160, 70 * DAY) + showers.ravel() + used(rng, 4.0 * at_home, 3, 1500)
    data = planted.table("15min", Kettle=kettle, Aggregate=kettle + rest)
    made = planted.learn(data, tmp_path, epochs=0).sample(40, "70d", seed=0)
    idle = made["Kettle"].reshape(40, 70, DAY).max(axis=2) == 0
    away = idle[:, :-2] & idle[:, 1:-1] & idle[:, 2:]
    peaks = made["Unmetered"].reshape(40, 70, DAY).max(axis=2)[:, 1:-1]
    assert away.any() and (peaks[away] > 1000).mean() < 0.03


def test_weather_that_stops_short_is_an_error_also_in_a_stream(home):
    options = {
        "start": "2030-03-01",
        "weather": (pd.date_range("2030-03-01", periods=3).to_numpy(), [1, 2, 3]),
    }
    with pytest.raises(CagError, match="too few readings for 2030-03-04"):
        home[1].sample(1, "4d", **options)
    stream = home[1].stream(1, seed=0, **options)
    steps = [stream.step().sum() for _ in range(3 * DAY)]
    assert steps == pytest.approx(home[1].sample(1, "3d", seed=0, **options).total[0])
    with pytest.raises(CagError, match="too few readings for 2030-03-04"):
        stream.step()


def test_a_summer_invents_no_winter_and_says_so(tmp_path, caplog):
    rng = np.random.default_rng(0)
    data = planted.table("15min", "2026-06-01", Lamp=used(rng, np.linspace(2, 6, 91), 2, 60))
    sampler = planted.learn(data, tmp_path, epochs=0)
    with caplog.at_level(logging.WARNING):
        winter = sampler.sample(300, "28d", start="2030-02-01", seed=0)["Lamp"]
    assert winter.mean() == pytest.approx(data["Lamp"].mean(), rel=0.08)
    assert "never saw Feb, so those days are like its days of Jun, Jul, Aug" in caplog.text
