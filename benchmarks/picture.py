"""The README's picture: held-out real power beside the bundled household's.

python benchmarks/picture.py [DATA]
"""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from cag_runtime import Sampler
from cag_runtime.arrays import Floats
from cag_runtime.console import run_command
from cag_training.homes.loading import read_homes

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "real-and-generated.png"
NAMES = ("Refrigerator", "WaterCooler", "Desktop", "WashingMachine", "Dishwasher")
DAY_STEPS, CLOSE_STEPS, HOUR_STEPS = 8640, 720, 360


def typical_day(watts: Floats) -> Floats:
    """The day of median energy, so that neither side is chosen by eye."""
    days = watts.reshape(-1, DAY_STEPS)
    return days[np.argsort(days.sum(axis=1))[len(days) // 2]]


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
def command(data: Path) -> None:
    (home,) = read_homes(data / "tracebase" / "holdout", appliances=NAMES).values()
    real = home.appliances
    made = Sampler.load().sample(3, "5d", appliances=NAMES, seed=0)
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    grid = figure.subplots(len(NAMES), 4, sharey="row", sharex="col", width_ratios=[3, 3, 2, 2])
    for row, name in zip(grid, NAMES, strict=True):
        for side, (watts, colour) in enumerate(((real[name].watts, "#333333"), (made[name], "#d1495b"))):
            day = typical_day(watts)
            at = max(np.convolve(day, np.ones(CLOSE_STEPS - 60), "valid").argmax() - 30, 0)
            for axes, part in ((row[side], day), (row[2 + side], day[at : at + CLOSE_STEPS])):
                axes.plot(np.arange(len(part)) / HOUR_STEPS, part, colour, linewidth=0.7)
                axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel(f"{name}\nW", fontsize=9)
    titles = ("Real: a day", "Generated: a day", "Real: its busiest two hours", "Generated: the same")
    for top, bottom, title in zip(grid[0], grid[-1], titles, strict=True):
        top.set_title(title, fontsize=11)
        bottom.set_xlabel("hours")
    figure.savefig(PICTURE, dpi=100)


if __name__ == "__main__":
    run_command(command)
