import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import cag_training
from cag_runtime import Sampler
from cag_training.paper.discriminators import Discriminator
from cag_training.paper.generators import GENERATORS, LATENTS, DenseGenerator
from cag_training.paper.training import liveliness
from cag_training.recipes import RECIPES, Settings

L = 40
RISING, FALLING = np.linspace(100, 200, L), np.linspace(2000, 1000, L)


def home():
    rng = np.random.default_rng(0)
    kinds = np.array([RISING, FALLING, RISING, np.zeros(L)] * 6)
    heater = (kinds * rng.normal(1, 0.02, (len(kinds), 1))).ravel()
    router = 10 + np.sin(np.arange(len(heater)) / 30)
    return pd.DataFrame({"Heater": heater, "Router": router, "Modem": 7.25, "Spare": 0.0})


def fitted(folder, data, **options):
    """A sampler, and the manifest's appliances."""
    options = {"recipe": "paper", "epochs": 2, "segment_length": L, "period": "10s", "jobs": 1} | options
    manifest = cag_training.export(cag_training.fit(data, folder / "run", **options), folder / "model.json")
    return Sampler.load(manifest), json.loads(manifest.read_text())["appliances"]


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "default"])
def test_every_recipe_fits_exports_and_samples(tmp_path, recipe):
    data = home()
    sampler, appliances = fitted(tmp_path, data, recipe=recipe, clusters=False)
    profiles = sampler.sample(3, seed=0)
    for name, watts in data.items():
        assert watts.min() - 1e-3 <= profiles[name].min() <= profiles[name].max() <= watts.max() + 1e-3
    assert profiles["Heater"].std(axis=0).any() and profiles["Router"].std(axis=0).any()
    assert len(appliances["Heater"]["clusters"]) == 1
    np.testing.assert_array_equal(sampler.sample(1, seed=0, first=2).total[0], profiles.total[2])


def test_each_generator_learns_its_own_cluster(tmp_path):
    sampler, appliances = fitted(tmp_path, home()[["Heater"]], epochs=250)
    assert sorted(cluster["weight"] for cluster in appliances["Heater"]["clusters"]) == [0.25, 0.25, 0.5]
    windows = sampler.sample(400, 10 * L, seed=0)["Heater"]
    for shape, share in ((RISING, 0.5), (FALLING, 0.25)):
        theirs = windows[np.abs(windows.mean(axis=1) / shape.mean() - 1) < 0.4]
        assert len(theirs) / 400 == pytest.approx(share, abs=0.07)
        assert np.corrcoef(theirs.mean(axis=0), shape)[0, 1] > 0.9
    assert (~windows.any(axis=1)).mean() == pytest.approx(0.25, abs=0.07)


def test_the_continuous_branch_repeats_each_point(tmp_path):
    sampler, appliances = fitted(tmp_path, home()[["Router"]], clusters=False)
    assert appliances["Router"]["generators"][0]["downsample"] == 2
    watts = sampler.sample(2, seed=0)["Router"]
    assert (watts[:, ::2] == watts[:, 1::2]).all() and np.ptp(watts) > 0


def test_the_hybrid_interleaves_spikes_on_the_baseline(tmp_path):
    data = pd.DataFrame({"Pump": np.tile(np.r_[[5.0] * 50, [6] * 12, 500, [5] * 37], 10)})
    sampler, _ = fitted(tmp_path, data, recipe="paper-hybrid", continuous="Pump")
    spiking = sampler.sample(20, 1000, seed=0)["Pump"] != 5
    assert (spiking.sum(axis=1) == 32).all()
    assert len(set(spiking.argmax(axis=1))) > 10


def test_fit_says_that_windows_shrank(tmp_path, caplog):
    _, appliances = fitted(tmp_path, home()[["Heater"]][:90], segment_length=None)
    assert appliances["Heater"]["schedule"]["length"] == 90
    assert "shrink from 436 to 90" in caplog.text and "may copy it" in caplog.text


def test_a_run_exports_in_a_new_process(tmp_path):
    fitted(tmp_path, home()[["Heater"]], clusters=False)
    (tmp_path / "again").mkdir()
    code = "import cag_training; cag_training.export('run', 'again/model.json')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "again/model.json").read_text() == (tmp_path / "model.json").read_text()


def test_the_seed_decides_the_model(tmp_path):
    graphs = [
        fitted(tmp_path / str(n), home()[["Heater"]], recipe="wavegan", seed=seed)[1]["Heater"]["generators"]
        for n, seed in enumerate((1, 1, 2))
    ]
    assert graphs[0] == graphs[1] != graphs[2]


def test_baselines_have_the_papers_budget():
    assert len({Settings(name, epochs=7).method.trainer for name in RECIPES if name != "default"}) == 1


@pytest.mark.parametrize("kind", GENERATORS.values())
@pytest.mark.parametrize("width", [1, 7, 64, 101])
def test_networks_take_any_width_and_judge_all_of_it(kind, width):
    torch.manual_seed(0)
    made = kind(width).generate(torch.randn(2, LATENTS))
    assert made.shape == (2, width)
    logits = Discriminator(kind.discriminator, width, 2)(made, torch.arange(2))
    assert torch.autograd.grad(logits.sum(), made)[0].all()


def test_liveliness_compares_windows_with_each_other():
    torch.manual_seed(0)
    generator = DenseGenerator(L).eval()
    own = generator.generate(torch.randn(200, LATENTS)).detach().numpy()
    own[:, :2] = -1, 1  # So that the scaler changes nothing.
    assert liveliness([generator], [own]) == pytest.approx(1, abs=0.15)

    generator.layers[0].weight.data.zero_()  # It still makes a jagged window, but always the same one.
    assert liveliness([generator], [own]) < 0.01
    assert liveliness([generator], [own[:1]]) == 1
