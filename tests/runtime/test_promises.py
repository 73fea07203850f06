"""The six promises of the README, mostly on the tests' own model."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime import Sampler, batches, draws
from cag_runtime.planning import layout
from cag_runtime.rendering.blocks import Scalers
from cag_runtime.rendering.generators import Session

DAY = 288  # Steps.
OPTIONS = {"seed": 0, "start": "2027-03-26T17:00", "tz": "Europe/Berlin"}  # Summer time begins within it.


@pytest.fixture(scope="module")
def reference(sampler):
    return sampler.sample(12, "4d", **OPTIONS)


@pytest.fixture(scope="module")
def many(sampler):
    return sampler.sample(1000, "2d", seed=1)


@pytest.fixture(scope="module")
def household():
    """It has what the tests' own model lacks: edges, levels, paced phases and two levels of standby."""
    sampler = Sampler.load()
    return sampler, sampler.sample(24, "2d", **OPTIONS)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@given(
    first=st.integers(0, 9), n=st.integers(1, 3), offset=st.integers(0, 3 * DAY), steps=st.integers(1, DAY)
)
def test_repeatable_whatever_part_is_asked_for(sampler, reference, first, n, offset, steps):
    part = sampler.generate(replace(reference.request, first=first, n=n, offset=offset, steps=steps))
    for name in sampler.appliances:
        assert np.array_equal(part[name], reference[name][first : first + n, offset : offset + steps]), name


@given(
    first=st.integers(0, 23),
    n=st.integers(1, 24),
    offset=st.integers(0, 14_000),
    steps=st.integers(1, 100) | st.integers(1, 3000),
)
def test_repeatable_whatever_part_of_the_household_is_asked_for(household, first, n, offset, steps):
    sampler, whole = household
    request = replace(whole.request, first=first, n=min(n, 24 - first), offset=offset, steps=steps)
    for name, watts in sampler.generate(request).items():
        assert np.array_equal(watts, whole[name][first : first + n, offset : offset + steps]), name


def test_repeatable_however_many_turns_and_tries_draw_at_once(household, monkeypatch):
    sampler, whole = household
    monkeypatch.setattr(draws, "MOST_TURNS_AT_ONCE", 1)
    monkeypatch.setattr(layout, "FEW_ROWS", 0)
    in_turn = sampler.generate(replace(whole.request, n=4))
    assert all(np.array_equal(in_turn[name], whole[name][:4]) for name in whole)


@pytest.mark.parametrize("name", ["Desktop", "WashingMachine"])
def test_repeatable_for_one_home_with_no_spell_of_its_second_standby(household, name):
    sampler, whole = household
    for first in range(24):
        alone = sampler.generate(replace(whole.request, appliances=(name,), first=first, n=1, steps=9))
        assert np.array_equal(alone[name][0], whole[name][first, :9])


def test_repeatable_in_small_batches_on_threads(sampler, reference, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_VALUES", 701)
    again = sampler.sample(12, "4d", jobs=3, **OPTIONS)
    assert all(np.array_equal(again[name], reference[name]) for name in reference)


def test_repeatable_to_the_last_bit_of_the_generators(sampler, monkeypatch):
    """A scaler's table hides most differences in rounding, so this looks at what goes into it."""
    monkeypatch.setattr(Scalers, "write", lambda _, values, __, out: np.abs(values, out=out))
    together = sampler.sample(10, "1d", **OPTIONS)
    for first in range(10):
        alone = sampler.sample(1, f"{first * 2 + 1}h", first=first, **OPTIONS)
        for name, watts in alone.items():
            assert np.array_equal(watts[0], together[name][first, : watts.shape[1]]), name


def test_repeatable_when_asked_for_alone(sampler, reference):
    for name in sampler.appliances:
        assert np.array_equal(
            sampler.sample(2, "4d", appliances=[name], **OPTIONS)[name], reference[name][:2]
        )


@pytest.mark.parametrize("period_s", [900, 3600, 450])
def test_a_coarser_period_is_the_block_mean(sampler, reference, period_s):
    coarse = sampler.sample(2, "1d", period=period_s, **OPTIONS)
    for name in coarse:
        seconds = reference[name][:2, :DAY].repeat(300, axis=1).astype(float)
        np.testing.assert_allclose(coarse[name], seconds.reshape(2, -1, period_s).mean(axis=2), 1e-6, 1e-6)


@pytest.mark.parametrize("period_s", [30, 60, 320, 900, 25])
def test_a_coarser_period_is_repeatable_and_close_to_the_exact_mean(household, period_s):
    sampler, fine = household
    whole = sampler.sample(5, 14_400, period=period_s, **OPTIONS)
    parts = [
        replace(whole.request, first=first, n=1, offset=first, steps=1 + 3 * first) for first in range(4)
    ]
    for part in map(sampler.generate, parts):
        first, steps = part.request.first, part.request.steps
        assert all(np.array_equal(part[name][0], whole[name][first, first:][:steps]) for name in part)
    for name in whole:
        exact = fine[name][:5, :1440].repeat(10, axis=1).reshape(5, -1, period_s).mean(axis=2, dtype=float)
        np.testing.assert_allclose(whole[name], exact, 1e-6, 1e-6)


def test_seed_zero_is_a_seed_and_no_seed_draws_one(sampler):
    zero, again, one = (sampler.sample(1, "1h", seed=seed).total for seed in (0, 0, 1))
    assert np.array_equal(zero, again) and not np.array_equal(zero, one)
    drawn = sampler.sample(1, "1h")
    assert drawn.seed != sampler.sample(1, "1h").seed
    assert np.array_equal(sampler.sample(1, "1h", seed=drawn.seed).total, drawn.total)


def test_physical_watts_with_an_exact_off_level(many):
    for watts in many.values():
        assert watts.dtype == np.float32 and np.isfinite(watts).all() and watts.min() >= 0
    assert (many["Kettle"] == 1.5).mean() > 0.95 and (many["Washer"] == 0).mean() > 0.9
    assert np.array_equal(many.total, sum(many.values()))


def test_physical_profiles_start_in_mid_life(many):
    on = many["Fridge"] > 20
    assert on[:, 0].mean() == pytest.approx(on.mean(), abs=0.1)
    starting = (on[:, 1:] & ~on[:, :-1]).mean(axis=0)  # The share of homes, at each step.
    assert starting.max() < 1.6 * starting.mean()


@pytest.mark.parametrize("name", ["Fridge", "Server"])
def test_physical_no_seam_at_midnight(many, name):
    jumps = np.abs(np.diff(many[name])).mean(axis=0)
    assert jumps[DAY - 3 : DAY + 3].max() <= np.r_[jumps[: DAY - 3], jumps[DAY + 3 :]].max()


def test_generated_watts_come_out_of_the_graphs(sampler, monkeypatch):
    made = sampler.sample(5, seed=0)
    run = Session.run
    monkeypatch.setattr(Session, "run", lambda self, inputs: -run(self, inputs))
    mirrored = sampler.sample(5, seed=0)
    for name, watts in made.items():
        active = watts > 10
        assert (mirrored[name][active] != watts[active]).mean() > 0.6, name


def test_generated_uses_never_repeat(many):
    watts = many["Washer"]
    row, start = np.nonzero((watts[:, 1:-15] > 1000) & (watts[:, :-16] <= 1000))
    washes = watts[row[:, None], start[:, None] + np.arange(15)]
    assert len(np.unique(washes, axis=0)) == len(washes) > 1000


def test_light_imports():
    loaded = python("import sys, cag_runtime.cli; cag_runtime.Sampler.load().sample(); print(*sys.modules)")
    assert not {"torch", "pandas", "sklearn", "scipy", "onnx", "h5py", "cag_training"} & set(loaded.split())


def test_offline_with_telemetry_off():
    code = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def watch(event, arguments):
    if event.startswith("socket."):
        print(event)
    if event == "import" and arguments[0] == "onnxruntime":
        print("telemetry off:", os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
import cag_runtime
cag_runtime.Sampler.load().sample()
"""
    assert python(code).strip() == "telemetry off: 1"
