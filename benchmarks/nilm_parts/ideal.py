"""The `nilm` scenario on a library that has learned nothing from the IDEAL homes, to test on them."""

import shutil
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import cag_training
from cag_runtime import Sampler
from cag_runtime.loader import load_model
from cag_runtime.model.loading import find_manifest
from cag_runtime.model.schema import to_json
from cag_runtime.scenario import find_scenario

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))
import town_library

REFITTED, ONLY_THEIRS = ("Dishwasher", "WashingMachine"), "Shower"  # The kinds that they have plugs on.


def nilm_without_ideal(data: Path, work: Path) -> Sampler:
    library = work / "town.json"
    if not library.exists():
        _build(data, work, library)
    scenario = tomllib.loads(find_scenario("nilm").read_text("utf-8"))
    entries = [entry for entry in scenario["appliances"] if entry["appliance"] != ONLY_THEIRS]
    return Sampler.from_scenario(scenario | {"library": str(library), "appliances": entries})


def _build(data: Path, work: Path, library: Path) -> None:
    """Refit their kinds without their plugs, and take the other kinds from `town`."""
    plugs = work / "plugs"
    plugs.mkdir(exist_ok=True)
    town_library.write_plugs(data, plugs, lambda source, kind: kind in REFITTED and "ideal" not in source)
    options = {"homes": "files", "period": town_library.PERIOD, "epochs": town_library.EPOCHS, "jobs": 1}
    path = cag_training.export(cag_training.fit(plugs, work / "run", **options), work / "refitted.json")

    refitted, town = load_model(path).manifest, load_model(find_manifest("town"))
    shutil.copytree(town.paths[1], work / refitted.folder, dirs_exist_ok=True)
    others = {kind: x for kind, x in town.manifest.appliances.items() if kind != ONLY_THEIRS}
    path.write_text(
        to_json(replace(town.manifest, folder=refitted.folder, appliances=others | refitted.appliances))
    )
    town_library.move_in(path, data, without="ideal")
    path.rename(library)
