"""The default recipe's scores on three data sets, over three seeds. Rewrites docs/results/realism.md.

python benchmarks/realism.py [DATA]

Fits are kept in runs/realism/, and redone only if their data, their settings or the code change.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

import cag_training
from cag_runtime import Sampler
from cag_runtime.arrays import Floats
from cag_runtime.console import run_command
from cag_training.evaluation.comparison import Comparison, compare
from cag_training.evaluation.windows import busy_windows, window_steps
from cag_training.homes.loading import read_home
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
RUNS, PAGE = ROOT / "runs" / "realism", ROOT / "docs" / "results" / "realism.md"
DAYS = {"tracebase": 1400, "refit": 7000, "eco": 700}  # Generated per appliance.
SEEDS = (0, 1, 2)
MEASURES = ("energy", "spread", "starts", "on", "off", "clock", "days", "detector", "copies")


def network_auc(comparison: Comparison) -> float:
    """A second opinion: a small convolutional network on the raw windows, tested on the held-out days."""
    rng, steps = np.random.default_rng(0), window_steps(comparison)
    rest, peak = comparison.range_w

    def examples(real: Floats, made: Floats) -> tuple[torch.Tensor, torch.Tensor]:
        sides = [busy_windows(rows, steps, comparison.busy_above_w, 1500, rng)[0] for rows in (real, made)]
        watts = np.concatenate(sides)
        watts = np.arcsinh(
            (watts - rest + rng.normal(0, comparison.grain_w, watts.shape)) / (peak - rest + 1) * 10
        )
        labels = np.repeat([0.0, 1.0], [len(side) for side in sides])
        return torch.tensor(watts[:, None], dtype=torch.float32), torch.tensor(labels, dtype=torch.float32)

    torch.manual_seed(0)
    layers = [
        part for ins in (1, 16, 16) for part in (nn.Conv1d(ins, 16, 7, 2, 3), nn.BatchNorm1d(16), nn.ReLU())
    ]
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(16, 1), nn.Flatten(0))
    optimiser = torch.optim.Adam(network.parameters(), 0.005)
    windows, labels = examples(comparison.real, comparison.generated[::2])
    for batch in torch.randint(len(labels), (400, 64)):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(windows[batch]), labels[batch]).backward()
        optimiser.step()
    windows, labels = examples(comparison.holdout, comparison.generated[1::2])
    return float(roc_auc_score(labels, network.eval()(windows).detach()))


def scores(folder: Path, manifest: Path, seed: int) -> pd.DataFrame:
    result = cag_training.evaluate(
        manifest, folder / "train", folder / "holdout", days=DAYS[folder.name], seed=seed
    )
    rows = {
        name: {key: found["measures"][key]["model"] for key in MEASURES if key in found["measures"]}
        for name, found in result["appliances"].items()
    }
    return pd.DataFrame(rows).T.reindex(columns=MEASURES).astype(float)


def table(frame: pd.DataFrame) -> str:
    frame = pd.concat(
        [frame, frame.agg(["median", "max"]).rename({"median": "**median**", "max": "**worst**"})]
    )
    rows = [[name, *("" if np.isnan(x) else f"{x:.3f}" for x in row)] for name, row in frame.iterrows()]
    return markdown(["", *frame.columns], rows)


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
def command(data: Path) -> None:
    for name in DAYS:
        folder, frames = data / name, []
        for seed in SEEDS:
            run = cag_training.fit(folder / "train", RUNS / f"{name}-{seed}", seed=seed)
            frames.append(
                scores(folder, cag_training.export(run, RUNS / "models" / f"{name}-{seed}.json"), seed)
            )
        mean, sampler = sum(frames) / len(frames), Sampler.load(RUNS / "models" / f"{name}-0.json")
        train, holdout = (read_home(folder / part).appliances for part in ("train", "holdout"))
        mean["network"] = [network_auc(compare(sampler, x, train[x], holdout[x], 200, 0)) for x in mean.index]
        rewrite(PAGE, {name: table(mean)})

    home = Sampler.load().sample(200, "7d", appliances=["Desktop", "Monitor"], seed=0)
    together = np.corrcoef(home["Desktop"].ravel(), home["Monitor"].ravel())[0, 1]
    bundled = table(scores(data / "tracebase", ROOT / "artifacts" / "household.json", 0)).splitlines()
    text = "\n".join(bundled[:2] + bundled[-2:])
    rewrite(PAGE, {"bundled": f"{text}\n\nThe correlation of its Desktop and Monitor is {together:.2f}."})


if __name__ == "__main__":
    run_command(command)
