import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from cag_runtime import Sampler, caveats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("cag", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("cag")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public recordings, which the repository may not redistribute."""
    folder = Path(os.environ.get("CAG_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public recordings; set CAG_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def released():
    """The folder of models, runs and stream states that earlier releases wrote."""
    return Path(__file__).parent / "released"


@pytest.fixture(scope="session")
def model_path(released):
    """The tests' own model, of `planted.home()`: six appliances in Europe/Berlin, at 5 minutes."""
    return released / "format2" / "home.json"


@pytest.fixture(scope="session")
def sampler(model_path):
    return Sampler.load(model_path)


@pytest.fixture(scope="session")
def scenario(model_path):
    """Makes a sampler from a scenario's entries, whose model is the tests' own unless they name one."""

    def make(*entries, noise_w=0):
        appliances = [{"model": str(model_path)} | entry for entry in entries]
        return Sampler.from_scenario({"appliances": appliances, "noise_w": noise_w})

    return make


@pytest.fixture
def model_copy(model_path, tmp_path):
    """The tests' own model as `home.json` in `tmp_path`, where a test may change it."""
    shutil.copytree(model_path.with_suffix(""), tmp_path / model_path.stem)
    return shutil.copyfile(model_path, tmp_path / "home.json")


@pytest.fixture(scope="session")
def planted_model(tmp_path_factory):
    """The folder with the run and the model of `planted.home()`."""
    import planted

    folder = tmp_path_factory.mktemp("planted")
    planted.learn(planted.home(), folder, epochs=150)
    return folder


@pytest.fixture(autouse=True)
def warnings_are_new():
    """A process gives each warning once, and a test must not depend on those before it."""
    caveats.warn_once.cache_clear()
