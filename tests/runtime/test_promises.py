"""The six promises of the README, on the bundled household."""

import hashlib
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime import Sampler, loads
from cag_runtime.model.loading import BUNDLED, find_manifest
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.scalers import Scalers

DAY = 8640
OPTIONS = {"seed": 0, "start": "2027-03-26T17:00", "tz": "Europe/Berlin"}  # Summer time begins within it.


@pytest.fixture(scope="module")
def reference(household):
    return household.sample(12, "4d", **OPTIONS)


@pytest.fixture(scope="module")
def many(household):
    return household.sample(300, "2d", seed=1)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@given(
    first=st.integers(0, 9), n=st.integers(1, 3), offset=st.integers(0, 3 * DAY), steps=st.integers(1, DAY)
)
def test_repeatable_whatever_part_is_asked_for(household, reference, first, n, offset, steps):
    part = household.generate(replace(reference.request, first=first, n=n, offset=offset, steps=steps))
    for name in household.appliances:
        assert np.array_equal(part[name], reference[name][first : first + n, offset : offset + steps]), name


def test_repeatable_in_small_batches_on_threads(household, reference, monkeypatch):
    monkeypatch.setattr(loads, "BATCH_VALUES", 7001)
    again = household.sample(12, "4d", jobs=3, **OPTIONS)
    assert all(np.array_equal(again[name], reference[name]) for name in reference)


def test_repeatable_to_the_last_bit_of_the_generators(household, monkeypatch):
    """A scaler's table hides most differences in rounding, so this looks at what goes into it."""
    monkeypatch.setattr(Scalers, "write", lambda _, values, __, out: np.abs(values, out=out))
    together = household.sample(10, "1d", **OPTIONS)
    for first in range(10):
        alone = household.sample(1, f"{first * 2 + 1}h", first=first, **OPTIONS)
        for name, watts in alone.items():
            assert np.array_equal(watts[0], together[name][first, : watts.shape[1]]), name


def test_repeatable_when_asked_for_alone(household, reference):
    for name in household.appliances:
        assert np.array_equal(
            household.sample(2, "4d", appliances=[name], **OPTIONS)[name], reference[name][:2]
        )


@pytest.mark.parametrize("period_s", [60, 900, 25])
def test_a_coarser_period_is_the_block_mean(household, reference, period_s):
    coarse = household.sample(2, "1d", period=period_s, **OPTIONS)
    for name in coarse:
        seconds = reference[name][:2, :DAY].repeat(10, axis=1).astype(float)
        np.testing.assert_allclose(coarse[name], seconds.reshape(2, -1, period_s).mean(axis=2), 1e-6, 1e-6)


def test_seed_zero_is_a_seed_and_no_seed_draws_one(household):
    zero, again, one = (household.sample(1, "1h", seed=seed).total for seed in (0, 0, 1))
    assert np.array_equal(zero, again) and not np.array_equal(zero, one)
    drawn = household.sample(1, "1h")
    assert drawn.seed != household.sample(1, "1h").seed
    assert np.array_equal(household.sample(1, "1h", seed=drawn.seed).total, drawn.total)


def test_physical_watts_with_an_exact_off_level(many):
    for watts in many.values():
        assert watts.dtype == np.float32 and np.isfinite(watts).all() and watts.min() >= 0
    assert (many["Kettle"] == 0).mean() > 0.99
    assert np.array_equal(many.total, sum(many.values()))


def test_physical_profiles_start_in_mid_life(many):
    on = many["Refrigerator"] > 20
    assert on[:, 0].mean() == pytest.approx(on.mean(), abs=0.1)
    assert (on[:, 1:] & ~on[:, :-1]).mean(axis=0).max() < 0.04


@pytest.mark.parametrize("name", ["Refrigerator", "WaterCooler", "Server", "Router", "Laptop"])
def test_physical_no_seam_at_midnight_or_between_blocks(many, name):
    jumps = np.abs(np.diff(many[name])).clip(max=50).mean(axis=0)
    assert (
        jumps[DAY - 3 : DAY + 3].max() <= np.r_[jumps[DAY - 700 : DAY - 3], jumps[DAY + 3 : DAY + 700]].max()
    )
    by_place = jumps[: DAY * 2 // 256 * 256].reshape(-1, 256).mean(axis=0)
    assert by_place[-1] < 1.25 * np.median(by_place)


def test_generated_watts_come_out_of_the_graphs(household, monkeypatch):
    made = household.sample(5, seed=0)
    run = Session.run
    monkeypatch.setattr(Session, "run", lambda self, inputs: -run(self, inputs))
    mirrored = household.sample(5, seed=0)
    for name, watts in made.items():
        active = watts > 10
        assert (mirrored[name][active] != watts[active]).mean() > (0.3 if name == "Router" else 0.6), name


def test_generated_uses_never_repeat(many):
    watts = many["WashingMachine"]
    row, start = np.nonzero((watts[:, 1:-200] > 1000) & (watts[:, :-201] <= 1000))
    heats = watts[row[:, None], start[:, None] + np.arange(200)]
    assert len(np.unique(heats, axis=0)) == len(heats) > 300


def test_light_imports():
    loaded = python("import sys, cag_runtime.cli; cag_runtime.Sampler.load().sample(); print(*sys.modules)")
    assert not {"torch", "pandas", "sklearn", "scipy", "onnx", "h5py", "cag_training"} & set(loaded.split())


@pytest.mark.parametrize("name", BUNDLED)
def test_plain_artifacts(name):
    path = find_manifest(name)
    text = path.read_text()
    manifest, graphs = (
        json.loads(text),
        {file.name: file.read_bytes() for file in path.with_suffix("").iterdir()},
    )
    listed = {g["file"]: g["sha256"] for a in manifest["appliances"].values() for g in a["generators"]}
    assert listed == {file: hashlib.sha256(graph).hexdigest() for file, graph in graphs.items()}
    assert manifest["format"] == 1 and manifest["period_s"] == 10 and manifest["provenance"]["data"]
    assert not re.search(r'"(/|[A-Z]:\\)', text)
    assert not any(b".py" in graph and b"site-packages" in graph for graph in graphs.values())
    assert len(text) + sum(map(len, graphs.values())) <= 5e6
    assert path.with_suffix(".md").is_file()
    assert not any(appliance["training"]["collapsed"] for appliance in manifest["appliances"].values())
    assert Sampler.load(name).sample(2, "1h", seed=0).total.all()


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
