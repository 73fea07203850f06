"""`cag-train`: a thin layer over the package's functions.

The libraries behind them take seconds to import, so each command imports only its own, once it runs.
"""

import json
import sys
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

import cag_training
from cag_runtime.console import HELP_SETTINGS, run_command
from cag_runtime.rendering.generators import DEVICES

Command = Callable[..., None]

# The keys of `recipes.RECIPES`, which is too slow to import for a help page.
RECIPE_NAMES = ("default", "paper", "paper-conv", "paper-hybrid", "cnn-gan", "lstm-gan", "rnn-gan", "wavegan")

LIBRARIES = ("h5py", "matplotlib", "onnx", "pandas", "sklearn", "torch")
data_argument = click.argument("data", nargs=-1, required=True, type=Path)


class ReadingCommand(click.Command):
    """A command that also takes the reader's options. The reader is imported only when they are needed."""

    @cached_property
    def _reading_params(self) -> list[click.Parameter]:
        from cag_training.reading.options import read_options

        return list(read_options(click.Command(None)).params)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *own, help_option = super().get_params(ctx)
        return [*own, *reversed(self._reading_params), help_option]  # Decorators add theirs last to first.


def recipe_options(function: Command) -> Command:
    """The fields of `Settings` that decide routes and clusters."""
    options = (
        click.option("--recipe", type=click.Choice(RECIPE_NAMES), default="default", show_default=True),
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


@click.group(context_settings=HELP_SETTINGS)
@click.version_option(package_name="cag-synth")
def command() -> None:
    """Learn appliance power from recordings, and export it for cag-sample."""


@command.command(cls=ReadingCommand)
@data_argument
@recipe_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row per appliance.")
def inspect(data: tuple[Path, ...], as_json: bool, as_csv: bool, **options: Any) -> None:
    """Show what is read from DATA, and each appliance's route, schedule and clusters."""
    from cag_training.inspecting import format_csv, format_tables

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    result = cag_training.inspect(data, **options)
    click.echo(
        json.dumps(result, indent=2) if as_json else format_csv(result) if as_csv else format_tables(result)
    )


@command.command(cls=ReadingCommand)
@data_argument
@click.option("--out", type=Path, help="The run's folder. [default: runs/home, unless other data has it]")
@recipe_options
@click.option("--epochs", type=int, help="Training steps, of one batch each. [default: the recipe's]")
@click.option("--epsilon", type=float, help="Fit whole houses with differential privacy, at this epsilon.")
@click.option("--jobs", type=int, help="Appliances to fit at once. [default: every core]")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster instead.")
@click.option("--device", type=click.Choice(DEVICES), default="cpu", show_default=True)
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


@command.command(cls=ReadingCommand)
@data_argument
@click.option("--manifest", required=True, help="The model: a manifest, or a bundled model's name.")
@click.option(
    "--holdout", type=Path, multiple=True, help="Days, or homes, that the model has not seen; repeatable."
)
@click.option("--refit/--no-refit", default=True, help="Without --holdout: refit on two thirds of DATA.")
@click.option("--jobs", type=int, help="Appliances to refit and judge at once. [default: every core]")
@click.option("--report", type=Path, help="Also write this HTML page, which shows real recordings.")
@click.option("--days", type=int, help="Days to generate per appliance. [default: 400 at a period of 10s]")
@click.option("--seed", default=0, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def evaluate(data: tuple[Path, ...], holdout: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Judge a model against DATA, which it was fitted on."""
    from cag_training.evaluation.report import format_result

    result = cag_training.evaluate(data=data, holdout=holdout or None, **options)
    click.echo(json.dumps(result, indent=2) if as_json else format_result(result))


def main() -> None:
    if missing := [name for name in LIBRARIES if find_spec(name) is None]:  # The command comes without them.
        sys.exit(
            f"Error: cag-train needs {', '.join(missing)}; install them with "
            '`pip install "cag-synth[train]"`, or `pip install ".[train]"` in a checkout'
        )
    run_command(command)
