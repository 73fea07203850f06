"""The convergence plot, and generated windows to look at."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d

from cag_runtime.arrays import Floats
from cag_training.storage.run import Run

SMOOTHING = 10  # Steps of a loss curve.
SHOWN = ("Refrigerator", "WaterCooler", "Desktop", "CoffeeMaker", "Laptop")
SHOWN_WINDOWS = 4


def convergence(runs: dict[str, Run], path: Path) -> None:
    """The paper's Figure 5: a thin line per appliance, and their median."""
    figure = Figure(figsize=(13, 4.6), layout="constrained")
    grid = figure.subplots(2, len(runs), sharex="col", sharey="row")
    for column, (model, run) in zip(grid.T, runs.items(), strict=True):
        losses = [run.load(name).losses for name in run.appliances]
        for axes, side in zip(column, ("generator", "discriminator"), strict=True):
            curves = uniform_filter1d(np.array([each[side] for each in losses if each]), SMOOTHING)
            axes.plot(curves.T, color="tab:blue", linewidth=0.5, alpha=0.4)
            axes.plot(np.median(curves, axis=0), color="black", linewidth=1.2)
            axes.axhline(np.log(2), color="tab:red", linestyle=":")
        column[0].set_title(model)
        column[1].set_xlabel("step")
    grid[0, 0].set_ylabel("generator loss, Eq. 7")
    grid[1, 0].set_ylabel("discriminator loss, Eq. 6")
    figure.savefig(path, dpi=90)


def examples(windows: dict[str, dict[str, Floats]], path: Path) -> None:
    """The first few windows of each model, end to end. `windows` is by model, then by appliance."""
    figure = Figure(figsize=(13, 1.15 * len(windows)), layout="constrained")
    grid = figure.subplots(len(windows), len(SHOWN), sharex=True, sharey="col")
    for row, (model, made) in zip(grid, windows.items(), strict=True):
        for axes, name in zip(row, SHOWN, strict=True):
            axes.plot(made[name][:SHOWN_WINDOWS].ravel(), linewidth=0.5)
            axes.set_xticks(np.arange(SHOWN_WINDOWS + 1) * made[name].shape[1], range(SHOWN_WINDOWS + 1))
        row[0].set_ylabel(f"{model}, W")
    for axes, name in zip(grid[0], SHOWN, strict=True):
        axes.set_title(name)
    figure.supxlabel("hours, each drawn separately", fontsize="medium")
    figure.savefig(path, dpi=90)
