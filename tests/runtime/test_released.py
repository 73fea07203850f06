"""The models and stream states of tests/released open in this release. Its run is in tests/training."""

import json

import numpy as np
import pytest

from cag_runtime import CagError, Sampler

# Mean watts when they were released. Seeded values may change between releases, but these may not.
MEANS_W = {
    "home": {"Fridge": 44, "Washer": 30.4, "Kettle": 16.4, "Desktop": 16.1, "Monitor": 3.3, "Server": 201},
    "clockless": {"Fridge": 43.8},
    "windows": {"Washer": 45.2},
}


@pytest.mark.parametrize("name", MEANS_W)
def test_a_model_keeps_its_energy(released, name):
    sampler = Sampler.load(released / f"{name}.json")
    means_w = {name: watts.mean() for name, watts in sampler.sample(100, "7d", seed=0).items()}
    assert means_w == pytest.approx(MEANS_W[name], rel=0.05)
    assert sampler.has_clock == (name == "home")


@pytest.mark.parametrize(
    ("file", "load", "time"),
    [
        ("state.json", lambda folder: Sampler.load(folder / "home.json"), "2027-03-30T18:20:00+02:00"),
        (
            "scenario-state.json",
            lambda folder: Sampler.from_scenario(folder / "scenario.json"),
            "2027-01-04T06:25:00+01:00",
        ),
        ("household-state.json", lambda _: Sampler.load(), "2027-01-04T00:12:50+00:00"),
    ],
)
def test_a_stream_state_resumes_where_it_was(released, file, load, time):
    sampler, state = load(released), json.loads((released / file).read_text())
    stream, saved = sampler.resume(state), state["request"]
    assert stream.time.isoformat() == time
    start = np.datetime64(int(saved["origin_s"]), "s").item().isoformat() + "Z"
    unbroken = sampler.stream(saved["n"], seed=saved["seed"], start=start, appliances=saved["appliances"])
    unbroken.skip(saved["offset"])
    np.testing.assert_array_equal(stream.take(300).mains, unbroken.take(300).mains)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("home", lambda folder: Sampler.load(folder / "home.json")),
        ("houses", lambda folder: Sampler.load(folder / "houses.json")),
        ("makes", lambda folder: Sampler.load(folder / "makes.json")),
        ("town", lambda folder: Sampler.from_scenario(folder / "town.toml")),
        ("bundled-town", lambda _: Sampler.load("town")),
        ("bundled-heatpump", lambda _: Sampler.load("heatpump")),
    ],
)
def test_a_state_of_format_2_resumes_where_it_was(released, name, load):
    sampler = load(released / "format2")
    state = json.loads((released / "format2" / f"{name}-state.json").read_text())
    stream = sampler.resume(state)
    assert (stream.position, stream.period_s) == (30, state["request"]["period_s"])
    assert stream.take(48).total.any()


def test_a_state_of_format_2_keeps_its_backlog(released):
    state = json.loads((released / "format2" / "control-state.json").read_text())
    stream = Sampler.load(released / "format2" / "home.json").resume(state)
    washer, fridge = map(stream.appliances.index, ("Washer", "Fridge"))
    assert stream.waiting[:, washer].tolist() == [1, 1, 1]
    assert (stream.owed_wh[:, fridge] > 0).all()
    assert stream.take(12)["Fridge"].max() <= 20
    stream.hold("Washer", False)
    assert (stream.take(12)["Washer"].max(axis=1) > 1000).all()


def test_a_state_of_a_later_release_asks_for_an_upgrade(sampler):
    with pytest.raises(CagError, match=r"format version is 99.*upgrade"):
        sampler.resume(sampler.stream().state() | {"format": 99, "weather": []})
