import os
from pathlib import Path

import pytest
from hypothesis import settings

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
def household():
    from cag_runtime import Sampler

    return Sampler.load()


@pytest.fixture(scope="session")
def planted_model(tmp_path_factory):
    """The folder with the run and the model of `planted.home()`."""
    import planted

    folder = tmp_path_factory.mktemp("planted")
    planted.learn(planted.home(), folder, epochs=150)
    return folder
