"""Appliances in whole houses: the bundled town, and scenarios with a house or a library of their own."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from cag_runtime import CagError, Sampler
from cag_runtime.events import events_of
from cag_runtime.loader import load_model
from cag_runtime.model.schema import to_json

DAY, HOMES, DAYS = 1440, 120, 28
START = {"start": "2027-07-26", "seed": 1}
BY_HAND = ["Kettle", "Microwave", "Dishwasher", "WashingMachine", "Television"]


@pytest.fixture(scope="module")
def town():
    return Sampler.load("town")


@pytest.fixture(scope="module")
def made(town):
    return town.sample(HOMES, f"{DAYS}d", **START)


@pytest.fixture(scope="module")
def away(town, made):
    span = made.request.span
    return town.loads["Kettle"].home.is_away(span, span.clock.days(0, DAYS * DAY))


def daily_uses(sampler, request, name):
    uses, counts = events_of(sampler.loads[name], request.span), np.zeros((HOMES, DAYS))
    np.add.at(counts, (uses.profile, (uses.start_s // 86400).astype(int)), uses.start_s > 0)
    return counts


def test_its_homes_differ_in_what_they_own_and_add_up_like_their_houses(town, made):
    assert {*BY_HAND, "Fridge", "Unmetered"} <= set(made) and len(made) > 10 and made.period_s == 60
    assert all(watts.min() >= 0 for watts in made.values())
    homes = town.homes(HOMES, seed=1)
    assert 0.25 < homes["Dishwasher"].mean() < 0.55 and not made["Dishwasher"][~homes["Dishwasher"]].any()
    houses = Sampler.load("london").sample(HOMES, f"{DAYS}d", **START).total
    assert made.total.mean() == pytest.approx(houses.mean(), rel=0.06)
    assert np.corrcoef(made.total.mean(axis=1), houses.mean(axis=1))[0, 1] > 0.95
    assert made["Unmetered"].sum() < 0.65 * made.total.sum()


def test_nothing_is_switched_on_in_a_home_that_is_away_and_its_fridge_runs_on(town, made, away):
    assert away.sum() > 50
    for name in made.keys() - {"Fridge", "Freezer", "Router", "Laptop", "Unmetered"}:
        assert not daily_uses(town, made.request, name)[away].any(), name
    fridge = made["Fridge"].reshape(HOMES, DAYS, DAY).mean(axis=2)
    assert np.median((fridge / fridge.mean(axis=1, keepdims=True).clip(1))[away]) > 0.85


def test_no_car_is_plugged_in_on_a_day_away_however_late_its_routine_runs():
    street = Sampler.from_scenario({"library": "town", "appliances": [{"model": "cars"}]})
    span = street.request(3000, f"{DAYS}d", **START).span
    away = street.loads["Kettle"].home.is_away(span, span.clock.days(0, span.hi))
    uses = events_of(street.loads["Car"], span)
    on_a_day_away = away[uses.profile, (uses.start_s // 86400).astype(int)] & (uses.start_s > 0)
    assert away.sum() > 1000 and not on_a_day_away.any()


def test_size_shows_in_the_appliances(town, made):
    homes = town.homes(HOMES, seed=1)
    uses = sum(daily_uses(town, made.request, name) for name in BY_HAND).sum(axis=1)
    assert np.corrcoef(uses, homes["Unmetered.house_mean_w"])[0, 1] > 0.5


def test_routine_shows_in_the_appliances(town):
    n = 600  # Chance moves the correlation by 0.03 for so many homes.
    on = (town.sample(n, f"{DAYS}d", appliances=name, **START)[name] > 50 for name in BY_HAND)
    by_hour = sum(x.reshape(n, DAYS, 24, 60).sum(axis=(1, 3)) for x in on)
    evening = by_hour[:, 18:].sum(axis=1) / by_hour.sum(axis=1).clip(1)
    assert np.corrcoef(evening, town.homes(n, seed=1)["Unmetered.house_evening_share"])[0, 1] > 0.5


def test_the_half_hours_of_the_houses_do_not_show(made):
    edges = np.abs(np.diff(made["Unmetered"], prepend=0)[:, 30:]) > 100
    by_minute = edges.reshape(-1, 30).mean(axis=0)
    assert by_minute[0] < 1.2 * np.median(by_minute)
    assert 40 < (np.abs(np.diff(made.total)) > 100).mean() * DAY < 150


@settings(max_examples=8)
@given(
    first=st.integers(0, HOMES - 3),
    n=st.integers(1, 3),
    lo=st.integers(0, 26 * DAY),
    steps=st.integers(1, 999),
)
def test_any_span_of_any_home_is_generated_without_the_rest(town, made, first, n, lo, steps):
    part = town.generate(replace(made.request, first=first, n=n, offset=lo, steps=steps))
    for name in made:
        assert_array_equal(part[name], made[name][first : first + n, lo : lo + steps])


def test_a_stream_and_a_pickled_town_give_the_same(town, made):
    stream = pickle.loads(pickle.dumps(town)).stream(3, **START)
    assert_array_equal(town.resume(stream.state()).take(100).total, made.total[:3, :100])


def test_entries_change_and_add_to_a_library_and_leave_the_others_alone(town, made, away):
    entries = [{"model": "cars", "share": 0.3}, {"model": "heatpump", "share": 0.3}]
    entries += [{"appliance": "Dishwasher", "share": 1}, {"appliance": "Television", "name": "Bedroom"}]
    street = Sampler.from_scenario({"library": "town", "appliances": entries})
    few = street.sample(8, "2d", period="1min", **START)
    for name in made.keys() - {"Dishwasher"}:
        assert_array_equal(few[name], made[name][:8, : 2 * DAY])
    assert street.homes(50)["Dishwasher"].all() and not np.array_equal(few["Bedroom"], few["Television"])
    charges = daily_uses(street, made.request, "Car")
    assert charges.any() and not charges[away].any()
    assert Sampler.from_scenario({"library": "town"}).identity == town.identity
    with pytest.raises(CagError):
        town.resume(street.stream(1, appliances=["Kettle"]).state())


def test_a_model_of_one_home_serves_as_a_library(model_path, made, away):
    street = Sampler.from_scenario({"library": str(model_path), "house": "london"})
    assert street.tz == "Europe/London" and street.appliances[-1] == "Unmetered"
    profiles = street.sample(HOMES, f"{DAYS}d", period="1d", **START)
    houses = Sampler.load("london").sample(HOMES, f"{DAYS}d", **START).total
    ranks = [watts.mean(axis=1).argsort().argsort() for watts in (profiles["Kettle"], houses)]
    assert np.corrcoef(ranks)[0, 1] > 0.6  # By rank, since a kettle's use levels off in large houses.
    assert not daily_uses(street, profiles.request, "Washer")[away].any()
    assert profiles["Unmetered"].mean() < made["Unmetered"].mean()  # Its server alone takes 200 W.


def test_coarse_totals_are_the_same_in_any_batches(town, monkeypatch):
    options = {"seed": 3, "period": "15min", "total": True}
    whole = town.sample(9, "2d", **options).total
    monkeypatch.setattr("cag_runtime.batches.BATCH_VALUES", 6000)  # Two homes are rendered at once,
    monkeypatch.setattr("cag_runtime.batches.BATCH_DAYS", 10)  # of the five that are planned.
    assert np.array_equal(town.sample(9, "2d", **options).total, whole)


def test_a_count_replaces_the_librarys_own_appliance(town):
    street = Sampler.from_scenario({"library": "town", "appliances": [{"appliance": "Fridge", "count": 2}]})
    assert [name for name in street.appliances if "Fridge" in name] == ["Fridge_1", "Fridge_2"]
    two, one = street.sample(4, "6h", **START), town.sample(4, "6h", **START)
    assert_array_equal(two["Fridge_1"], one["Fridge"])
    assert not np.array_equal(two["Fridge_2"], one["Fridge"])


@pytest.mark.parametrize("houses", ["town", "london"])
def test_a_scenario_runs_in_the_zone_of_its_houses_wherever_they_are_listed(houses):
    assert Sampler.from_scenario({"appliances": [{"model": "cars"}, {"model": houses}]}).tz == "Europe/London"


def test_a_timer_keeps_its_hours_in_any_house(model_copy):
    manifest = load_model(model_copy).manifest
    washer = manifest.appliances["Washer"]
    timer = replace(washer, schedule=replace(washer.schedule, by_hand=False), away=None, climate=None)
    model_copy.write_text(to_json(replace(manifest, appliances=manifest.appliances | {"Washer": timer})))
    options = {"tz": manifest.tz, "period": "5min", "appliances": ["Washer"], **START}
    housed = Sampler.from_scenario({"library": str(model_copy)}).sample(20, "4w", **options)
    assert_array_equal(housed["Washer"], Sampler.load(model_copy).sample(20, "4w", **options)["Washer"])


def test_the_rest_of_a_house_holds_nothing_like_a_kettle_or_a_microwave(made):
    def pulses(watts):
        """Those of over 900 W that are over within five minutes."""
        jumps = watts[:, 2:] - watts[:, :-2]
        falls = np.lib.stride_tricks.sliding_window_view(jumps < -900, 6, axis=1).any(axis=2)
        return np.count_nonzero((jumps[:, :-5] > 900) & falls)

    assert pulses(made["Unmetered"]) < 0.1 * pulses(made["Kettle"] + made["Microwave"])


def test_kettles_and_microwaves_have_british_ratings(made):
    for name, (low_w, high_w) in {"Kettle": (2200, 3100), "Microwave": (1050, 1550)}.items():
        peaks_w = made[name].max(axis=1)
        assert np.quantile(peaks_w[peaks_w > 500], [0.1, 0.9]) == pytest.approx([low_w, high_w], rel=0.15)
