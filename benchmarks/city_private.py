"""Private fits beside the homes that they stand for. Rewrites docs/results/city.md.

python benchmarks/city_private.py [DATA]
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import cag_training
from cag_runtime import Sampler
from cag_runtime.console import run_command
from city import DOCS, read_meters
from pages import markdown, rewrite

FITS = 3
GENERATED = 1000


def daily_c(weather: Path) -> pd.Series:
    table = pd.read_csv(weather)
    return table.temperature_c.groupby(table.time.str[:10]).mean()


def with_heat_pumps(homes: pd.DataFrame, data: Path) -> pd.DataFrame:
    """Each home gets a real pump, which on each day does what it did on a day of about that temperature."""
    pumps = pd.read_parquet(data / "heatpumps" / "pumps.parquet").tz_localize(None).resample("30min").mean()
    pumps = pumps.reindex(pd.date_range(pumps.index[0].date(), periods=len(pumps) // 48 * 48, freq="30min"))
    their_c = daily_c(data / "heatpumps" / "weather.csv").reindex(pumps.index[::48].strftime("%F")).to_numpy()
    london_c, rng, added = daily_c(data / "london" / "weather.csv").to_numpy(), np.random.default_rng(0), []
    for number in range(homes.shape[1]):
        days = pumps.iloc[:, number % pumps.shape[1]].to_numpy().reshape(-1, 48)
        whole = np.isfinite(days).all(axis=1) & np.isfinite(their_c)
        distances = np.abs(their_c[whole] + rng.normal(0, 0.4, (365, whole.sum())) - london_c[:365, None])
        added.append(days[whole][distances.argmin(axis=1)].ravel())
    return homes + np.array(added).T


def fit_privately(homes: pd.DataFrame, weather: Path, epsilon: float, folder: str) -> Path:
    options = {"homes": "columns", "weather": weather, "tz": str(homes.index.tz), "epsilon": epsilon}
    return cag_training.export(
        cag_training.fit(homes, Path(folder, "run"), **options), Path(folder, "x.json")
    )


def figures(homes: pd.DataFrame, weather: Path) -> dict[str, np.ndarray]:
    fleet = homes.mean(axis=1)
    times, daily = fleet.index, fleet.groupby(fleet.index.strftime("%F")).mean()
    celsius = daily_c(weather).reindex(daily.index)
    busiest = homes[times.strftime("%F").isin(daily.nlargest(len(daily) // 10).index)]
    feeders = busiest.T.groupby(np.arange(homes.shape[1]) // 10).mean().T.iloc[:, : homes.shape[1] // 10]
    return {
        "Energy": fleet.mean(),
        "Months": fleet.groupby(times.month).sum().to_numpy() / fleet.sum(),
        "Clock": fleet.groupby([times.quarter, times.hour, times.minute]).mean().to_numpy() / fleet.mean(),
        "Coldest days": daily[celsius <= celsius.quantile(0.05)].mean(),
        "Peaks": feeders.groupby(feeders.index.date).max().mean(axis=None),
    }


def errors(real: dict[str, np.ndarray], made: dict[str, np.ndarray]) -> dict[str, float]:
    found = {name: np.abs(made[name] / real[name] - 1).mean() for name in real}
    found["Months"] = np.abs(made["Months"] - real["Months"]).sum() / 2
    found["Clock"] = np.abs(made["Clock"] - real["Clock"]).mean()
    return found


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
def command(data: Path) -> None:
    london, rows = read_meters(data / "london" / "holdout"), {}
    cases = {
        "500 other London homes": (london, "london", 2),
        "The same, each with a Swiss heat pump": (with_heat_pumps(london, data), "london", 2),
        "36 Sydney homes": (pd.read_parquet(data / "solar" / "load.parquet"), "solar", 8),
    }
    for name, (homes, place, epsilon) in cases.items():
        weather, found = data / place / "weather.csv", []
        real, start = figures(homes, weather), homes.index[0].tz_localize(None).isoformat()
        times = pd.date_range(homes.index[0], homes.index[-1], freq="30min")
        for seed in range(FITS):
            with tempfile.TemporaryDirectory() as folder:
                sampler = Sampler.load(fit_privately(homes, weather, epsilon, folder))
                made = sampler.sample(GENERATED, len(times) * 1800, start=start, weather=weather, seed=seed)
            found.append(errors(real, figures(pd.DataFrame(made.total.T, times), weather)))
        rows[name] = {"ε": epsilon} | pd.DataFrame(found).mean().map("{:.1%}".format).to_dict()
    table = pd.DataFrame(rows).T
    rewrite(DOCS / "results" / "city.md", {"private": markdown(["Homes", *table], table.itertuples())})


if __name__ == "__main__":
    run_command(command)
