"""Whether a model keeps its recording's seasons. Rewrites the table and the picture of docs/results/years.md.

python benchmarks/years.py [DATA]
"""

from pathlib import Path

import click
import pandas as pd
from matplotlib.figure import Figure

import cag_training
from cag_runtime import Sampler
from cag_runtime.console import run_command
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
RUNS, PAGE = ROOT / "runs" / "years", ROOT / "docs" / "results" / "years.md"
PROFILES = 30
HEADS = (
    "",
    "Energy",
    "In the wrong month",
    "In the wrong hour",
    "Coldest tenth",
    "Next day, real",
    "Generated",
)


def generate(sampler: Sampler, hours: pd.Series, temperature_c: pd.Series) -> pd.DataFrame:
    """A column per profile, over the recording's own hours and weather, and with its gaps."""
    weather = temperature_c.index.to_numpy(), temperature_c.to_numpy()
    made = sampler.sample(
        PROFILES, f"{len(hours)}h", start=hours.index[0], period="1h", seed=0, weather=weather, total=True
    )
    return pd.DataFrame(made.total.T, hours.index).where(hours.notna(), axis=0)


def figures(real: pd.Series, made: pd.DataFrame, temperature_c: pd.Series) -> list[str]:
    mean = made.mean(axis=1)

    def misplaced(groups: pd.Index) -> str:
        shares = [side.groupby(groups).sum() / side.sum() for side in (real, mean)]
        return f"{(shares[0] - shares[1]).abs().sum() / 2:.1%}"

    real_days, made_days = real.resample("D").mean(), made.resample("D").mean()
    outdoors = temperature_c.resample("D").mean().reindex(real_days.dropna().index)
    coldest = outdoors.index[outdoors <= outdoors.quantile(0.1)]
    return [
        f"{mean.mean() / real.mean() - 1:+.1%}",
        misplaced(real.index.month),
        misplaced(real.index.hour),
        f"{made_days.loc[coldest].mean().mean() / real_days[coldest].mean() - 1:+.1%}",
        f"{real_days.autocorr():.2f}",
        f"{made_days.apply(pd.Series.autocorr).mean():.2f}",
    ]


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
def main(data: Path) -> None:
    cases = {"REFIT 2, mains": ("refit-2", "Aggregate"), "Konstanz 1, heat pump": ("konstanz-1", "HeatPump")}
    rows, figure = [], Figure(figsize=(10, 5), layout="constrained")
    for ax, (title, (file, column)) in zip(figure.subplots(2), cases.items(), strict=True):
        table = pd.read_parquet(data / "years" / f"{file}.parquet")
        run = cag_training.fit(
            table if column == "Aggregate" else table[[column, "temperature_c"]], RUNS / file
        )
        model, hours = cag_training.export(run, RUNS / "models" / f"{file}.json"), table.resample("1h").mean()
        temperature_c = hours.temperature_c.interpolate(limit_direction="both")
        real = hours[column].loc[hours.index[0].ceil("D") : hours.index[-1].floor("D")].iloc[:-1]
        made = generate(Sampler.load(model), real, temperature_c)
        rows.append([title, *figures(real, made, temperature_c)])
        ax.plot(real.resample("D").mean(), lw=0.8, label="Real")
        ax.plot(made[0].resample("D").mean(), lw=0.8, label="One generated profile")
        ax.set(title=title, ylabel="Daily mean (W)")
    figure.axes[0].legend(frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=90)
    rewrite(PAGE, {"years": markdown(HEADS, rows)})


if __name__ == "__main__":
    run_command(main)
