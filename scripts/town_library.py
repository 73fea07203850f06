"""What goes into the bundled `town`. artifacts/town.md gives the reasons, and bundle.py runs it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime.model.loading import Model
from cag_runtime.model.manifest import Appliance, Population
from cag_runtime.model.schema import to_json
from cag_runtime.names import UNMETERED
from cag_training.homes.loading import read_home
from cag_training.houses.detail import fit_detail

PERIOD = "1min"
EPOCHS = 150  # At a minute, most segments are a few steps long, and their generators learn quickly.
HOUSE = "london"

# The share of homes that own each kind. All are assumptions.
SHARES = {
    "CoffeeMaker": 0.2,
    "Desktop": 0.4,
    "Dishwasher": 0.4,
    "Dryer": 0.45,
    "Freezer": 0.4,
    "Fridge": 0.99,
    "Kettle": 0.95,
    "Lamp": 0.8,
    "Laptop": 0.7,
    "Microwave": 0.9,
    "Router": 0.8,
    "Shower": 0.2,
    "Stove": 0.5,
    "Television": 0.95,
    "Toaster": 0.75,
    "WashingMachine": 0.95,
}
OTHER_NAMES = {"CoffeeMachine": "CoffeeMaker", "PC": "Desktop"}
LEFT_OUT = {
    ("Desktop-2", "Desktop"),  # These two are never off.
    ("Desktop-4", "Desktop"),
    ("Laptop-2", "Laptop"),  # It is learned as a cycle, which would switch on in an empty home.
    ("Fridge-7", "Fridge"),  # These two hardly ever stop.
    ("eco-4", "Freezer"),
    ("eco-5", "Kettle"),  # It never boils.
    ("ideal-175", "Dishwasher"),  # It runs twice.
}


def sources(data: Path) -> list[Path]:
    """REFIT's house 20 is not among them: the NILM benchmark tests on it."""
    return [
        *sorted(data.glob("plugs/*.parquet")),
        *sorted(data.glob("homes/*.parquet")),
        data / "years" / "refit-2.parquet",
    ]


def plugs(data: Path) -> Iterator[tuple[str, str, "pd.Series[float]"]]:
    """The file's name, the kind and the watts of each plug of the library."""
    for file in sources(data):
        for kind, watts in pd.read_parquet(file).rename(columns=OTHER_NAMES).items():
            if kind in SHARES and (file.stem, kind) not in LEFT_OUT:
                yield file.stem, kind, watts.dropna()


def write_plugs(data: Path, folder: Path) -> None:
    """Each as a home of its own, since most were recorded alone."""
    for source, kind, watts in plugs(data):
        watts.to_frame(kind).to_parquet(folder / f"{source}-{kind}.parquet")


def move_in(library: Path, data: Path) -> None:
    """Rewrite the library's manifest with its shares, its houses, and the detail of their rest."""
    manifest = Model.load(library).manifest
    appliances = {kind: _with_share(manifest.appliances[kind], share) for kind, share in SHARES.items()}
    with_mains = [file for file in sources(data) if "Aggregate" in pd.read_parquet(file)]
    detail = fit_detail([read_home(file, period=PERIOD).appliances[UNMETERED] for file in with_mains])
    training = {"homes": len(with_mains), "clock": True, "collapsed": False, "warnings": []}
    appliances[UNMETERED] = Appliance(
        "continuous", {}, (), (), detail.peak_w, detail=detail, training=training
    )
    library.write_bytes(to_json(replace(manifest, appliances=appliances, house=HOUSE)).encode())


def _with_share(appliance: Appliance, share: float) -> Appliance:
    """Each recorded plug counts alike among the makes."""
    population = appliance.population
    weights = population.kinds @ population.chances
    chances = np.floor(share * weights / weights.sum() * 1e6) / 1e6
    makes = tuple(
        replace(make, chances=np.array([x])) for make, x in zip(population.makes, chances, strict=True)
    )
    return replace(appliance, population=Population(np.ones(1), makes), months=())
