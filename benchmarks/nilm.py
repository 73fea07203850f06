"""Does generated data help a NILM network, on an unseen home and a known one? Rewrites docs/results/nilm.md.

DATA is the folder that holds years/, refit/train and refit/holdout.
"""

import logging
import platform
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
import torch

import cag_training
from cag_runtime import Sampler
from cag_runtime.console import run_command
from nilm_parts import scores, unseen
from nilm_parts.days import STEPS, Days, generated, read_table, recorded, replayed
from nilm_parts.network import UPDATES
from nilm_parts.trials import SEEDS, Source, run_trials
from pages import rewrite

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results" / "nilm.md"

WEEKS = 150  # Generated or replayed for each network.
FEW_DAYS = 7
PAPER_EPOCHS = 200

REAL, GENERATED = "All real days", "Generated alone"
FEW, FEW_AND_GENERATED = f"{FEW_DAYS} real days", f"{FEW_DAYS} real days + generated"
TARGETS = [(GENERATED, REAL, 0.1), (FEW_AND_GENERATED, FEW, -0.2)]


def model_of(table: pd.DataFrame, **options: Any) -> Source:
    with TemporaryDirectory() as folder:
        run = cag_training.fit(table, Path(folder, "run"), jobs=1, **options)
        sampler = Sampler.load(cag_training.export(run, Path(folder, "model.json")))
    return lambda seed: generated(sampler.sample(WEEKS, "1w", seed=seed))


def sources_from(table: pd.DataFrame) -> tuple[Source, Source, Source, Source]:
    """The days in `table`, and what the default recipe, the paper's and replay make of those alone."""
    real = recorded(table)
    paper = model_of(table, recipe="paper", epochs=PAPER_EPOCHS)
    return lambda _: real, model_of(table), paper, lambda seed: replayed(real, 7 * WEEKS, seed)


def measure(training: pd.DataFrame, test: Days) -> dict[str, str]:
    """The page's tables by name."""
    began = time.process_time()
    real, default, paper, replay = sources_from(training)
    few, few_default, few_paper, few_replay = sources_from(training.iloc[: FEW_DAYS * STEPS])
    trials = {
        REAL: [real],
        GENERATED: [default],
        "`paper` recipe alone": [paper],
        "Replay alone": [replay],
        FEW: [few],
        FEW_AND_GENERATED: [few, few_default],
        f"{FEW} + `paper` recipe": [few, few_paper],
        f"{FEW} + replay": [few, few_replay],
    }
    results = run_trials(trials, test)
    real_days, made = real(SEEDS[0]), default(SEEDS[0])
    return {
        "setting": (
            f"{len(real_days.mains)} training days, {len(test.mains)} test days, and {len(made.mains):,} "
            f"generated or replayed days a seed. {len(SEEDS)} seeds, and {UPDATES:,} updates a network.\n"
            f"The `paper` recipe trains for only {PAPER_EPOCHS} epochs. The run took "
            f"{time.process_time() - began:.0f} CPU seconds on one {platform.machine()} core."
        ),
        "targets": scores.targets(results, TARGETS),
        "mae": scores.by_appliance({name: result.mae_w for name, result in results.items()}),
        "f1": scores.by_appliance({name: result.f1 for name, result in results.items()}),
        "totals": scores.totals(real_days, made),
        "edges": scores.shared_edges({"Real": real_days, "Generated": made}),
    }


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
@click.option(
    "--validate", is_flag=True, help="For tuning: test on every third training day, and only print."
)
@click.option("--only", type=click.Choice(["unseen", "known"]), help="One of the two homes.")
def main(data: Path, validate: bool, only: str | None) -> None:
    logging.getLogger("cag_training").setLevel(logging.ERROR)  # Short fits warn that they are short.
    torch.set_num_threads(1)
    table = read_table(data / "refit" / "train")
    if validate:
        aside = np.arange(len(table)) // STEPS % 3 == 2
        parts = measure(table[~aside], recorded(table[aside]))
    else:
        parts = {} if only == "known" else unseen.measure(data)
        if only != "unseen":
            parts |= measure(table, recorded(read_table(data / "refit" / "holdout")))
        rewrite(PAGE, parts)
    click.echo("\n\n".join(f"{name}:\n{part}" for name, part in parts.items()))


if __name__ == "__main__":
    run_command(main)
