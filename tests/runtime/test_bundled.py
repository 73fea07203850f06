"""The few checks that are about the bundled models themselves."""

import hashlib
import json
import re

import numpy as np
import pytest

from cag_runtime import Sampler
from cag_runtime.loader import load_model
from cag_runtime.model.loading import BUNDLED, find_manifest
from cag_runtime.model.manifest import FORMAT
from cag_runtime.model.schema import to_json

DAY = 8640  # Steps.


@pytest.fixture(scope="module")
def many():
    return Sampler.load().sample(300, "2d", seed=1)


def test_the_default_is_the_household_with_its_names(many):
    names = """CoffeeMaker Desktop Dishwasher Kettle Laptop Microwave Monitor Refrigerator Router Server Stove
    Television WashingMachine WaterCooler"""
    assert list(many) == names.split()
    assert all(np.isfinite(watts).all() and watts.min() >= 0 for watts in many.values())
    assert (many["Kettle"] == 0).mean() > 0.99


@pytest.mark.parametrize("name", ["Refrigerator", "WaterCooler", "Server", "Router", "Laptop"])
def test_no_seam_at_midnight_or_between_blocks(many, name):
    jumps = np.abs(np.diff(many[name])).clip(max=50).mean(axis=0)
    assert (
        jumps[DAY - 3 : DAY + 3].max() <= np.r_[jumps[DAY - 700 : DAY - 3], jumps[DAY + 3 : DAY + 700]].max()
    )
    by_place = jumps[: DAY * 2 // 256 * 256].reshape(-1, 256).mean(axis=0)
    assert by_place[-1] < 1.25 * np.median(by_place)


@pytest.mark.parametrize("name", BUNDLED)
def test_plain_artifacts(name):
    path = find_manifest(name)
    text = path.read_text()
    manifest, graphs = (
        json.loads(text),
        {file.name: file.read_bytes() for file in path.with_suffix("").iterdir()},
    )
    appliances = load_model(path).manifest.appliances.values()
    listed = {generator.file: generator.sha256 for x in appliances for generator in x.generators}
    assert listed == {file: hashlib.sha256(graph).hexdigest() for file, graph in graphs.items()}
    assert manifest["format"] == FORMAT
    assert not re.search(r'"(/|[A-Z]:\\)', text)
    assert not any(b".py" in graph and b"site-packages" in graph for graph in graphs.values())
    assert len(text) + sum(map(len, graphs.values())) <= 5e6
    assert path.with_suffix(".md").is_file()
    assert not any(appliance["training"]["collapsed"] for appliance in manifest["appliances"].values())
    assert Sampler.load(name).sample(2, "4w", period="4w", seed=0).total.all()


@pytest.mark.parametrize("name", BUNDLED)
def test_a_manifest_is_written_back_as_it_was_read(name):
    path = find_manifest(name)
    assert to_json(load_model(path).manifest) == path.read_text()
