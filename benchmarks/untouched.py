"""Whether the default recipe keeps each plug's energy, on every plug of two sets.

python benchmarks/untouched.py [DATA] [--seed N]

Fits every file of DATA/homes and DATA/plugs, and rewrites its table in docs/results/realism.md. The scalers
set a model's energy however well its generators are trained, so those get only a few steps.
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd

import cag_training
from cag_runtime import CagError, Sampler
from cag_runtime.clock import weekdays
from cag_runtime.console import run_command
from cag_training.diary import Diary
from cag_training.homes.loading import read_homes
from cag_training.uses.finding import find_usage
from cag_training.uses.routing import FittedRouter
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
EPOCHS, PROFILES, WEEKS = 10, 120, 4
FEWEST_USES, TOLERANCE = 8, 0.08


def errors(file: Path, seed: int) -> list[dict[str, object]]:
    """Per appliance: its uses, and the relative error of its mean power over the recorded mix of weekdays."""
    with TemporaryDirectory() as folder:
        try:
            cag_training.fit(file, Path(folder, "run"), epochs=EPOCHS, seed=seed, jobs=1)
        except CagError as error:
            click.echo(f"{file.name}: {error}")
        if not list(Path(folder).glob("run/*.h5")):
            return [{"name": file.stem, "uses": np.inf, "error": -1.0}]
        sampler = Sampler.load(cag_training.export(Path(folder, "run"), Path(folder, "model.json")))
    rows = []
    (home,) = read_homes(file).values()
    for name, recording in home.appliances.items():
        diary, usage = Diary.of(recording), find_usage(recording, FittedRouter()(recording))
        made_w = 0.0
        if name in sampler.appliances:
            days = sampler.sample(PROFILES, f"{WEEKS}w", period="1d", seed=seed, appliances=name)[name]
            mix = np.bincount(weekdays(diary.days), diary.recorded.sum(axis=1), 7)
            made_w = np.average(days.reshape(-1, 7).mean(axis=0), weights=mix)
        uses = np.inf if usage.rhythm == "steady" else len(usage.found)
        rows.append(
            {"name": f"{file.stem} {name}", "uses": uses, "error": made_w / recording.watts.mean() - 1}
        )
        click.echo(f"{rows[-1]['name']}: {usage.rhythm}, {uses} uses, {rows[-1]['error']:+.1%}")
    return rows


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
@click.option("--seed", default=0)
def main(data: Path, seed: int) -> None:
    logging.disable(logging.WARNING)
    rows = []
    for folder in ("plugs", "homes"):
        found = pd.DataFrame(
            [row for file in sorted((data / folder).iterdir()) for row in errors(file, seed)]
        )
        found = found[found.uses >= FEWEST_USES]
        misses = found[found.error.abs() > TOLERANCE]
        named = ", ".join(f"{row.name} ({row.error:+.0%})" for row in misses.itertuples()) or "none"
        sizes = found.error.abs()
        rows.append([folder, str(len(found)), f"{sizes.median():.1%}", f"{sizes.max():.1%}", named])
    header = ["Set", "Appliances", "Median error", "Worst", f"Beyond {TOLERANCE:.0%}"]
    rewrite(ROOT / "docs" / "results" / "realism.md", {"untouched": markdown(header, rows)})


if __name__ == "__main__":
    run_command(main)
