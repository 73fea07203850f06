"""What all of the report's pictures share: their colours, their frame, and their way into the page."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from cag_runtime.arrays import Floats, Ints
from cag_training.homes.diary import HOURS

COLOURS = {"Real": "#1f5fa8", "Generated": "#d9730d"}
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1,
    "text.parse_math": False,
}
HOUR_TICKS = range(0, HOURS + 1, 6)


class Plot(NamedTuple):
    caption: str
    png: str  # In base 64.


def cumulative(values: Floats) -> tuple[Floats, Floats]:
    shares = np.linspace(0, 1, 501 if len(values) else 0)
    return np.sort(values)[(shares * (len(values) - 1)).astype(int)], shares


def blank(ax: Axes, reason: str) -> None:
    for line in list(ax.lines):
        line.remove()
    ax.set_axis_off()
    ax.text(0.5, 0.5, reason, ha="center", color="dimgrey", transform=ax.transAxes)


def new_figure(rows: int, columns: int, **layout: Any) -> tuple[Figure, Any]:
    # Fixed margins, since fitting them to the labels doubles the time that a picture takes.
    figure = Figure(figsize=(11, 2.2 + 0.6 * rows), dpi=120)
    top = 0.84 if rows == 1 else 0.97
    figure.subplots_adjust(left=0.065, right=0.99, bottom=0.16, top=top, wspace=0.22 if rows == 1 else 0.06)
    return figure, figure.subplots(rows, columns, squeeze=False, **layout)


def finished(caption: str, figure: Figure) -> Plot:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return Plot(caption, base64.b64encode(png.getvalue()).decode())


def draw_year(ax: Axes, days: Ints, real: Floats, generated: Floats) -> None:
    """Each day's mean watts. The lines break where days are missing."""
    every = np.arange(days[0], days[-1] + 1)
    for (side, colour), daily_w in zip(COLOURS.items(), (real, generated), strict=True):
        line = np.full(len(every), np.nan)
        line[days - days[0]] = daily_w
        ax.plot(every.astype("datetime64[D]"), line, color=colour, label=side, marker=".", markersize=1.5)
    locator = AutoDateLocator(minticks=3, maxticks=8)
    ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, show_offset=False))
    ax.set(title="Mean power by day", ylabel="W")
    ax.set_ylim(bottom=0)


def add_legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper center", ncols=2, borderaxespad=0)
