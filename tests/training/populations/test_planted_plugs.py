"""One fit of made-up homes of two kinds, which must give back both kinds, and no one home."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import planted
from cag_runtime import CagError, Sampler

DAY, HOMES = 288, 18  # Steps of five minutes.


def home(number):
    """Even homes have a small kettle for the morning. Odd ones a large one for the evening, and a washer."""
    rng, late = np.random.default_rng(number), number % 2
    days, size = 21 + 7 * (number % 3), 1 + number // 2 % 3
    kettle, washer, fridge = np.zeros((3, days, DAY))
    watts = (3000 if late else 1000) * (0.85 + 0.3 * number / HOMES)
    for day in range(days):
        for at in (19 if late else 6) * 12 + 6 * rng.choice(6, size, replace=False) + rng.integers(2):
            kettle[day, at : at + 2] = rng.normal(watts, 5, 2)
        if rng.random() < 0.3 * size:
            at = rng.integers(15 * 12, 18 * 12)
            washer[day, at : at + 12] = np.r_[rng.normal(2000, 10, 4), rng.normal(200, 5, 8)]
    if number == 0:
        kettle[::4, 6 * 12 - 8 : 6 * 12 - 7] = 1900  # What one home alone does, on many days.
    on = np.concatenate([np.r_[np.ones(4), np.zeros(rng.integers(6, 9))] for _ in range(fridge.size // 9)])
    columns = {"Kettle": kettle.ravel(), "Fridge": on[: fridge.size] * (80 + 2 * number)}
    columns |= {"Washer": washer.ravel()} if late else {}
    start = pd.Timestamp("2026-01-05") + pd.Timedelta(days=11 * number)
    return planted.table("5min", start, **columns)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugs")
    (folder / "homes").mkdir()
    for number in range(HOMES):
        home(number).to_parquet(folder / "homes" / f"home-{number}.parquet")
    planted.learn(folder / "homes", folder, homes="files", epochs=10)
    return folder


@pytest.fixture(scope="module")
def street(folder):
    return Sampler.load(folder / "model.json")


@pytest.fixture(scope="module")
def made(street):
    return street.sample(300, "28d", seed=0)


def kettle_w(made):
    return np.array([np.median(row[row > 100]) for row in made["Kettle"]])


def test_two_kinds_of_home_stay_apart(made):
    by_day = made["Kettle"].reshape(300, -1, DAY)
    evening = by_day[..., DAY // 2 :].sum(axis=(1, 2)) / by_day.sum(axis=(1, 2))
    early = (evening < 0.05) & (kettle_w(made) < 1300) & ~made["Washer"].any(axis=1)
    late = (evening > 0.95) & (kettle_w(made) > 2300) & made["Washer"].any(axis=1)
    # The homes' random weights move a share of 18 homes by about 0.06.
    assert (early | late).mean() > 0.97 and late.mean() == pytest.approx(0.5, abs=0.12)


def test_one_homes_kettle_stays_one_kettle_and_homes_get_new_ones(made):
    watts = kettle_w(made)
    assert np.median([row[row > 100].std() for row in made["Kettle"]] / watts) < 0.02
    small = watts[watts < 1300]
    assert small.std() / small.mean() == pytest.approx(0.085, abs=0.03) and len(set(small.round(-1))) > 15


def test_what_one_home_alone_does_never_comes_back(made):
    assert made["Kettle"][kettle_w(made) < 1300].max() < 1300


@pytest.mark.parametrize("name", ["Kettle", "Fridge", "Washer"])
def test_owners_differ_in_energy_as_the_real_ones_do(made, name):
    real = np.array([table[name].mean() for table in map(home, range(HOMES)) if name in table])
    generated = made[name].mean(axis=1)[made[name].any(axis=1)]
    assert generated.mean() == pytest.approx(real.mean(), rel=0.1)
    assert generated.std() == pytest.approx(real.std(), rel=0.3)


def test_busy_homes_keep_their_lead_although_a_running_appliance_cannot_start(tmp_path):
    (tmp_path / "homes").mkdir()
    rng, real = np.random.default_rng(0), []
    for number, chance in enumerate(np.geomspace(0.12, 0.8, HOMES)):
        charger = np.zeros((56, 3, DAY // 3))  # Up to three charges of four hours a day.
        for day, part in np.argwhere(rng.random((56, 3)) < chance):
            at = rng.integers(44)
            charger[day, part, at : at + 48] = rng.normal(3000, 10, 48)
        planted.table("5min", Charger=charger.ravel()).to_parquet(tmp_path / "homes" / f"{number}.parquet")
        real.append(charger.mean())
    sampler = planted.learn(tmp_path / "homes", tmp_path, homes="files", epochs=10)
    made = sampler.sample(500, "56d", period="56d", seed=0)["Charger"]
    assert made.mean() == pytest.approx(np.mean(real), rel=0.08)
    assert made.std() == pytest.approx(np.std(real), rel=0.15)


def test_homes_of_an_appliance_that_is_seldom_free_keep_to_its_recorded_energy(tmp_path):
    (tmp_path / "homes").mkdir()
    rng = np.random.default_rng(0)
    for number in range(2):
        on, off = rng.integers(30, 90, 150), rng.integers(3, 12, 150)  # But never in the small hours.
        desktop = np.tile([100.0, 0], 150).repeat(np.column_stack([on, off]).ravel())[: 28 * DAY]
        desktop *= rng.normal(1, 0.01, len(desktop)) * (np.arange(len(desktop)) % DAY > 60)
        planted.table("5min", Desktop=desktop).to_parquet(tmp_path / "homes" / f"{number}.parquet")
    sampler = planted.learn(tmp_path / "homes", tmp_path, homes="files", epochs=10)
    rates = sampler.homes(500, seed=0)["Desktop.rate"]
    assert 0.5 < rates.min() < rates.max() < 2
    made = sampler.sample(500, "28d", period="28d", seed=0)["Desktop"]
    assert made.mean() == pytest.approx(desktop.mean(), rel=0.1)


def test_a_large_home_uses_all_its_appliances_more(made):
    owners = made["Washer"].any(axis=1)
    assert np.corrcoef([(made[name][owners] > 100).mean(axis=1) for name in ("Kettle", "Washer")])[0, 1] > 0.5


def test_homes_lists_what_the_profiles_show(street, made):
    homes = street.homes(300, seed=0)
    assert np.array_equal(homes["Washer"], made["Washer"].any(axis=1))
    assert np.array_equal(homes["Washer.make"] > 0, homes["Washer"])
    same = homes["Kettle.make"] == 1
    assert np.corrcoef(homes["Kettle.power"][same], kettle_w(made)[same])[0, 1] > 0.98


@given(first=st.integers(0, 290), n=st.integers(1, 9), lo=st.integers(0, 7000), steps=st.integers(1, 600))
def test_any_span_of_any_home_is_generated_without_the_rest(street, made, first, n, lo, steps):
    stream = street.stream(n, seed=0, first=first)
    stream.skip(lo)
    assert np.array_equal(stream.take(steps).total, made.total[first : first + n, lo : lo + steps])


def test_events_hold_each_homes_energy(street, made):
    uses = street.events(made.request)["Washer"]
    assert np.allclose(np.bincount(uses.profile, uses.energy_wh, 300), made["Washer"].sum(axis=1) / 12, 1e-4)


def test_a_scenarios_share_replaces_the_recorded_one(folder, made):
    entry = {"model": str(folder / "model.json"), "appliance": "Washer", "share": 1}
    watts = Sampler.from_scenario({"appliances": [entry]}).sample(300, "28d", seed=0)["Washer"]
    owners = made["Washer"].any(axis=1)
    assert watts.any(axis=1).mean() > 0.98 and np.array_equal(watts[owners], made["Washer"][owners])


def test_a_damaged_make_is_refused(folder):
    manifest = json.loads((folder / "model.json").read_text())
    manifest["appliances"]["Kettle"]["makes"][0]["chances"].pop()
    (folder / "damaged.json").write_text(json.dumps(manifest))
    with pytest.raises(CagError, match=r"Kettle: each kind needs a chance"):
        Sampler.load(folder / "damaged.json")


def test_a_few_homes_with_a_mains_keep_their_total_and_warn(tmp_path, caplog):
    (tmp_path / "homes").mkdir()
    tables = [home(number)[["Kettle"]] for number in (2, 3)]
    for number, table in enumerate(tables):
        evening = np.isin(table.index.hour, range(17, 23))
        table["mains"] = (
            table["Kettle"] + 150 + 100 * evening + np.random.default_rng(0).normal(0, 9, len(table))
        )
        table.to_parquet(tmp_path / "homes" / f"home-{number}.parquet")
    made = planted.learn(tmp_path / "homes", tmp_path, homes="files", epochs=10).sample(100, "7d", seed=0)
    assert list(made) == ["Kettle", "Unmetered"] and "rest on fewer than 3 homes" in caplog.text
    assert made.total.mean() == pytest.approx(np.mean([table["mains"].mean() for table in tables]), rel=0.1)


def test_held_uses_of_every_make_run_later_with_their_energy(street, made):
    held = street.sample(
        300, "28d", seed=0, appliances=["Kettle"], hold={"Kettle": np.arange(28 * DAY) < DAY}
    )
    assert not held["Kettle"][:, :DAY].any()
    assert np.allclose(held["Kettle"].sum(axis=1), made["Kettle"].sum(axis=1), rtol=0.02)
