"""What do generated days teach a disaggregator about unseen homes? Rewrites docs/results/nilm.md.

DATA is the folder that holds years/, homes/, plugs/ and brief/.
"""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch

from cag_runtime import Sampler
from cag_runtime.console import run_command
from nilm_parts.days import APPLIANCES, ON_ABOVE_W, Days, generated, recorded, replayed
from nilm_parts.ideal import nilm_without_ideal
from nilm_parts.network import Seq2Point, train
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results" / "nilm.md"
DAYS = 3000  # Generated or replayed for each network.

REAL, WEEK, NILM, NILM_APART = "408 real days", "7 real days", "`nilm`", "`nilm` without IDEAL"
WITH_REPLAY = (REAL,), (REAL, "replay of them")
WITHOUT_IDEAL = [*WITH_REPLAY, (NILM_APART,), (REAL, NILM_APART)]
TRIALS = {  # By the homes that they are tested on.
    "refit": [*WITH_REPLAY, (NILM,), (REAL, NILM), (WEEK,), (WEEK, "replay of those"), (WEEK, NILM)],
    "ideal": WITHOUT_IDEAL,
    "ideal-175": WITHOUT_IDEAL,
}


def sources(data: Path, work: Path) -> dict[str, Callable[[int], Days]]:
    """Each gives days for a seed."""
    real = recorded(data / "years" / "refit-2.parquet")
    week = Days(real.mains[:7], real.plugs[:7])
    return {
        REAL: lambda _: real,
        WEEK: lambda _: week,
        "replay of them": lambda seed: replayed(real, DAYS, seed),
        "replay of those": lambda seed: replayed(week, DAYS, seed),
        NILM: cache(lambda seed: generated(Sampler.from_scenario("nilm"), DAYS, seed)),
        NILM_APART: cache(lambda seed: generated(nilm_without_ideal(data, work), DAYS, seed)),
    }


def score(network: Seq2Point, real: Days) -> pd.DataFrame:
    """A row for each appliance that the homes have a plug on."""
    rows, said_w = {}, network.predict(real.mains)
    for name, real_w, own_w in zip(APPLIANCES, real.plugs.swapaxes(0, 1), said_w.swapaxes(0, 1), strict=True):
        on, said = real_w > ON_ABOVE_W, own_w > ON_ABOVE_W
        if on.any():
            error = np.abs(own_w - real_w).mean() / real_w.mean()
            rows[name] = {"Error": error, "F1": 2 * (on & said).sum() / (on.sum() + said.sum())}
    return pd.DataFrame(rows).T


def table(scores: dict[str, list[pd.DataFrame]]) -> str:
    """From each trial's scores by seed."""
    rows = []
    for name, by_seed in scores.items():
        means, each = pd.DataFrame([x.mean() for x in by_seed]), sum(by_seed) / len(by_seed)
        overall = [f"**{x:.2f}**" for x in means.mean()]
        rows.append([name, *overall, *(f"{error:.2f}; {f1:.2f}" for error, f1 in each.to_numpy())])
    return markdown(["Trained on", "Error", "F1", *each.index], rows)


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
@click.option("--seeds", default=1, show_default=True, help="Of the networks, and of their days.")
@click.option(
    "--work",
    type=Path,
    default=ROOT / "runs" / "nilm",
    help="A folder that keeps the networks, so that a run can go on. Empty it after a change.",
)
def main(data: Path, seeds: int, work: Path) -> None:
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    work.mkdir(parents=True, exist_ok=True)
    days_of = sources(data, work)

    def network(trial: tuple[str, ...], seed: int) -> Seq2Point:
        file, trained = work / f"{' + '.join(trial)} {seed}.pt", Seq2Point()
        if not file.exists():
            torch.save(train([days_of[name](seed) for name in trial], seed).state_dict(), file)
        trained.load_state_dict(torch.load(file))
        return trained

    tests = {
        "refit": recorded(data / "years" / "refit-20.parquet"),
        "ideal": recorded(data / "homes" / "ideal-65.parquet"),
        "ideal-175": recorded(data / "homes" / "ideal-175.parquet"),
    }
    parts = {
        homes: table(
            {" + ".join(x): [score(network(x, y), days) for y in range(seeds)] for x in TRIALS[homes]}
        )
        for homes, days in tests.items()
    }
    rewrite(PAGE, parts)
    click.echo("\n\n".join(parts.values()))


if __name__ == "__main__":
    run_command(main)
