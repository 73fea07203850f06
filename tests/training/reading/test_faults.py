"""False readings become gaps, and true ones stay, however large and rare."""

import numpy as np
import pandas as pd
import pytest

from one_home import read


def plug(values, period="1min", header="Thing"):
    dataset = read(
        pd.DataFrame({header: values}, pd.date_range("2024-01-01", periods=len(values), freq=period))
    )
    return dataset.mains or dataset.appliances["Thing"], " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("column", "false"),
    [
        ("Fridge", {700: 65_535}),
        ("Fridge", {700: 7300, 2000: 21_000, 2001: 480_000}),
        ("Fridge", dict.fromkeys(range(700, 900), 51_234.5)),
        ("Fridge", {700: -5200}),
        ("Kettle", dict.fromkeys(range(100, 5000, 50), 6553.5)),
        ("Kettle", {9: 31_000}),
        ("Washer", dict.fromkeys(range(1000, 3000), -1)),
        ("Fridge", dict.fromkeys(range(0, 5000, 7), -1)),
        ("Washer", {50: -9999, 51: -9999}),
        ("load", {700: 65_535}),
        ("load", {700: 90_000}),
        ("load", dict.fromkeys(range(1000, 2000), -999)),
    ],
)
def test_false_readings_become_gaps_with_a_note(column, false, house):
    watts = house[column].to_numpy(np.float32, copy=True)
    watts[list(false)] = list(false.values())
    recording, notes = plug(watts.astype(float).round(1), header="mains" if column == "load" else "Thing")
    np.testing.assert_array_equal(recording.watts, np.delete(watts, list(false)))
    assert "has a gap at" in notes


def with_one(base, steps, watts):
    return np.r_[base[:2000], np.full(steps, watts), base[2000:]]


TRUE = {
    "a kettle used once": lambda h: with_one(np.zeros(60 * 1440), 2, 2900),
    "a shower used once": lambda h: with_one(np.full(5000, 1.5), 1, 10_500),
    "a shower on a circuit of lights": lambda h: with_one(h.Fridge.to_numpy(), 8, 9500),
    "a car that once charges fast": lambda h: with_one(h.Washer.to_numpy(), 200, 22_000),
    "a water heater": lambda h: (h.Kettle.to_numpy() > 0) * 27_000.0,
    "a fridge's inrush": lambda h: with_one(h.Fridge.to_numpy(), 1, 2400),
    "a heat pump's backup": lambda h: with_one(h.Kettle.to_numpy(), 1, 9000),
}


@pytest.mark.parametrize("case", TRUE)
def test_rare_and_large_uses_stay(case, house):
    watts = TRUE[case](house)
    np.testing.assert_array_equal(plug(watts)[0].watts, watts.astype(np.float32))


def test_a_flicker_below_zero_is_no_gap(house):
    watts = np.where(house.Washer > 0, house.Washer, np.random.default_rng(0).integers(-1, 2, len(house)))
    np.testing.assert_array_equal(plug(watts)[0].watts, watts.clip(0).astype(np.float32))


@pytest.mark.parametrize("jump_kwh", [0.9, 40, 650_000])
@pytest.mark.parametrize("rows", [slice(400, None), slice(400, 401), slice(400, 430)])
def test_a_counters_jump_is_a_gap(jump_kwh, rows, house):
    totals = 120 + house.Fridge.cumsum().to_numpy()[::5] / 60_000
    totals[rows] += jump_kwh
    recording, _ = plug(totals, "5min", "Thing (kWh)")
    assert recording.watts.max() < 95
    assert recording.watts.mean() == pytest.approx(house.Fridge.mean(), rel=0.01)


def test_the_ticks_of_a_coarse_counter_are_no_spikes():
    recording, _ = plug(50 + np.arange(7201) // 360 / 10, "1s", "Thing (kWh)")
    assert recording.watts.mean(dtype=float) == pytest.approx(1000)
