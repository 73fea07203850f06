"""A private fit of made-up meters that are nothing like London's."""

import json
import logging
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.model.loading import find_manifest
from cag_runtime.model.schema import to_plain
from cag_training import export, fit
from cag_training.graphs import check_graph
from cag_training.privacy import job, release
from cag_training.storage.run import load_fitted
from planted_houses import ZONE, meters, weather

pytest.importorskip("opendp")

OPTIONS = {"homes": "columns", "tz": ZONE, "weather": weather(), "epsilon": 8, "jobs": 1}


@pytest.fixture(scope="module")
def recorded():
    return meters(150, freq="30min")


@pytest.fixture(scope="module")
def fitted(recorded, tmp_path_factory):
    """The run, its manifest, and the noisy sums that it was made from."""
    folder, released = tmp_path_factory.mktemp("private"), []

    def add_noise(*arguments):
        released.append(release.add_noise(*arguments))
        return released[-1]

    with patch.object(job, "add_noise", add_noise):
        run = fit(recorded, folder / "run", **OPTIONS)
    (only,) = released
    return run, export(run, folder / "city.json"), only


def test_the_size_the_seasons_and_the_routine_come_back(recorded, fitted):
    sampler = Sampler.load(fitted[1])
    made = sampler.sample(400, "366d", start="2021-01-01", seed=0, weather=weather()).total.mean(axis=0)
    assert sampler.homes(20_000, seed=0)["Unmetered.mean_w"].mean() == pytest.approx(
        recorded.mean(axis=None), rel=0.08
    )
    fleets = pd.DataFrame({"real": recorded.mean(axis=1), "made": made})
    fleets /= fleets.mean()
    for parts, limit in ((fleets.index.month, 0.07), (fleets.index.hour, 0.15)):
        means = fleets.groupby(parts).mean()
        assert (means.made - means.real).abs().mean() < limit < means.real.std() / 2


def test_the_model_depends_on_the_homes_through_the_noisy_sums_alone(fitted, tmp_path):
    others = meters(25, "2021-06-01", 20, "h", seed=1).add_prefix("other-")
    with patch.object(job, "add_noise", lambda *_: fitted[2]):
        path = export(fit(others, tmp_path / "other", **OPTIONS), tmp_path / "city.json")
    assert path.read_bytes() == fitted[1].read_bytes()  # It holds the hash of the generator too.


def test_the_owner_is_told_what_was_spent_and_the_manifest_what_is_promised(recorded, fitted, caplog):
    run, path, _ = fitted
    before = path.read_bytes()
    with caplog.at_level(logging.WARNING):
        export(fit(recorded, run.path, **OPTIONS), path)
    assert path.read_bytes() == before
    assert all(x in caplog.text for x in ("spent nothing", "A refit spends", "errors of about: energy"))
    privacy = json.loads(before)["appliances"]["Unmetered"]["training"]["privacy"]
    assert (privacy["epsilon"], privacy["delta"]) == (8, 1e-6) and "the time zone" in privacy["public"]
    assert 0.002 < privacy["expected_error"]["energy"] < 0.05


def test_no_seed_repeats_the_noise():
    measurement = release.mechanism(8)[0]
    assert measurement([0] * 9) != release.mechanism(8)[0]([0] * 9)


@pytest.mark.parametrize(
    ("freq", "options", "message"),
    [
        ("h", {"epsilon": 2}, "epsilon 2 needs 72 homes .* the data has 30"),
        ("h", {"epsilon": 0}, "epsilon must be a number"),
        ("h", {"epsilon": np.nan}, "epsilon must be a number"),
        ("h", {"epochs": 5}, "takes no --epochs"),
        ("h", {"homes": None, "columns": {"*": "appliance"}}, "fits whole houses"),
        ("h", {"weather": weather("2021-01-15", 30)}, "within the dates of any --weather"),
        ("2h", {}, "at least every hour"),
    ],
)
def test_what_cannot_be_fitted_is_refused_before_a_run_is_made(tmp_path, freq, options, message):
    with pytest.raises(CagError, match=message):
        fit(meters(30, days=20, freq=freq), tmp_path / "run", **OPTIONS | options)
    assert not (tmp_path / "run").exists()


def test_it_starts_from_the_bundled_london():
    start, bundled = load_fitted(job.LONDON), Sampler.load("london").loads["Unmetered"].model.manifest
    (generator,) = bundled.appliances["Unmetered"].generators
    assert to_plain(start.appliance.house) == to_plain(bundled.appliances["Unmetered"].house)
    graph = find_manifest("london").with_suffix("") / generator.file
    check_graph(graph.read_bytes(), generator, start.networks[0])
