"""A model holds distributions, and nothing that stands for one recorded use or day."""

import json
import re

import numpy as np
import pytest

import planted
from planted import DAY, runs


def numbers_in(value):
    """Every list of numbers in a manifest's JSON, with each table's rows and its columns."""
    if isinstance(value, dict):
        return [row for item in value.values() for row in numbers_in(item)]
    if not isinstance(value, list) or not value or isinstance(value[0], str):
        return []
    if not isinstance(value[0], list | dict):
        return [np.array(value, float)]
    rows = [row for item in value for row in numbers_in(item)]
    return rows + (list(np.array(rows).T) if len({len(row) for row in rows}) == 1 else [])


def best_match(secret, manifest):
    """The highest correlation of a recorded series with any run of numbers in a manifest."""
    lists = numbers_in(manifest)
    runs_of = [
        np.lib.stride_tricks.sliding_window_view(x, len(secret)) for x in lists if len(x) >= len(secret)
    ]
    windows = np.concatenate([np.zeros((1, len(secret))), *runs_of])
    windows -= windows.mean(axis=1, keepdims=True)
    centred = (secret - secret.mean()) / np.linalg.norm(secret - secret.mean())
    return np.abs(windows @ centred / (np.linalg.norm(windows, axis=1) + 1e-9)).max()


def secrets_of(watts, above_w):
    """What a stranger would look for: the uses' lengths, gaps and starts in order, and the days' energies."""
    _, start, stop = runs(watts > above_w)
    return {
        "lengths": (stop - start)[:12],
        "gaps": (start[1:] - stop[:-1])[:12],
        "starts": start[:12] % (len(watts) // 14),
        "days": watts.reshape(14, -1).sum(axis=1),
    }


def test_a_stranger_finds_a_recording_in_format_1_and_not_in_format_2(released, tmp_path):
    data = planted.home(14).resample("5min").mean()
    secrets = secrets_of(data["Washer"].to_numpy(), 20)
    old = json.loads((released / "home.json").read_text())["appliances"]["Washer"]
    assert best_match(secrets["days"], old) > 0.99

    data[["Washer"]].to_csv(tmp_path / "smith-family.csv")
    planted.learn(tmp_path / "smith-family.csv", tmp_path, epochs=5)
    text = (tmp_path / "model.json").read_text()
    new = json.loads(text)["appliances"]["Washer"]
    assert max(best_match(secret, new) for secret in secrets.values()) < 0.9
    assert "smith" not in text and not re.search(r"2026-|\b204[5-7]\d\b|\b17\d{8}\b", text)  # Nor any date.


def kettle(days, seed=0):
    rng, watts = np.random.default_rng(seed), np.zeros(days * DAY)
    for day in range(days):
        for at in day * DAY + rng.integers(7 * 60, 22 * 60, 4):
            minutes = rng.integers(3, 7)
            watts[at : at + minutes] = rng.normal(2000, 20, minutes)
    return watts


ONE_OFFS = {
    "another level": np.full(5, 3500.0),
    "a staircase": np.repeat([300.0, 700, 1100, 1500], 10),
    "left on": np.full(170, 2000.0),
}


@pytest.mark.parametrize("kind", ONE_OFFS)
def test_what_happened_once_does_not_come_back(kind, tmp_path):
    watts, at = kettle(60), 31 * DAY + 3 * 60
    watts[at : at + len(ONE_OFFS[kind])] = ONE_OFFS[kind]
    made = planted.learn(planted.table(Kettle=watts), tmp_path, epochs=5).sample(100, "60d", seed=0)["Kettle"]
    _, start, stop = runs(made > 100)
    assert made.max() < 2200 and (stop - start).max() < 30
    assert ((made > 100) & (made < 1600)).sum() == 0
    assert not (np.abs(start % DAY - 3 * 60) < 120).any()
    assert len(start) / 6000 == pytest.approx(4, rel=0.2)


def test_a_model_hardly_grows_with_its_recording(tmp_path):
    sizes = []
    for days in (60, 360):
        planted.learn(planted.home(days)[["Washer", "Desktop"]], tmp_path / str(days), epochs=0)
        sizes.append(
            sum(x.stat().st_size for x in (tmp_path / str(days)).rglob("*") if x.suffix in (".json", ".onnx"))
        )
    assert sizes[1] < 1.5 * sizes[0]


def test_short_uses_are_no_one_offs_for_where_in_a_minute_they_began(tmp_path):
    rng, seconds = np.random.default_rng(0), np.zeros((12, DAY * 60))
    for day in seconds:
        at = rng.integers(7 * 3600, 9 * 3600)
        day[at : at + rng.integers(100, 130)] = 700
    watts = seconds.reshape(-1, 60).mean(axis=1)
    sampler = planted.learn(planted.table(Toaster=watts), tmp_path, epochs=0)
    fitted = sampler.loads["Toaster"].model.manifest.appliances["Toaster"].training
    assert not any("unlike" in warning for warning in fitted["warnings"])
    assert sampler.sample(100, "7d", seed=0)["Toaster"].mean() == pytest.approx(watts.mean(), rel=0.08)
