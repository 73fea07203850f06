"""What goes into the bundled `town`. artifacts/town.md gives the reasons, and bundle.py runs it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime.loader import load_model
from cag_runtime.model.appliances import Population, RestOfHouse
from cag_runtime.model.schema import Range, to_json
from cag_runtime.names import UNMETERED
from cag_training.homes.loading import read_homes
from town_detail import fit_detail

PERIOD = "1min"
EPOCHS = 150  # At a minute, most segments are a few steps long, and their generators learn quickly.
HOUSE = "london"

# The share of homes that own each kind. All are assumptions.
SHARES = {
    "CoffeeMaker": 0.2,
    "Desktop": 0.4,
    "Dishwasher": 0.4,
    "Dryer": 0.25,
    "Freezer": 0.4,
    "Fridge": 0.99,
    "Iron": 0.8,
    "Kettle": 0.95,
    "Lamp": 0.8,
    "Laptop": 0.7,
    "Microwave": 0.9,
    "Oven": 0.1,
    "Router": 0.8,
    "Shower": 0.12,
    "Stove": 0.5,
    "Television": 0.95,
    "Toaster": 0.75,
    "WashingMachine": 0.95,
}
# What they draw from a British socket, as the houses are London's. Most of the plugs are German or Swiss.
RATINGS_W = {"Kettle": Range(2200.0, 3100.0), "Microwave": Range(1050.0, 1550.0)}
# The plugs of brief/ are too short to show a routine. Each borrows so many weeks of a longer one's.
BORROWED_WEEKS, WEEK_STEPS = 12, 7 * 1440
ROUTINE_FROM = {"Iron": "Dryer"}  # Otherwise from its own kind.
DOOR_LAMP_W = 70  # A microwave that draws less has its door open, at times for hours. That counts as standby.
OVEN_W, OVEN_PAUSES = 700, 3  # In the rest of a mains, an oven is above this, and pauses at least so often.
OTHER_NAMES = {"CoffeeMachine": "CoffeeMaker", "PC": "Desktop"}
LEFT_OUT = {
    ("Desktop-2", "Desktop"),  # These two are never off.
    ("Desktop-4", "Desktop"),
    ("Laptop-2", "Laptop"),  # It is learned as a cycle, which would switch on in an empty home.
    ("Fridge-7", "Fridge"),  # These two hardly ever stop.
    ("eco-4", "Freezer"),
    ("eco-5", "Microwave"),  # These two are mostly used as grills.
    ("Microwave-3", "Microwave"),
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
                watts = watts.dropna()
                if kind == "Microwave":
                    watts = watts.mask(watts < DOOR_LAMP_W, watts.median())
                yield file.stem, kind, watts


def brief_plugs(data: Path) -> Iterator[tuple[str, str, "pd.Series[float]"]]:
    """As `plugs`. Each has its own uses, at the times at which a longer recording had them."""
    routines = {kind: watts for source, kind, watts in plugs(data) if source in ("eco-1", "refit-2")}
    for number, file in enumerate(sorted(data.glob("brief/*.parquet"))):
        ((kind, watts),) = pd.read_parquet(file).items()
        routine = routines[ROUTINE_FROM.get(kind, kind)].resample(PERIOD).mean().dropna()
        first, steps = number * WEEK_STEPS, BORROWED_WEEKS * WEEK_STEPS  # They do not all share their days.
        routine = routine.iloc[first : first + steps]
        yield f"brief-{file.stem}", kind, _with_routine(watts.dropna(), routine)


def _with_routine(watts: "pd.Series[float]", routine: "pd.Series[float]") -> "pd.Series[float]":
    """On the steps of `routine`. The uses take turns, and each falls differently on the minutes each time."""
    borrowed = pd.Series(float(watts.median()), routine.index)
    rng, free = np.random.default_rng(0), routine.index[0]
    for theirs, own in zip(_uses(routine), cycle(_uses(watts))):
        start = max(theirs.index[0], free) + pd.Timedelta(seconds=10 * rng.integers(6))
        by_minute = own.set_axis(own.index - own.index[0] + start).resample(PERIOD).sum() / 6
        borrowed.update(by_minute)
        free = by_minute.index[-1] + pd.Timedelta("30min")
    return borrowed


def _uses(watts: "pd.Series[float]") -> list["pd.Series[float]"]:
    """A use has no pause of a quarter of an hour, and heats at some time."""
    on = watts.index[watts > 20].to_series()
    uses = (watts[times.iloc[0] : times.iloc[-1]] for _, times in on.groupby((on.diff() > "15min").cumsum()))
    return [use for use in uses if use.max() > 500]


def oven(data: Path) -> tuple[str, str, "pd.Series[float]"]:
    """As one of `plugs`. No oven had a plug, so it is what a thermostat switches in the rest of a mains."""
    home = pd.read_parquet(data / "years" / "refit-2.parquet").drop(columns="temperature_c").dropna()
    rest_w = home.pop("Aggregate") - home.sum(axis=1)
    above_w = rest_w - rest_w.rolling("2h", center=True).quantile(0.1)
    heating = above_w > OVEN_W
    times = above_w.index[heating].to_series()
    watts = above_w * 0
    for _, use in times.groupby((times.diff() > "15min").cumsum()):
        if (use.diff() > PERIOD).sum() >= OVEN_PAUSES:
            watts[use.index] = above_w[use.index]
    return "refit-2", "Oven", watts


def write_plugs(data: Path, folder: Path, wanted: Callable[[str, str], bool] | None = None) -> None:
    """Each as a home of its own, since most were recorded alone. `wanted` takes a file's name and a kind."""
    for source, kind, watts in (*plugs(data), *brief_plugs(data), oven(data)):
        if wanted is None or wanted(source, kind):
            watts.to_frame(kind).to_parquet(folder / f"{source}-{kind}.parquet")


def move_in(library: Path, data: Path, without: str | None = None) -> None:
    """Rewrite the library's manifest with its shares, its houses, and the detail of their rest.

    That is learned from the recordings that have a mains, and not `without` in their names.
    """
    manifest = load_model(library).manifest
    appliances = {
        kind: _with_share(x, SHARES[kind])
        for kind, x in sorted(manifest.appliances.items())
        if kind in SHARES
    }
    appliances |= {kind: replace(appliances[kind], power_w=watts) for kind, watts in RATINGS_W.items()}
    with_mains = [file for file in sources(data) if "Aggregate" in pd.read_parquet(file)]
    with_mains = [file for file in with_mains if not (without and without in file.stem)]
    homes = [home for file in with_mains for home in read_homes(file, period=PERIOD).values()]
    detail = fit_detail([home.appliances[UNMETERED] for home in homes])
    training = {"homes": len(with_mains), "clock": True, "collapsed": False, "warnings": []}
    appliances[UNMETERED] = RestOfHouse(detail, training=training)
    library.write_bytes(to_json(replace(manifest, appliances=appliances, house=HOUSE)).encode())


def _with_share(population: Population, share: float) -> Population:
    """Each recorded plug counts alike among the makes."""
    weights = population.home_shares @ population.chances
    chances = np.floor(share * weights / weights.sum() * 1e6) / 1e6
    makes = tuple(
        replace(make, chances=np.array([x])) for make, x in zip(population.makes, chances, strict=True)
    )
    return replace(population, home_shares=np.ones(1), makes=makes, months=())
