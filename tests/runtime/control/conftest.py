import json

import pytest

from cag_runtime import Sampler
from cag_runtime.loader import load_model
from cag_runtime.model.schema import to_plain


@pytest.fixture(scope="session")
def varied(model_path, tmp_path_factory):
    """The tests' model, with a server as a heat pump, a desktop as a car, and minor uses of the kettle."""
    model, folder = load_model(model_path), tmp_path_factory.mktemp("varied")
    plain = to_plain(model.manifest)
    plain["appliances"]["Server"]["route"] = "intermittent"
    for program in plain["appliances"]["Kettle"]["programs"][::2]:
        program["minor"] = True
    plain["appliances"]["Car"] = plain["appliances"]["Desktop"] | {"parking": {"idle_h": [[[0, 2, 6]]] * 2}}
    (folder / plain["folder"]).mkdir()
    for name, graph in model.graphs.items():
        (folder / plain["folder"] / name).write_bytes(graph)
    (folder / "varied.json").write_text(json.dumps(plain))
    (folder / "fine.json").write_text(json.dumps(plain | {"period_s": 10}))
    entries = [{"appliance": x, "share": 0.8, "spread": 0.2} for x in ("Fridge", "Kettle", "Monitor")]
    entries += [{"appliance": "Server", "name": "HeatPump"}, {"appliance": "Washer"}, {"appliance": "Car"}]
    # A model with finer steps, so that periods below the others' own can be asked for.
    entries += [{"model": str(folder / "fine.json"), "appliance": "Desktop"}]
    return Sampler.from_scenario(
        {"appliances": [{"model": str(folder / "varied.json")} | x for x in entries]}
    )


@pytest.fixture(scope="session")
def with_windows(model_path):
    def make(*windows):
        return Sampler.from_scenario({"appliances": [{"model": str(model_path)}], "control": list(windows)})

    return make
