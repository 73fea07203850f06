"""`cag-train`: a thin layer over the package's functions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import cag_training
from cag_runtime.generators import DEVICES
from cag_training.reading.options import read_options
from cag_training.recipes import RECIPES

Command = Callable[..., None]

data_argument = click.argument("data", nargs=-1, required=True, type=Path)


def recipe_options(function: Command) -> Command:
    """The fields of `Settings` that decide routes and clusters."""
    options = (
        click.option("--recipe", type=click.Choice(list(RECIPES)), default="default", show_default=True),
        click.option("--segment-length", type=int, help="The longest segment, or the paper's L, in steps."),
        click.option("--clusters/--no-clusters", default=True, help="Without: one cluster per appliance."),
        click.option("--continuous", metavar="NAME", multiple=True, help="Overrule this appliance's route."),
        click.option(
            "--intermittent", metavar="NAME", multiple=True, help="Overrule this appliance's route."
        ),
        click.option("--seed", default=0, show_default=True),
    )
    for option in reversed(options):
        function = option(function)
    return function


@click.group()
@click.version_option(package_name="cag-synth")
def command() -> None:
    """Learn appliance power from recordings, and export it for cag-sample."""


@command.command()
@data_argument
@click.option("--out", type=Path, default="runs/home", show_default=True, help="The run's folder.")
@recipe_options
@click.option("--epochs", type=int, help="Training steps, of one batch each. [default: the recipe's]")
@click.option("--jobs", type=int, help="Appliances to fit at once. [default: every core]")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster instead.")
@click.option("--device", type=click.Choice(DEVICES), default="cpu", show_default=True)
@read_options
def fit(data: tuple[Path, ...], **options: Any) -> None:
    """Learn every appliance in DATA, which is files or folders."""
    run = cag_training.fit(data, **options)
    click.echo(f"Saved the run in {run.path}. Next: cag-train export {run.path}", err=True)


@command.command()
@click.argument("run", required=False, type=Path)
@click.option("--out", type=Path, help="The manifest. [default: artifacts/<run>.json]")
def export(run: Path | None, out: Path | None) -> None:
    """Write RUN, or the latest one in runs/, as a manifest and ONNX files."""
    cag_training.export(run, out)
