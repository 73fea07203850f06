"""Do generated heat pumps add up like real ones? Rewrites docs/results/heatpumps.md.

DATA is the folder that holds heatpumps/pumps.parquet.
"""

from pathlib import Path

import click
import pandas as pd
from matplotlib.figure import Figure

from cag_runtime import Sampler
from cag_runtime.clock import SATURDAY
from cag_runtime.console import run_command
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results" / "heatpumps.md"
PUMPS = 500


def figures(watts: "pd.Series[float]", temperature_c: "pd.Series[float]") -> dict[str, float]:
    """From the mean over the pumps at each step."""
    by_day = watts.groupby(watts.index.date)
    daily_w, outdoors_c = by_day.mean(), temperature_c.reindex(by_day.mean().index)
    coldest = outdoors_c <= outdoors_c.quantile(0.05)
    return {
        "Mean power, W": daily_w.mean(),
        "On the coldest twentieth of the days, W": daily_w[coldest].mean(),
        "The highest step of those days, on average, W": by_day.max()[coldest].mean(),
        "On days above 18 °C, W": daily_w[outdoors_c > 18].mean(),
    }


def draw(sides: dict[str, "pd.Series[float]"], temperature_c: "pd.Series[float]") -> None:
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    by_temperature, by_hour = figure.subplots(1, 2)
    for colour, (name, watts) in zip(("C0", "C1"), sides.items(), strict=True):
        daily_w = watts.groupby(watts.index.date).mean()
        by_temperature.plot(temperature_c.reindex(daily_w.index), daily_w, ".", label=name)
        for _, quarter in watts.groupby(watts.index.quarter):
            by_hour.plot(quarter.groupby(quarter.index.hour + quarter.index.minute / 60).mean(), c=colour)
    by_temperature.set(xlabel="Mean temperature of the day (°C)", ylabel="Mean power per pump (W)")
    by_hour.set(xlabel="Hour of the day, in each quarter of the year", ylim=0)
    by_temperature.legend()
    figure.savefig(PAGE.with_suffix(".png"), dpi=80)


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
def main(data: Path) -> None:
    weather = data / "heatpumps" / "weather.csv"
    temperature_c = pd.read_csv(weather, index_col="time", parse_dates=True).temperature_c
    temperature_c.index = temperature_c.index.date
    real = pd.read_parquet(data / "heatpumps" / "pumps.parquet").mean(axis=1).asfreq("15min")
    profiles = Sampler.load("heatpump").sample(
        PUMPS, len(real) * 900, start=real.index[0], seed=0, weather=weather, sum=True
    )
    made = pd.Series(profiles.total[0] / PUMPS, real.index)
    sides = {"Real": real, "Generated": made}
    sides = {name: x[real.notna() & (real.index.day_of_week >= SATURDAY)] for name, x in sides.items()}
    wanted, found = (figures(watts, temperature_c) for watts in sides.values())
    rows = [
        [key, f"{x:,.0f}", f"{found[key]:,.0f}", f"{found[key] / x - 1:+.1%}"] for key, x in wanted.items()
    ]
    rewrite(PAGE, {"figures": markdown(["Per pump", "Real", "Generated", "Difference"], rows)})
    draw(sides, temperature_c)


if __name__ == "__main__":
    run_command(main)
