"""The bundled `london` beside real homes. Rewrites docs/real-and-generated-city.png and docs/results/city.md.

python benchmarks/city.py [DATA]
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cag_runtime import Sampler
from cag_runtime.console import run_command
from pages import markdown, rewrite

DOCS = Path(__file__).resolve().parents[1] / "docs"
ZONE = "Europe/London"
GENERATED = 2000
FEEDERS = (1, 2, 5, 10, 20, 50, 100, 200)  # Homes on one.
COLOURS = {"Training homes": "#333333", "Held-out homes": "#999999", "Generated": "#d1495b"}


def read_meters(folder: Path) -> pd.DataFrame:
    table = pd.concat(map(pd.read_parquet, sorted(folder.glob("*.parquet"))), axis=1)
    return table.interpolate(limit_direction="both").tz_convert(ZONE)


def peak_per_home_w(homes: pd.DataFrame, size: int) -> float:
    """The year's highest half hour, on average over random feeders."""
    watts, rng = np.ascontiguousarray(homes.to_numpy().T), np.random.default_rng(0)
    feeders = (rng.choice(len(watts), size, replace=False) for _ in range(max(4000 // size, 100)))
    return float(np.mean([watts[feeder].mean(axis=0).max() for feeder in feeders]))


def figures(homes: pd.DataFrame, peaks_w: dict[int, float]) -> dict[str, str]:
    annual_kwh, fleet, daily = homes.mean() * 8.76, homes.mean(axis=1), homes.resample("D").mean()
    months = fleet.groupby(fleet.index.month).mean()
    varied = daily.loc[:, daily.std() > 0]
    return {
        "Mean power, W": f"{fleet.mean():.0f}",
        **{f"Annual kWh, percentile {x}": f"{annual_kwh.quantile(x / 100):,.0f}" for x in (10, 50, 90)},
        "January over July": f"{months[1] / months[7]:.2f}",
        "Correlation of a day with the next, median home": f"{varied.corrwith(varied.shift()).median():.2f}",
        **{f"Peak per home among {size}, W": f"{peaks_w[size]:,.0f}" for size in (1, 5, 20, 100)},
    }


def draw(sides: dict[str, pd.DataFrame], peaks_w: dict[str, dict[int, float]]) -> Figure:
    figure = Figure(figsize=(12, 9), layout="constrained")
    rows = [["year", "year"], ["day", "peak"], ["Held-out homes", "Generated"]]
    axes = figure.subplot_mosaic(rows)
    for name, homes in sides.items():
        fleet, style = homes.mean(axis=1), {"color": COLOURS[name], "linewidth": 1.1, "label": name}
        axes["year"].plot(fleet.resample("D").mean(), **style)
        for months in ([12, 1, 2], [6, 7, 8]):
            season = fleet[fleet.index.month.isin(months)]
            axes["day"].plot(season.groupby(season.index.hour + season.index.minute / 60).mean(), **style)
        axes["peak"].semilogx(list(peaks_w[name]), list(peaks_w[name].values()), marker=".", **style)
        if name in axes:  # By size, so that neither side is chosen by eye.
            by_size = homes.mean().sort_values().index
            for level, share in enumerate((0.25, 0.5, 0.75)):
                watts = homes[by_size[int(share * len(by_size))]]["2013-03-04":"2013-03-08"].to_numpy()
                axes[name].plot(np.arange(len(watts)) / 48, watts / 1000 + 3 * level, COLOURS[name], lw=0.8)
            title = f"{name}: the quartiles by size, 3 kW apart"
            axes[name].set(title=title, xlabel="days from Monday, 4 March", ylabel="kW", ylim=(0, 10))
    axes["year"].set(title="The year", ylabel="W per home")
    axes["year"].legend(frameon=False)
    axes["day"].set(title="The mean day in winter and in summer", xlabel="hour", ylabel="W per home")
    axes["peak"].set(title="The year's peak", xlabel="homes on the feeder", ylabel="W per home")
    for name, each in axes.items():
        each.spines[["top", "right"]].set_visible(False)
        each.set_ylim(bottom=0 if name != "year" else None)
    return figure


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
def command(data: Path) -> None:
    folder = data / "london"
    train, holdout = read_meters(folder / "train"), read_meters(folder / "holdout")
    made = Sampler.load("london").sample(
        GENERATED, "365d", start="2013-01-01", weather=folder / "weather.csv", seed=0
    )
    sides = dict(zip(COLOURS, (train, holdout, pd.DataFrame(made.total.T, train.index)), strict=True))
    peaks_w = {
        name: {size: peak_per_home_w(homes, size) for size in FEEDERS} for name, homes in sides.items()
    }
    draw(sides, peaks_w).savefig(DOCS / "real-and-generated-city.png", dpi=90)
    order = ("Generated", "Held-out homes", "Training homes")
    table = pd.DataFrame({name: figures(sides[name], peaks_w[name]) for name in order})
    rewrite(DOCS / "results" / "city.md", {"london": markdown(["", *table], table.itertuples())})


if __name__ == "__main__":
    run_command(command)
