import json
import logging
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import cag_training
import planted
from cag_runtime import CagError, Sampler
from cag_training import graphs
from cag_training.default_method import EdgeMethod
from cag_training.storage.run import Run


@pytest.fixture(scope="module")
def data():
    return planted.home(4)[["Fridge", "Kettle"]]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def command(*arguments, cwd):
    program = Path(sys.executable).with_name("cag-train")
    return subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)


def test_the_same_seed_gives_the_same_model_through_either_interface_on_any_cores(data, tmp_path):
    data.to_csv(tmp_path / "home.csv")
    assert command("fit", "home.csv", "--epochs", "5", "--jobs", "2", cwd=tmp_path).returncode == 0
    assert command("export", cwd=tmp_path).returncode == 0
    for seed, same in ((0, True), (1, False)):
        run = cag_training.fit(tmp_path / "home.csv", tmp_path / f"run{seed}", epochs=5, jobs=1, seed=seed)
        cag_training.export(run, tmp_path / f"seed{seed}" / "home.json")
        assert (files(tmp_path / f"seed{seed}") == files(tmp_path / "artifacts")) == same


def test_trained_generators_beat_untrained_ones_behind_the_same_scalers(tmp_path):
    """The scalers give both the right watts, so only training can put those in the right order."""
    rng = np.random.default_rng(0)
    shape = 500 + 150 * np.sin(np.arange(60) * 2 * np.pi / 5)
    watts = np.concatenate(
        [np.r_[np.zeros(rng.integers(80, 120)), shape + rng.normal(0, 5, 60)] for _ in range(80)]
    )

    def error(epochs):
        made = planted.learn(planted.table(Drum=watts), tmp_path / str(epochs), epochs=epochs).sample(
            5, seed=0
        )
        assert made["Drum"].mean() == pytest.approx(watts.mean(), rel=0.05)
        rough = [
            [np.abs(x[lag:] - x[:-lag])[(x[lag:] > 0) & (x[:-lag] > 0)].mean() for lag in range(1, 6)]
            for x in (watts, made["Drum"].ravel())
        ]
        return np.abs(np.subtract(*rough)).mean()

    assert error(200) < error(0) / 3


def test_a_run_keeps_settings_losses_and_weights(planted_model):
    index = json.loads((planted_model / "run" / "run.json").read_text())
    assert index["settings"]["method"]["trainer"]["epochs"] == 150
    with h5py.File(planted_model / "run" / index["appliances"]["Fridge"]) as store:
        assert store["losses/generator"].shape == (150,)
        assert np.isfinite(store["weights/0/bias"][()]).all()


def test_routes_are_fitted_and_can_be_overruled(planted_model, data, tmp_path):
    routes = {
        k: v["route"] for k, v in json.loads((planted_model / "model.json").read_text())["appliances"].items()
    }
    assert [name for name, route in routes.items() if route == "continuous"] == ["Server"]
    made = planted.learn(data[["Fridge"]], tmp_path, continuous="fridge", epochs=2)
    assert made.loads["Fridge"].model.manifest.appliances["Fridge"].route == "continuous"
    assert made.sample(50, seed=0)["Fridge"].mean() == pytest.approx(data["Fridge"].mean(), rel=0.05)


def test_one_failure_costs_no_other_appliance_and_the_next_fit_resumes(data, tmp_path, monkeypatch, caplog):
    learn = EdgeMethod.learn

    def failing(self, recording, *rest):
        if recording.name == "Fridge":
            raise RuntimeError("out of luck")
        return learn(self, recording, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(EdgeMethod, "learn", failing)
        with pytest.raises(CagError, match=r"1 of 2 appliances are saved.*Fridge.*out of luck"):
            cag_training.fit(data, tmp_path, epochs=2, jobs=1)
    assert Run.open(tmp_path).appliances == ["Kettle"]
    with caplog.at_level(logging.INFO):
        assert cag_training.fit(data, tmp_path, epochs=2, jobs=1).appliances == ["Fridge", "Kettle"]
    assert "Fitting 1 of 2" in caplog.text


def test_an_interrupted_fit_leaves_the_earlier_run_whole(planted_model, data, tmp_path, monkeypatch):
    shutil.copytree(planted_model / "run", tmp_path / "run")
    learn = EdgeMethod.learn

    def interrupted(self, recording, *rest):
        if recording.name == "Kettle":
            raise KeyboardInterrupt
        return learn(self, recording, *rest)

    monkeypatch.setattr(EdgeMethod, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cag_training.fit(data, tmp_path / "run", epochs=1, jobs=1)
    assert files(planted_model / "run").items() < files(tmp_path / "run").items()


def test_a_diverged_generator_is_not_saved(data, tmp_path, monkeypatch):
    monkeypatch.setattr(
        torch.nn.utils, "clip_grad_norm_", lambda weights, *_, **__: weights[0].grad.fill_(np.nan)
    )
    with pytest.raises(CagError, match="diverged"):
        cag_training.fit(data[["Kettle"]], tmp_path, epochs=3, jobs=1)
    with pytest.raises(CagError, match="did not finish"):
        cag_training.export(tmp_path, tmp_path / "model.json")


def test_export_fails_on_a_mismatch_and_keeps_the_old_model(planted_model, tmp_path, monkeypatch):
    shutil.copytree(planted_model, tmp_path, dirs_exist_ok=True)
    before, to_onnx = files(tmp_path), graphs.to_onnx

    def drifting(network):
        graph = to_onnx(network)
        network.bounds[:, 1] += 0.01
        return graph

    monkeypatch.setattr(graphs, "to_onnx", drifting)
    with pytest.raises(CagError, match="differs from torch"):
        cag_training.export(tmp_path / "run", tmp_path / "model.json")
    assert files(tmp_path) == before


def test_export_replaces_a_model_whole_or_not_at_all(planted_model, data, tmp_path, monkeypatch):
    shutil.copytree(planted_model, tmp_path, dirs_exist_ok=True)
    old = Sampler.load(tmp_path / "model.json").identity
    run, write = cag_training.fit(data[["Kettle"]], tmp_path / "new", epochs=1, jobs=1), Path.write_bytes

    def full_at_the_manifest(path, content):
        if ".json" in path.name:
            write(path, content[:100])
            raise OSError(28, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", full_at_the_manifest)
        cag_training.export(run, tmp_path / "model.json")
    assert Sampler.load(tmp_path / "model.json").identity == old
    sampler = Sampler.load(cag_training.export(run, tmp_path / "model.json"))
    assert {path.name for path in (tmp_path / "model").iterdir()} == set(sampler.loads["Kettle"].model.graphs)


def test_nothing_unrelated_is_overwritten(planted_model, data, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "cat.jpg").write_text("cat")
    (tmp_path / "notes.json").write_text("{}")
    before = files(tmp_path)
    with pytest.raises(CagError, match="not a run"):
        cag_training.fit(data, tmp_path / "photos")
    for name in ("photos.json", "notes.json"):
        with pytest.raises(CagError, match="choose another --out"):
            cag_training.export(planted_model / "run", tmp_path / name)
    assert files(tmp_path) == before


def test_names_stay_text_in_paths(data, tmp_path):
    name = "../Küche/<b>&"
    sampler = planted.learn(data[["Kettle"]].rename(columns={"Kettle": name}), tmp_path / "deep", epochs=1)
    assert sampler.appliances == [name]
    assert {path.parts[:2] for path in files(tmp_path)} == {
        ("deep", x) for x in ("run", "model", "model.json")
    }


@pytest.mark.parametrize("damage", ["cut", "link"])
def test_a_damaged_run_gets_a_clear_error(planted_model, tmp_path, damage):
    shutil.copytree(planted_model / "run", tmp_path / "run")
    name = Run.open(tmp_path / "run").index.appliances["Fridge"]
    if damage == "cut":
        (tmp_path / "run" / name).write_bytes(b"\x89HDF")
    else:
        with h5py.File(tmp_path / "run" / name, "r+") as store:
            del store["weights"]
            store["weights"] = h5py.ExternalLink(str(planted_model / "run" / name), "weights")
    with pytest.raises(CagError, match="missing or damaged"):
        cag_training.export(tmp_path / "run", tmp_path / "model.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "best"}, "unknown recipe"),
        ({"epochs": -1}, "epochs must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"continuous": ["Toaster"]}, "unknown appliance"),
        ({"continuous": ["Kettle"], "intermittent": ["Kettle"]}, "cannot be both"),
    ],
)
def test_bad_options_leave_nothing_behind(data, tmp_path, options, message):
    with pytest.raises(CagError, match=message):
        cag_training.fit(data, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_cuda_without_a_gpu_names_the_remedy(data, tmp_path):
    with pytest.raises(CagError, match="--device cpu"):
        cag_training.fit(data, tmp_path, device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_gpu_trains_a_model(data, tmp_path, recipe):
    made = planted.learn(data, tmp_path, device="cuda", recipe=recipe).sample(20, seed=0)
    assert 0 < made["Fridge"].mean() < data["Fridge"].max()


def test_keywords_take_numpy_numbers_and_the_options_own_names(data, tmp_path):
    run = cag_training.fit(data, tmp_path, appliance="kettle", seed=np.int64(3), epochs=np.int64(1))
    assert run.appliances == ["Kettle"]


@pytest.mark.skipif(sys.platform == "win32", reason="a process's parent is not tracked there")
def test_workers_end_with_a_killed_parent():
    """They hold its standard output, which therefore closes only when the last of them has gone."""
    code = """
import os, time
from cag_training.workers import map_in_workers
for _ in map_in_workers(2, time.sleep, [(0,), (100,), (100,)]):
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60).returncode == -9
