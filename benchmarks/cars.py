"""Do generated cars add up like real ones? Rewrites docs/results/cars.md.

DATA is the folder that holds cars/cars.parquet.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cag_runtime import Sampler
from cag_runtime.arrays import Floats
from cag_runtime.console import run_command
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results" / "cars.md"

CARS, WEEKS, STEPS = 1000, 52, 288  # Generated cars; their weeks, and the steps of a day.
MONDAY = pd.Timestamp("2018-01-01")
GROUPS = (1, 2, 5, 10, 20, 50, 100)


def one_year(car: "pd.Series[float]") -> Floats:
    """Each week of the year as first recorded whole or, if it never was, as the nearest that was."""
    weeks = {}
    for number, week in car.groupby((car.index - MONDAY).days // 7):
        if week.count() == 7 * STEPS:
            weeks.setdefault(number % WEEKS, week.to_numpy(np.float32))
    seen = np.array(list(weeks))
    apart = (np.arange(WEEKS)[:, None] - seen + WEEKS // 2) % WEEKS - WEEKS // 2
    return np.concatenate([weeks[number] for number in seen[np.abs(apart).argmin(axis=1)]])


def peak_kw(cars: Floats, size: int) -> float:
    """The year's peak per car, as a mean over random groups."""
    rng = np.random.default_rng(0)
    groups = (
        np.arange(len(cars))[:, None]
        if size == 1
        else (rng.permutation(len(cars))[:size] for _ in range(200))
    )
    return float(np.mean([cars[group].mean(axis=0).max() for group in groups])) / 1000


def annual_kwh(cars: Floats) -> Floats:
    return cars.mean(axis=1, dtype=float) * 8.76


def mean_day_w(cars: Floats) -> Floats:
    return cars.reshape(-1, 24, STEPS // 24).mean(axis=(0, 2), dtype=float)


def figures(cars: Floats) -> dict[str, float]:
    annual = annual_kwh(cars)
    return {
        "Annual energy: mean, kWh": annual.mean(),
        "Annual energy: standard deviation between cars, kWh": annual.std(),
        "Annual energy: 90th over 10th percentile": np.quantile(annual, 0.9) / np.quantile(annual, 0.1),
        **{f"Peak per car in groups of {size}, kW": peak_kw(cars, size) for size in (1, 10, 100)},
    }


def draw(sides: dict[str, Floats]) -> None:
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    energy, day, peaks = figure.subplots(1, 3)
    for name, cars in sides.items():
        energy.ecdf(annual_kwh(cars), label=name)
        day.stairs(mean_day_w(cars), baseline=None)
        peaks.semilogx(GROUPS, [peak_kw(cars, size) for size in GROUPS], marker=".")
    energy.set(xlabel="Annual energy (kWh)", ylabel="Share of cars with less")
    day.set(xlabel="Hour of the day", ylabel="Mean power (W)", ylim=0)
    peaks.set(xlabel="Cars in the group", ylabel="Peak per car (kW)", ylim=0)
    energy.legend()
    figure.savefig(PAGE.with_suffix(".png"), dpi=80)


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
@click.option("--manifest", default="cars")
def main(data: Path, manifest: str) -> None:
    real = np.array([one_year(car) for _, car in pd.read_parquet(data / "cars" / "cars.parquet").items()])
    made = Sampler.load(manifest).sample(CARS, f"{WEEKS}w", start=MONDAY, tz="UTC", seed=0)["Car"]
    rows = [
        [name, f"{a:,.4g}", f"{b:,.4g}", b / a - 1]
        for (name, a), b in zip(figures(real).items(), figures(made).values(), strict=True)
    ]
    miss = np.abs(mean_day_w(made) - mean_day_w(real)).sum() / mean_day_w(real).sum()
    rows.append(["Mean day: mean error of an hour, over the mean power", "", "", miss])
    table = markdown(["", "Real", "Generated", "Difference"], [[*x[:-1], f"{x[-1]:+.1%}"] for x in rows])
    rewrite(PAGE, {"figures": table})
    draw({"Real": real, "Generated": made})
    click.echo(table)


if __name__ == "__main__":
    run_command(main)
