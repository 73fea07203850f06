"""Rebuild the bundled models in artifacts/ from the public recordings.

DATA is the folder that holds them; each model's card says which it takes. Without a NAME, all are rebuilt.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import pandas as pd

import cag_training
import town_library
from cag_runtime.clock import SATURDAY
from cag_runtime.console import run_command
from cag_runtime.names import UNMETERED
from cag_training.privacy.job import LONDON
from cag_training.storage.run import save_fitted

ROOT = Path(__file__).resolve().parents[1]
DERIVED_EPOCHS = 100  # The cars' and pumps' watts are derived, and flat, so there is little to learn.

Fit = Callable[..., Path]  # From `fit`'s data and keywords to the exported manifest.


def household(data: Path, scratch: Path, fit: Fit) -> None:
    fit(data / "tracebase" / "train")


def uvic(data: Path, scratch: Path, fit: Fit) -> None:
    fit(data / "uvic", period="10s")


def london(data: Path, scratch: Path, fit: Fit) -> None:
    folder = data / "london"
    fit(folder / "train", homes="columns", weather=folder / "weather.csv", tz="Europe/London")


def heatpump(data: Path, scratch: Path, fit: Fit) -> None:
    """From weekends alone, since the utility locks most of the pumps out twice on every other day."""
    pumps = pd.read_parquet(data / "heatpumps" / "pumps.parquet")
    for name, watts in pumps[pumps.index.day_of_week >= SATURDAY].items():
        watts.dropna().to_frame("HeatPump").to_parquet(scratch / f"{name}.parquet")
    weather = data / "heatpumps" / "weather.csv"
    fit(scratch, homes="files", weather=weather, tz="Europe/Zurich", epochs=DERIVED_EPOCHS)


def cars(data: Path, scratch: Path, fit: Fit) -> None:
    columns = {"plug_out": "plug_out", "energy_wh": "Car (Wh)", "estimated_watts": "Car (W)"}
    for name, log in pd.read_parquet(data / "sessions" / "sessions.parquet").groupby("car"):
        log[list(columns)].dropna().rename(columns=columns).to_parquet(scratch / f"{name}.parquet")
    fit(scratch, homes="files", epochs=DERIVED_EPOCHS)


def town(data: Path, scratch: Path, fit: Fit) -> None:
    town_library.write_plugs(data, scratch)
    town_library.move_in(
        fit(scratch, homes="files", period=town_library.PERIOD, epochs=town_library.EPOCHS), data
    )


BUILDERS = {builder.__name__: builder for builder in (household, uvic, london, heatpump, cars, town)}


def build(name: str, data: Path, out: Path, jobs: int | None) -> None:
    with TemporaryDirectory() as runs, TemporaryDirectory() as scratch:

        def fit(source: Any, **options: Any) -> Path:
            run = cag_training.fit(source, Path(runs, name), jobs=jobs, **options)
            if name == "london":  # A private fit starts from it.
                public = LONDON if out == ROOT / "artifacts" else out / LONDON.name
                save_fitted(replace(run.load(UNMETERED), losses={}), public)
            return cag_training.export(run, out / f"{name}.json")

        BUILDERS[name](data, Path(scratch), fit)


@click.command(help=__doc__)
@click.argument("words", nargs=-1, metavar="[DATA] [NAME]...")
@click.option("--out", type=Path, default=ROOT / "artifacts", help="Another folder for the models.")
@click.option("--jobs", type=int, help="Cores to use. By default, all.")
def main(words: tuple[str, ...], out: Path, jobs: int | None) -> None:
    data, names = ROOT.parent / "shared" / "data", list(words)
    if names and names[0] not in BUILDERS:
        data = Path(names.pop(0))
    if not data.is_dir() or set(names) - BUILDERS.keys():
        raise click.UsageError(f"give the folder of the recordings, and any of {', '.join(BUILDERS)}")
    for name in names or BUILDERS:
        build(name, data, out, jobs)


if __name__ == "__main__":
    run_command(main)
