"""The paper's Tables 2 to 5 and its convergence plot, redone. Rewrites them in docs/results/paper.md.

python benchmarks/paper.py [DATA] [--jobs N] [--steps N] [--device cuda]

Fits are kept in runs/paper/, and redone only if their data, their settings or the code change.
"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import pandas as pd

import cag_training
from cag_runtime import Sampler
from cag_runtime.arrays import Floats
from cag_runtime.console import run_command
from cag_runtime.rendering.generators import DEVICES
from cag_training.evaluation.paper_metrics import paper_metrics, real_against_real
from cag_training.homes.loading import read_homes
from cag_training.storage.run import Run
from cag_training.windows import side_by_side
from pages import rewrite
from paper_parts import plots, tables

ROOT = Path(__file__).resolve().parents[1]
RUNS, PAGE = ROOT / "runs" / "paper", ROOT / "docs" / "results" / "paper.md"
BUNDLED = ROOT / "artifacts" / "uvic.json"

PERIOD, WINDOW_STEPS = "10s", 360
WINDOWS = 1000  # Generated per appliance on uvic,
DAYS = 100  # and days on tracebase.
RECIPES = ("default", "paper")
BASELINES = ("cnn-gan", "lstm-gan", "rnn-gan", "wavegan")
ABLATED = ("CoffeeMaker", "Desktop", "Microwave", "WaterCooler")  # As in Table 5.
VARIANTS = {"paper-conv": "intermittent", "paper-hybrid": "continuous"}  # With the route that each changes.


@dataclass(frozen=True)
class Bench:
    data: Path
    jobs: int | None
    steps: int  # For the paper's recipe, its variants and the baselines alike. The default keeps its own.
    device: str

    def fit(self, name: str, folder: str, recipe: str, **options: Any) -> tuple[Run, Path]:
        options = {"epochs": None if recipe == "default" else self.steps} | options
        run = cag_training.fit(
            self.data / folder, RUNS / name, recipe=recipe, jobs=self.jobs, device=self.device, **options
        )
        return run, cag_training.export(run, RUNS / "models" / f"{name}.json")

    def uvic(self) -> dict[str, str]:
        """The page's tables by name. Also draws its plots."""
        (home,) = read_homes(self.data / "uvic", period=PERIOD).values()
        recordings = home.appliances
        real = {n: side_by_side([s.watts for s in r.stretches], WINDOW_STEPS) for n, r in recordings.items()}
        seen = cag_training.inspect(self.data / "uvic", recipe="paper", period=PERIOD)["appliances"]

        models: dict[str, dict[str, Any]] = {recipe: {"recipe": recipe} for recipe in (*RECIPES, *BASELINES)}
        models["paper-untrained"] = {"recipe": "paper", "epochs": 0}  # Shows what the metrics give for free.
        for recipe in RECIPES:
            models[f"{recipe}-no-clusters"] = {"recipe": recipe, "clusters": False, "appliances": ABLATED}
        for recipe, route in VARIANTS.items():
            models[recipe] = {"recipe": recipe, "appliances": [n for n in seen if seen[n]["route"] == route]}

        rows = [{"model": "real", "appliance": name} | real_against_real(real[name]) for name in real]
        rows += score("bundled", BUNDLED, real)[0]
        runs, examples = {}, {"real": real}
        for model, options in models.items():
            runs[model], manifest = self.fit(f"uvic-{model}", "uvic", period=PERIOD, **options)
            scored, examples[model] = score(model, manifest, real)
            rows += scored
        scores, compared = pd.DataFrame(rows), [*RECIPES, *BASELINES]
        adversarial = {model: runs[model] for model in ("paper", *BASELINES)}
        plots.convergence(adversarial, PAGE.with_name("paper-convergence.png"))
        plots.examples({m: examples[m] for m in ("real", *compared)}, PAGE.with_name("paper-windows.png"))
        return {
            "bundled": tables.bundled(scores),
            "table-2": tables.averages(scores, ["real", *compared, "paper-untrained"]),
            "table-3": tables.by_appliance(scores, ["real", *compared], list(real)),
            "table-4": tables.sweep(seen),
            "table-5": tables.by_appliance(
                scores, [r + end for r in RECIPES for end in ("", "-no-clusters")], ABLATED
            ),
            "variants": tables.variants(scores, VARIANTS),
        }

    def tracebase(self) -> dict[str, str]:
        train, holdout = self.data / "tracebase" / "train", self.data / "tracebase" / "holdout"
        results = {}
        for recipe in RECIPES:
            _, manifest = self.fit(f"tracebase-{recipe}", "tracebase/train", recipe)
            results[recipe] = cag_training.evaluate(manifest, train, holdout, days=DAYS)["appliances"]
        return {"tracebase": tables.evaluations(results)}


def score(
    model: str, manifest: Path, real: dict[str, Floats]
) -> tuple[list[dict[str, Any]], dict[str, Floats]]:
    """A row of metrics per appliance of the model, and the windows that it generated."""
    sampler = Sampler.load(manifest)
    profiles, rows = sampler.sample(WINDOWS, WINDOW_STEPS * sampler.period_s, seed=0), []
    for name, load in sampler.loads.items():
        collapsed = load.model.manifest.appliances[name].training["collapsed"]
        rows.append(
            {"model": model, "appliance": name, "collapsed": collapsed}
            | paper_metrics(real[name], profiles[name])
        )
    return rows, {name: profiles[name] for name in sampler.appliances}


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
@click.option("--jobs", type=int, help="Appliances to fit at once. [default: every core]")
@click.option(
    "--steps",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="Training steps. Table 1 has 1,500.",
)
@click.option("--device", type=click.Choice(DEVICES), default="cpu", show_default=True, help="To train on.")
def main(data: Path, jobs: int | None, steps: int, device: str) -> None:
    # The tables count the collapses, and the other warnings are the same for every fit.
    logging.getLogger("cag_training.fitting").addFilter(lambda record: record.levelno < logging.WARNING)
    bench = Bench(data, jobs, steps, device)
    rewrite(PAGE, bench.uvic())
    rewrite(PAGE, bench.tracebase())
    click.echo(f"Rewrote the tables in {PAGE}. Check that its text says {steps:,} steps, on {device}")


if __name__ == "__main__":
    run_command(main)
