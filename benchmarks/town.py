"""Are town's appliances and mains like real ones? Rewrites docs/results/town.md.

DATA is the folder that holds london/, plugs/, homes/ and years/.
"""

import sys
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from cag_runtime import Profiles, Sampler
from cag_runtime.arrays import Floats
from cag_runtime.console import run_command
from cag_runtime.names import UNMETERED
from cag_training.recording import Recording, Stretch
from cag_training.uses.finding import find_usage
from cag_training.uses.routing import FittedRouter
from city import ZONE, figures, peak_per_home_w, read_meters
from pages import markdown, rewrite

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results" / "town.md"
sys.path.append(str(ROOT / "scripts"))
from town_library import brief_plugs, oven, plugs  # noqa: E402

HOMES = 300  # Generated for 2013.
FEEDERS = (1, 5, 20, 100)
COUNTED_HOMES, COUNTED_WEEKS = 40, 4  # Whose uses are counted, in spring.
REAL_MAINS = {
    "years/refit-2": ("2014-03-12", "2014-12-10"),
    "homes/ideal-65": ("2017-06-14",),
    "homes/ideal-175": ("2018-01-17",),
}
DAY = 1440


def uses_a_week(watts: "pd.Series[float]") -> float:
    """By the rule that fitting has for a use, at a minute. 0 for what is always on."""
    steps = ((watts.index - watts.index[0]) // pd.Timedelta("1min")).to_numpy()
    cuts = np.flatnonzero(np.diff(steps) > 1) + 1
    stretches = map(Stretch, steps[np.r_[0, cuts]].tolist(), np.split(watts.to_numpy(np.float32), cuts))
    recording = Recording("plug", tuple(stretches), 60, watts.index[0].timestamp())
    usage = find_usage(recording, FittedRouter()(recording))
    return len(usage.found) / recording.hours * 168 * (usage.rhythm != "steady")


def _range(low: float, high: float) -> str:
    return f"{low:,.0f}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}"


def _spread(values: Floats) -> str:
    return f"{np.median(values):,.0f} ({_range(*np.quantile(values, [0.1, 0.9]))})"


def totals_table(year: Profiles, houses: Profiles, data: Path) -> str:
    sides = [read_meters(data / "london" / "train")]
    sides += [pd.DataFrame(made.total.T, pd.DatetimeIndex(made.times)) for made in (houses, year)]
    columns = [figures(homes, {size: peak_per_home_w(homes, size) for size in FEEDERS}) for homes in sides]
    heads = ["", "London's training homes", "The same houses in `london`", "`town`"]
    return markdown(heads, [[name, *(column[name] for column in columns)] for name in columns[0]])


def kinds_table(town: Sampler, year: Profiles, data: Path) -> str:
    real = defaultdict(list)
    for _, kind, watts in (*plugs(data), *brief_plugs(data), oven(data)):
        real[kind].append((watts.mean() * 8.76, uses_a_week(watts.resample("1min").mean().dropna())))
    spring = town.sample(COUNTED_HOMES, f"{COUNTED_WEEKS}w", start="2027-04-05", seed=0)
    homes, rows = town.homes(HOMES, seed=0), []
    for kind, recorded in sorted(real.items()):
        kwh, uses = np.array(recorded).T
        counted = [uses_a_week(pd.Series(row, spring.times)) for row in spring[kind] if row.any()]
        cells = (
            _spread(year[kind][homes[kind]].mean(axis=1) * 8.76),
            _range(kwh.min(), kwh.max()),
            _spread(np.array(counted)),
        )
        rows.append(
            [kind, len(kwh), len(town.loads[kind].learned.makes), *cells, _range(uses.min(), uses.max())]
        )
    heads = ["Kind", "Plugs", "Makes", "kWh a year", "Recorded", "Uses a week", "Recorded"]
    share = year[UNMETERED].sum() / year.total.sum()
    return f"{markdown(heads, rows)}\n\n`{UNMETERED}` holds {share:.0%} of the energy."


def draw(town: Sampler, data: Path) -> None:
    days = {
        f"{Path(file).name}, {day}": pd.read_parquet(data / f"{file}.parquet").loc[day, "Aggregate"]
        for file, dates in REAL_MAINS.items()
        for day in dates
    }
    made = town.sample(2 * len(days), "1d", start="2027-03-10", seed=0)
    figure = Figure(figsize=(16, 9), layout="constrained")
    panels = figure.subplots(len(days), 3, sharex=True, sharey=True)
    for panel, (title, watts) in zip(panels[:, 0], days.items(), strict=True):
        panel.fill_between(
            watts.index.hour + watts.index.minute / 60, watts, step="post", color="0.3", linewidth=0
        )
        panel.set(title=f"Real: {title}", ylabel="W", xlim=(0, 24), ylim=(0, 5000), xticks=range(0, 25, 6))
    names = [UNMETERED, *(name for name in made if name != UNMETERED)]
    colours = ["0.3", *(x for number, x in enumerate(colormaps["tab20"].colors) if number not in (14, 15))]
    for home, panel in enumerate(panels[:, 1:].ravel()):
        layers = [made[name][home] for name in names]
        panel.stackplot(np.arange(DAY) / 60, layers, labels=names, colors=colours, step="post", linewidth=0)
        panel.set_title(f"town, home {home}")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=9)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


@click.command(help=__doc__)
@click.argument("data", type=Path, default=ROOT.parent / "shared" / "data")
def main(data: Path) -> None:
    town = Sampler.load("town")
    draw(town, data)
    weather = data / "london" / "weather.csv"
    year, houses = (
        x.sample(HOMES, "365d", start="2013-01-01", period="30min", tz=ZONE, weather=weather, seed=0)
        for x in (town, Sampler.load("london"))
    )
    parts = {"totals": totals_table(year, houses, data), "kinds": kinds_table(town, year, data)}
    rewrite(PAGE, parts)
    click.echo("\n\n".join(parts.values()))


if __name__ == "__main__":
    run_command(main)
