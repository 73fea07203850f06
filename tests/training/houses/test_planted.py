"""One fit of made-up meters, which must give back what was planted in them, and no one home."""

import numpy as np
import pandas as pd
import pytest

from cag_runtime import Sampler
from cag_training import export, fit
from planted_houses import EVENING, MORNING, ODD_HOUR, ZONE, meters, weather

YEAR = {"start": "2021-01-01", "duration": "365d", "seed": 0}


@pytest.fixture(scope="module")
def recorded():
    table = meters()
    table.iloc[: 24 * 150, :6] = np.nan  # Some homes join late, and one leaves early.
    table.iloc[24 * 200 :, 7] = np.nan
    return table


@pytest.fixture(scope="module")
def city(recorded, tmp_path_factory):
    odd = recorded["home-8"] + 7000 * (recorded.index.hour == ODD_HOUR)
    huge = recorded["home-9"] * 12
    folder = tmp_path_factory.mktemp("houses")
    data = recorded.assign(odd=odd, huge=huge)
    run = fit(data, folder / "run", homes="columns", weather=weather(), tz=ZONE, epochs=500)
    return Sampler.load(export(run, folder / "city.json"))


def table_of(profiles):
    times = pd.date_range("2021-01-01", periods=profiles.total.shape[1], freq="h", tz=ZONE)
    return pd.DataFrame(profiles.total.T, times)


@pytest.fixture(scope="module")
def made(city):
    return table_of(city.sample(400, weather=weather(), **YEAR))


def test_the_seasons_come_back(recorded, made):
    whole = recorded.dropna(axis=1).mean(axis=1)
    real, generated = (x.groupby(x.index.month).mean() / x.mean() for x in (whole, made.mean(axis=1)))
    assert real[7] > 1.3 * real[3] and real[12] > 1.2 * real[3]  # Cold explains July, but not December.
    assert np.abs(generated / real - 1).max() < 0.07


def test_a_colder_day_takes_more_energy(city):
    times = weather()[0]
    mild, cold = (
        city.sample(
            200, "28d", start="2021-05-01", seed=0, weather=(times, np.full(len(times), c))
        ).total.mean()
        for c in (16, 8)
    )
    assert cold / mild == pytest.approx((0.3 + 0.675 * 1.8) / 0.975, rel=0.1)


def test_without_weather_the_climate_has_its_winter_in_july(city):
    fleet = table_of(city.sample(50, **YEAR)).mean(axis=1)
    assert fleet["2021-06":"2021-08"].mean() > 1.2 * fleet["2021-02":"2021-03"].mean()


def test_homes_go_away_for_a_week_while_their_base_runs_on(made):
    daily = made.resample("D").mean()
    away = (daily < 0.45 * daily.median()).to_numpy()
    assert away.mean() == pytest.approx(3 * 7 / 366, rel=0.3)
    assert away.sum() / (np.diff(away.astype(int), axis=0) == 1).sum() == pytest.approx(7, abs=1.5)
    assert np.median((daily / daily.mean()).to_numpy()[away]) == pytest.approx(0.25, abs=0.05)


def test_two_kinds_of_home_stay_apart(made):
    day = made.groupby(made.index.hour).mean()
    early = (day.loc[MORNING] > 2.5 * day.loc[EVENING]) & (made.mean() < 600)
    late = (day.loc[EVENING] > 2.5 * day.loc[MORNING]) & (made.mean() > 700)
    assert early.mean() > 0.4 and late.mean() > 0.4 and (early | late).mean() > 0.95


def test_what_one_home_alone_does_never_comes_back(recorded, made):
    day = made.groupby(made.index.hour).mean()
    assert (day.loc[ODD_HOUR] < day.mean()).all()
    assert made.mean().max() < 1.3 * recorded.mean().max()


def test_homes_lists_what_the_profiles_show(city, made):
    homes = city.homes(400, seed=0)
    assert homes["Unmetered"].all()
    assert np.median(np.abs(made.mean() / homes["Unmetered.mean_w"] - 1)) < 0.04
    evening = made[made.index.hour >= 18].sum() / made.sum()
    assert np.corrcoef(evening, homes["Unmetered.evening_share"])[0, 1] > 0.95
    assert np.array_equal(city.homes(5, seed=0, first=7)["Unmetered.peak_w"], homes["Unmetered.peak_w"][7:12])


def test_routines_follow_the_wall_clock_through_daylight_saving(made):
    for month in (1, 7):
        fleet = made[made.index.month == month].mean(axis=1)
        day = fleet.groupby(fleet.index.hour).mean()
        assert set(day.nlargest(3).index) == {EVENING - 1, EVENING, EVENING + 1}


def test_no_table_has_a_row_per_home(city):
    house = city.loads["Unmetered"].model.manifest.appliances["Unmetered"].house
    assert house.traits.values.shape[1] <= 41 // 3 + 2 and len(house.routines) <= 5
    assert house.traits.weights.min() * 41 >= 2.9


def test_the_manifest_states_only_rough_figures_of_the_homes(city):
    training = city.loads["Unmetered"].model.manifest.appliances["Unmetered"].training
    assert all(float(f"{training[key]:.2g}") == training[key] for key in ("homes", "hours", "mean_w"))
    assert training["homes"] == pytest.approx(42, rel=0.25)
