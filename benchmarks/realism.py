"""The default recipe's scores on four data sets, over three seeds. Rewrites docs/results/realism.md.

python benchmarks/realism.py [DATA]

Fits are kept in runs/realism/, and redone only if their data, their settings or the code change.
With an option that chooses a part or another setting, the tables are only printed:

python benchmarks/realism.py --set tracebase --seed 0 --appliance WashingMachine
"""

from collections.abc import Sequence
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
from cag_training.evaluation.activity import Activity, as_days
from cag_training.homes.loading import read_homes
from cag_training.recording import Recording
from cag_training.twins import Comparison, Pairing
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
RUNS, PAGE = ROOT / "runs" / "realism", ROOT / "docs" / "results" / "realism.md"
DAYS = {"plugs": 700, "tracebase": 1400, "refit": 7000, "eco": 700}  # Generated per appliance.
# By kind, the plugs of DATA/plugs that are not tracebase's 14, and that no setting was chosen on.
UNTUNED = {
    "CoffeeMaker": (3,),
    "Desktop": (3, 6),
    "Freezer": (1,),
    "Fridge": (2, 4, 5, 7),
    "Kettle": (1, 2),
    "Lamp": (1, 3),
    "Laptop": (3,),
    "Microwave": (1,),
    "Television": (2, 4, 5),
}
SEEDS = (0, 1, 2)
MEASURES = ("energy", "spread", "starts", "on", "off", "clock", "days", "detector", "members", "reach")


def split_plugs(data: Path) -> Path:
    """A folder like the other sets', with every third day of each plug held out."""
    folder = RUNS / "plugs"
    for name in (f"{kind}-{number}" for kind, numbers in UNTUNED.items() for number in numbers):
        watts = pd.read_parquet(data / "plugs" / f"{name}.parquet").iloc[:, 0].dropna().to_frame(name)
        held_out = pd.factorize(watts.index.normalize())[0] % 3 == 1
        for part, rows in (("train", ~held_out), ("holdout", held_out)):
            (folder / part).mkdir(parents=True, exist_ok=True)
            watts[rows].to_parquet(folder / part / f"{name}.parquet")
    return folder


def network_auc(recording: Recording, comparison: Comparison, held: Comparison) -> float:
    """A second opinion: a small convolutional network on the raw windows, tested on the held-out days."""
    rng, activity = np.random.default_rng(0), Activity.of(recording, comparison.real[0])
    rest, peak = np.quantile(recording.watts, 0.02), activity.peak_w

    def examples(real: Floats, made: Floats) -> tuple[torch.Tensor, torch.Tensor]:
        sides = [activity.busy_windows(as_days(watts), 1500, rng) for watts in (real, made)]
        watts = np.concatenate(sides)
        watts = np.arcsinh(
            (watts - rest + rng.normal(0, activity.grain_w, watts.shape)) / (peak - rest + 1) * 10
        )
        labels = np.repeat([0.0, 1.0], [len(side) for side in sides])
        return torch.tensor(watts[:, None], dtype=torch.float32), torch.tensor(labels, dtype=torch.float32)

    torch.manual_seed(0)
    layers = [
        part for ins in (1, 16, 16) for part in (nn.Conv1d(ins, 16, 7, 2, 3), nn.BatchNorm1d(16), nn.ReLU())
    ]
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(16, 1), nn.Flatten(0))
    optimiser = torch.optim.Adam(network.parameters(), 0.005)
    windows, labels = examples(comparison.real, comparison.generated)
    for batch in torch.randint(len(labels), (400, 64)):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(windows[batch]), labels[batch]).backward()
        optimiser.step()
    windows, labels = examples(held.real, held.generated)
    return float(roc_auc_score(labels, network.eval()(windows).detach()))


def scores(folder: Path, manifest: Path, seed: int, appliances: Sequence[str] = ()) -> pd.DataFrame:
    result = cag_training.evaluate(
        manifest,
        folder / "train",
        folder / "holdout",
        days=DAYS[folder.name],
        seed=seed,
        appliances=appliances,
    )
    rows = {
        name: {key: found["measures"][key]["model"] for key in MEASURES if key in found["measures"]}
        for name, found in result["appliances"].items()
    }
    return pd.DataFrame(rows).T.reindex(columns=MEASURES).astype(float)


def network_scores(folder: Path, manifest: Path, appliances: Sequence[str]) -> pd.Series:
    sampler, found = Sampler.load(manifest), {}
    (train,) = read_homes(folder / "train", appliances=appliances).values()
    (holdout,) = read_homes(folder / "holdout", appliances=appliances).values()
    for name, recording in train.appliances.items():
        seen, unseen = (
            Pairing(sampler, [name], [x.appliances[name]], [x.daily_weather]) for x in (train, holdout)
        )
        fitted = seen.compare(days=100, seed=0)
        found[name] = network_auc(recording, fitted, unseen.compare(days=100, seed=1, like=fitted))
    return pd.Series(found)


def table(frame: pd.DataFrame) -> str:
    summary = frame.agg(["mean", "median", "max"]).set_axis(["**mean**", "**median**", "**worst**"])
    rows = [
        [name, *("" if np.isnan(x) else f"{x:.3f}" for x in row)]
        for name, row in pd.concat([frame, summary]).iterrows()
    ]
    return markdown(["", *frame.columns], rows)


def bundled(data: Path) -> str:
    home = Sampler.load().sample(200, "7d", appliances=["Desktop", "Monitor"], seed=0)
    together = np.corrcoef(home["Desktop"].ravel(), home["Monitor"].ravel())[0, 1]
    lines = table(scores(data / "tracebase", ROOT / "artifacts" / "household.json", 0)).splitlines()
    return "\n".join(
        [*lines[:2], *lines[-3:], "", f"The correlation of its Desktop and Monitor is {together:.2f}."]
    )


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
@click.option("--set", "sets", type=click.Choice(list(DAYS)), multiple=True, help="Only this set.")
@click.option("--seed", "seeds", type=int, multiple=True, help="Only this seed.")
@click.option("--appliance", "appliances", multiple=True, help="Only this appliance, of one --set.")
@click.option("--epochs", type=int, help="In place of the recipe's.")
@click.option("--jobs", type=int, help="Appliances to fit at once. [default: every core]")
def command(
    data: Path,
    sets: tuple[str, ...],
    seeds: tuple[int, ...],
    appliances: tuple[str, ...],
    epochs: int | None,
    jobs: int | None,
) -> None:
    if appliances and len(sets) != 1:
        raise click.UsageError("--appliance needs one --set")
    whole = not (sets or seeds or appliances) and epochs is None
    # A trial has runs of its own, so that it costs the whole benchmark none of its fits.
    runs = RUNS if not appliances and epochs is None else RUNS / f"trial-{epochs}"
    for name in sets or DAYS:
        folder, frames, manifests = split_plugs(data) if name == "plugs" else data / name, [], []
        for seed in seeds or SEEDS:
            options = {"seed": seed, "epochs": epochs, "appliances": appliances, "jobs": jobs}
            run = cag_training.fit(folder / "train", runs / f"{name}-{seed}", **options)
            manifests.append(cag_training.export(run, runs / "models" / f"{name}-{seed}.json"))
            frames.append(scores(folder, manifests[-1], seed, appliances))
        mean = (sum(frames) / len(frames)).assign(network=network_scores(folder, manifests[0], appliances))
        click.echo(f"{name}\n{table(mean)}\n")
        if whole:
            rewrite(PAGE, {name: table(mean)})
    if whole:
        rewrite(PAGE, {"bundled": bundled(data)})


if __name__ == "__main__":
    run_command(command)
