"""Seeded values, pinned so that no change moves them unnoticed.

Where a change is meant to, say so in CHANGELOG.md and pin them anew: `python tests/runtime/test_pinned.py`.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from cag_runtime import Sampler, draws
from cag_runtime.cli import command

PINNED = Path(__file__).with_name("pinned.npz")
RELEASED = Path(__file__).parents[1] / "released"
SOURCES = {
    "home": ("manifest", "home.json"),
    "windows": ("manifest", "windows.json"),
    "scenario": ("scenario", "scenario.json"),
    "format2-home": ("manifest", "format2/home.json"),
    "format2-houses": ("manifest", "format2/houses.json"),
    "format2-makes": ("manifest", "format2/makes.json"),
    "format2-town": ("scenario", "format2/town.toml"),
    "composed": ("manifest", "../composed/home.json"),
}
# From a Friday, into the weekend on which summer time begins.
OPTIONS = {"n": 3, "seed": 0, "first": 2, "start": "2027-03-26T05:00"}
DURATION, DURATION_S = "3d", 3 * 86400


def load(source):
    kind, file = SOURCES[source]
    return (Sampler.load if kind == "manifest" else Sampler.from_scenario)(RELEASED / file)


def arrays(profiles):
    return {**profiles, "_mains": profiles.mains}


def moved(source, made):
    """The arrays that differ from their pins.

    Another CPU rounds otherwise, which takes a few values to the next entry of a scaler's table.
    Another draw shifts a use, or changes nearly every value within it.
    """
    names = []
    with np.load(PINNED) as pins:
        for name, watts in made.items():
            pinned = pins[f"{source}/{name}"]
            differing, active = ~np.isclose(watts, pinned, rtol=1e-5), pinned > pinned.min()
            if differing.sum() > 0.05 * active.sum() or np.abs(watts - pinned).max() > 0.02 * pinned.max():
                names.append(name)
    return names


@pytest.mark.parametrize("source", SOURCES)
def test_sample(source):
    assert moved(source, arrays(load(source).sample(duration=DURATION, **OPTIONS))) == []


@pytest.mark.parametrize("source", SOURCES)
def test_a_stream(source):
    stream = load(source).stream(**OPTIONS)
    watts = np.array([stream.step() for _ in range(round(DURATION_S / stream.period_s))]).T
    assert moved(source, dict(zip(stream.appliances, watts, strict=True))) == []


@pytest.mark.parametrize("source", SOURCES)
def test_the_command(source, tmp_path):
    kind, file = SOURCES[source]
    options = OPTIONS | {kind: RELEASED / file, "duration": DURATION}
    options["out"] = tmp_path / "x.npz"
    command.main([f"--{key}={value}" for key, value in options.items()], standalone_mode=False)
    with np.load(options["out"]) as stored:
        assert moved(source, {name: stored[name] for name in load(source).appliances}) == []


def test_the_pins_notice_another_hash(monkeypatch):
    monkeypatch.setattr(draws, "mix", lambda states, mix=draws.mix: mix(mix(states)))
    made = arrays(load("home").sample(duration=DURATION, **OPTIONS))
    assert moved("home", made) == list(made)


def test_the_pins_notice_other_noise_within_the_same_uses(model_copy):
    plain = json.loads(model_copy.read_text())
    for appliance in plain["appliances"].values():
        for generator in appliance["generators"]:
            generator["noise"].reverse()
    model_copy.write_text(json.dumps(plain))
    made = arrays(Sampler.load(model_copy).sample(duration=DURATION, **OPTIONS))
    assert moved("home", made) == list(made)


if __name__ == "__main__":
    made = {source: arrays(load(source).sample(duration=DURATION, **OPTIONS)) for source in SOURCES}
    np.savez_compressed(PINNED, **{f"{s}/{name}": x for s in made for name, x in made[s].items()})
