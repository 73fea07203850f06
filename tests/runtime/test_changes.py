"""A scenario's `power_w`, `rate` and `stretch`."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cag_runtime import CagError, Sampler

EXAMPLES = Path(__file__).parents[2] / "examples"
ALL_THREE = {"rate": [0.5, 3], "stretch": 0.6}
VARIED = [
    {"appliance": "Washer", "power_w": [300, 4000], **ALL_THREE},
    {"appliance": "Kettle"},
    {"appliance": "Fridge", "power_w": [40, 300], **ALL_THREE},
    {"appliance": "Desktop", "power_w": [30, 200], **ALL_THREE},
    {"appliance": "Monitor", "power_w": [10, 90], **ALL_THREE},
]


def one(model, appliance, n, duration, **keys):
    """The watts and the uses of one appliance that every home owns."""
    sampler = Sampler.from_scenario(
        {"appliances": [{"model": model, "appliance": appliance, "share": 1, **keys}]}
    )
    request = sampler.request(n, duration, seed=0, start="2027-06-07")
    return sampler.generate(request)[appliance], sampler.events(request)[appliance]


def lengths_s(uses):
    return uses.end_s - uses.start_s


@pytest.mark.parametrize(
    ("model", "appliance", "power_w"),
    [
        ("town", "Kettle", 1200),
        ("town", "Kettle", 4000),
        ("household", "Kettle", 4000),
        ("town", "Dishwasher", 3000),
        ("cars", "Car", 7400),
    ],
)
def test_a_rating_sets_the_peak_and_keeps_the_energy(model, appliance, power_w):
    (before, _), (watts, _) = (one(model, appliance, 40, "1w", **x) for x in ({}, {"power_w": power_w}))
    assert np.median(watts.max(axis=1)) == pytest.approx(power_w, rel=0.08)
    assert watts.mean() == pytest.approx(before.mean(), rel=0.08)


def test_a_rating_leaves_the_motor_and_the_standby_alone():
    before, watts = (one("household", "WashingMachine", 30, "4d", **x)[0] for x in ({}, {"power_w": 3200}))
    motor, motor_before = (x[(x > 20) & (x < 600)] for x in (watts, before))
    assert motor.size == pytest.approx(motor_before.size, rel=0.08)
    assert motor.mean() == pytest.approx(motor_before.mean(), rel=0.05)
    assert np.median(watts) == pytest.approx(np.median(before), abs=0.1)


def test_a_stronger_compressor_rests_for_longer():
    (before, old), (watts, new) = (
        one("household", "Refrigerator", 8, "2d", **x) for x in ({}, {"power_w": 200})
    )
    assert watts.mean() == pytest.approx(before.mean(), rel=0.06)
    assert lengths_s(new).mean() < 0.6 * lengths_s(old).mean()


def test_each_home_draws_its_own_rating(scenario):
    homes = scenario({"appliance": "Washer", "power_w": [1000, 3000]})
    drawn_w, peaks_w = (
        homes.homes(40, seed=0)["Washer.power_w"],
        homes.sample(40, "2w", seed=0).total.max(axis=1),
    )
    assert 1000 < drawn_w.min() < 1300 and 2700 < drawn_w.max() < 3000
    assert_allclose(peaks_w, drawn_w, rtol=0.1)


@pytest.mark.parametrize("rate", [0.5, 2])
@pytest.mark.parametrize(("model", "appliance"), [("town", "WashingMachine"), ("cars", "Car")])
def test_a_rate_multiplies_the_uses(model, appliance, rate):
    (_, before), (_, uses) = (one(model, appliance, 60, "3w", **x) for x in ({}, {"rate": rate}))
    assert len(uses.profile) / len(before.profile) == pytest.approx(rate, rel=0.13)


def test_stretch_widens_the_lengths_and_keeps_their_mean(model_path):
    before, after = (
        lengths_s(one(str(model_path), "Washer", 100, "2w", **x)[1]) for x in ({}, {"stretch": 0.5})
    )
    assert after.mean() == pytest.approx(before.mean(), rel=0.05)
    assert np.log(after).var() - np.log(before).var() > 0.2**2


@pytest.fixture(scope="module")
def varied(scenario):
    return scenario(*VARIED)


@pytest.fixture(scope="module")
def whole(varied):
    return varied.sample(8, "6d", seed=0)


@settings(max_examples=15)
@given(first=st.integers(0, 5), lo=st.integers(0, 1400), steps=st.integers(1, 300))
def test_any_span_is_generated_without_the_rest(varied, whole, first, lo, steps):
    for name in whole:
        request = replace(whole.request, appliances=(name,), first=first, n=3, offset=lo, steps=steps)
        assert_array_equal(varied.generate(request)[name], whole[name][first : first + 3, lo : lo + steps])


def test_streams_events_and_holds_have_the_changed_uses(varied, whole, sampler):
    stream = varied.stream(8, seed=0)
    stream.take(100)
    assert_array_equal(varied.resume(stream.state()).take(500).total, whole.total[:, 100:600])
    with pytest.raises(CagError):
        sampler.resume(stream.state())
    assert_array_equal(whole["Kettle"], sampler.sample(8, "6d", seed=0, appliances=["Kettle"])["Kettle"])

    washer_wh = whole["Washer"].sum() / 12
    assert varied.events(whole.request)["Washer"].energy_wh.sum() == pytest.approx(washer_wh, rel=0.05)
    held = varied.sample(8, "6d", seed=0, hold={"Washer": np.arange(6 * 288) < 288})["Washer"]
    assert held[:, 144:288].max() < 20 and held.sum() / 12 == pytest.approx(washer_wh, rel=0.1)


def test_a_follower_keeps_to_its_changed_parent(whole):
    assert (whole["Desktop"] > 15)[whole["Monitor"] > 8].mean() > 0.85


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"model": "cars", "power_w": 7.4}, "power_w of Car must be from"),
        ({"power_w": [3000, 2000]}, r"lowest value first, as \[2000, 3000\]"),
        ({"power_w": [1, 2, 3]}, "a number, or a pair"),
        ({"rate": 0}, "rate must be from 0.01"),
        ({"stretch": 35}, "stretch must be from 0 to 1"),
        ({"model": "london", "rate": 2}, "not made of uses"),
    ],
)
def test_a_bad_change_is_refused(entry, said):
    with pytest.raises(CagError, match=said):
        Sampler.from_scenario({"appliances": [entry]})


def test_every_home_of_nilm_has_the_targets_and_some_have_confusers():
    nilm = Sampler.from_scenario("nilm")
    homes, day = nilm.homes(60, seed=0), nilm.sample(60, "1d", seed=0)
    assert all(homes[name].all() for name in ("Kettle", "Microwave", "Dishwasher", "WashingMachine"))
    assert all(day[name].max() > 1000 for name in ("Oven", "Hob", "Iron", "Heater"))
    gains = day.mains.sum(axis=1) / day.total.sum(axis=1)
    assert 1 <= gains.min() < 1.05 < 1.15 < gains.max() <= 1.2


def test_the_example_scenarios_run(model_copy, tmp_path):
    model_copy.rename(tmp_path / "house.json")
    own = Sampler.from_scenario(shutil.copy(EXAMPLES / "own_home.toml", tmp_path)).sample(5, "2d", seed=0)
    assert own["Kettle"].any() and own["Unmetered"].any()
    assert 1200 < Sampler.from_scenario(EXAMPLES / "120v.toml").sample(30, seed=0)["Kettle"].max() < 1800
