"""The same defaults serve every sensible recording."""

import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import planted


def pulses(steps, on, off, level, standby=0.0, seed=0):
    rng = np.random.default_rng(seed)
    lengths = (np.tile([off, on], steps // (on + off) * 2 + 2) * rng.uniform(0.7, 1.3)).astype(int).clip(1)
    lengths = (lengths * rng.uniform(0.8, 1.2, len(lengths))).round().astype(int).clip(1)
    running = np.repeat(np.arange(len(lengths)) % 2, lengths)[:steps]
    return np.where(running, level * rng.normal(1, 0.02, len(running)), standby)


CASES = {
    "an hour at 1 s": ("1s", pulses(3600, 60, 200, 100)),
    "a year at 15 min": ("15min", pulses(365 * 96, 5, 70, 1500)),
    "a charger of 2 W": ("1min", pulses(14 * 1440, 120, 900, 2, 0.1)),
    "a shower of 10 kW": ("1min", pulses(14 * 1440, 8, 700, 10_000)),
    "standby at 40 W": ("1min", pulses(14 * 1440, 100, 900, 130, 40)),
    "a flicker": ("10s", pulses(2 * 8640, 2, 9, 300)),
    "on for days on end": ("5min", pulses(120 * 288, 3 * 288, 4 * 288, 800)),
}


@pytest.mark.parametrize("case", CASES)
def test_energy_standby_and_time_on_are_kept(case, tmp_path):
    period, watts = CASES[case]
    sampler = planted.learn(planted.table(period, Plug=watts), tmp_path)
    made = sampler.sample(40 if period == "1s" else 300, "1d" if period[-1] == "s" else "14d", seed=0)["Plug"]
    middle = (watts.min() + watts.max()) / 2
    assert made.mean() == pytest.approx(watts.mean(), rel=0.05)
    assert (made > middle).mean() == pytest.approx((watts > middle).mean(), rel=0.06)
    assert np.unique(made[made < middle]) == pytest.approx([watts.min()])


def test_constant_unused_and_once_used_appliances(tmp_path, caplog):
    steps = 10 * 1440
    once = np.zeros(steps)
    once[5000:5030] = np.linspace(900, 1000, 30)
    data = planted.table(Clock=np.full(steps, 2.5), Spare=np.zeros(steps), Drill=once)
    with caplog.at_level(logging.WARNING):
        made = planted.learn(data, tmp_path).sample(400, "14d", seed=0)
    assert (made["Clock"] == 2.5).all()
    assert (made["Spare"] == 0).all()
    assert (made["Drill"] == 0).all()  # What happened only once does not come back.
    assert "Spare: it is never on" in caplog.text
    assert "Drill: too few uses (1)" in caplog.text


def test_without_timestamps_the_model_has_no_clock(tmp_path):
    sampler = planted.learn(pd.DataFrame({"Plug": pulses(5000, 30, 90, 100)}), tmp_path, period="10s")
    assert not sampler.has_clock
    assert sampler.sample(seed=0)["Plug"].shape == (1, 360)


@settings(max_examples=20, suppress_health_check=[HealthCheck.too_slow])
@given(
    period=st.sampled_from(["1s", "7s", "1min", "15min", "1h"]),
    pieces=st.lists(
        st.tuples(st.sampled_from([0, 0, 0.4, 3, 80, 9000, np.nan]), st.integers(1, 600), st.booleans()),
        min_size=1,
        max_size=12,
    ),
)
def test_any_recording_gives_a_model_within_its_range(tmp_path_factory, period, pieces):
    rng = np.random.default_rng(0)
    parts = [level * rng.uniform(1 - 0.2 * noisy, 1, steps) for level, steps, noisy in pieces]
    watts = np.concatenate([[5.0, 5.0, 5.0], *parts])
    sampler = planted.learn(planted.table(period, Plug=watts), tmp_path_factory.mktemp("any"), epochs=2)
    made = sampler.sample(3, 2000 * sampler.period_s, seed=0)["Plug"]
    assert made.min() >= 0
    assert made.max() <= np.nanmax(watts) + 0.1
