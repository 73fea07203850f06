"""The report's pictures of one appliance. Its name is in none of them: the page sets that as text."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

from cag_runtime.arrays import Floats
from cag_runtime.model.manifest import Appliance
from cag_training.evaluation.comparison import Comparison
from cag_training.evaluation.measures import Tally
from cag_training.evaluation.windows import busy_rows, window_steps
from cag_training.homes.diary import HOURS
from cag_training.recipes import Settings
from cag_training.uses.clustering import Clustering
from cag_training.uses.rhythm import runs
from cag_training.uses.routing import Routing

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
SHOWN = (0.2, 0.5, 0.9)  # The quantiles of energy at which days and uses are picked, on both sides alike.
PICKED = "of low, middling and high energy"
HOUR_TICKS = range(0, HOURS + 1, 6)
PAUSE_S = 300  # A shorter off-run is shown as a part of its use.
MOST_SEGMENTS = 3000  # In the cluster plots: the silhouette's cost is their square.


class Plot(NamedTuple):
    caption: str
    png: str  # In base 64.


def draw(real: Tally, generated: Tally, appliance: Appliance, settings: Settings) -> list[Plot]:
    comparison = real.comparison
    routing = Routing(appliance.route, appliance.routing)
    clustering = settings.method.cluster(comparison.recording, routing, settings.seed)
    with style.context(["default", STYLE]):
        return [
            _rows(comparison),
            _uses(comparison),
            _distributions(real, generated),
            _training(clustering, appliance.training),
        ]


def _rows(comparison: Comparison) -> Plot:
    sides = []
    for rows in (comparison.real, comparison.generated):
        recorded = np.isfinite(rows).sum(axis=1)
        sides.append([rows[row] for row in np.flatnonzero(recorded >= np.median(recorded))])
    if not comparison.clock:
        return _plot(f"Stretches {PICKED}", _traces(sides, comparison.period_s / 3600, "Hours"))
    figure = _traces(sides, comparison.period_s / 3600, "Hour of day")
    for ax in figure.axes:
        ax.set_xticks(HOUR_TICKS)
    return _plot(f"Days {PICKED}", figure)


def _uses(comparison: Comparison) -> Plot:
    find, what = (_find_uses, "Single uses") if comparison.ever_on else (_openings, "Close views")
    sides = [find(rows, comparison) for rows in (comparison.real, comparison.generated)]
    return _plot(f"{what} {PICKED}", _traces(sides, comparison.period_s / 60, "Minutes"))


def _find_uses(rows: Floats, comparison: Comparison) -> list[Floats]:
    """Each use with a margin; where some are seen from start to end, only those."""
    uses, on_above_w = [], comparison.on_above_w
    for row in _some_busy(rows, on_above_w):
        starts, stops = runs(row > on_above_w)
        pauses = np.flatnonzero((starts[1:] - stops[:-1]) * comparison.period_s < PAUSE_S)
        for start, stop in zip(np.delete(starts, pauses + 1), np.delete(stops, pauses), strict=True):
            margin = 2 + (stop - start) // 10
            uses.append(row[max(start - margin, 0) : stop + margin])
    return [use for use in uses if use[0] <= on_above_w and use[-1] <= on_above_w] or uses


def _openings(rows: Floats, comparison: Comparison) -> list[Floats]:
    steps = window_steps(comparison)
    return [row[np.isfinite(row).argmax() :][:steps] for row in rows]


def _traces(sides: list[list[Floats]], step: float, unit: str) -> Figure:
    figure, grid = _figure(2, len(SHOWN), sharex="col", sharey=True)
    for axes, (side, colour), traces in zip(grid, COLOURS.items(), sides, strict=True):
        ranked = sorted(traces, key=np.nansum)
        axes[0].set_ylabel(f"{side} (W)", color=colour)
        for ax, share in zip(axes, SHOWN, strict=True):
            if ranked:
                watts = ranked[int(share * len(ranked))]
                times = np.arange(len(watts) + 1) * step
                ax.plot(times, np.append(watts, watts[-1]), color=colour, drawstyle="steps-post", lw=0.8)
            else:
                _blank(ax, "It is never on")
    for ax in grid[-1]:
        ax.set_xlabel(unit)
    return figure


def _distributions(real: Tally, generated: Tally) -> Plot:
    comparison, minutes = real.comparison, real.comparison.period_s / 60
    figure, ((power, on, off, rhythm),) = _figure(1, 4)
    above_w = comparison.on_above_w if comparison.ever_on else -1
    sides = zip(COLOURS.items(), (real, generated), (comparison.real, comparison.generated), strict=True)
    for (side, colour), tally, rows in sides:
        line = {"color": colour, "lw": 2.5 if tally is real else 1.2}  # So that neither hides the other.
        watts = _some_busy(rows, above_w)
        power.plot(*_cumulative(watts[watts > above_w]), label=side, **line)
        on.plot(*_cumulative(tally.on.lengths * minutes), **line)
        off.plot(*_cumulative(tally.off.lengths * minutes), **line)
        if comparison.clock:
            rhythm.plot(np.arange(HOURS) + 0.5, tally.by_time(HOURS), marker=".", **line)
    figure.legend(loc="upper center", ncols=2, borderaxespad=0)
    power.set(
        title="Power while on" if comparison.ever_on else "Power", xlabel="W", ylabel="Share at or below"
    )
    for ax, title in ((on, "Length of on-runs"), (off, "Length of off-runs")):
        span = (minutes / 2, minutes * comparison.real.shape[1] * 2)
        ax.set(title=title, xlabel="Minutes", xlim=span, xscale="log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
        if not comparison.ever_on:
            _blank(ax, "It never switches")
    rhythm.set(title="Daily rhythm: mean W", xlabel="Hour of day", xticks=HOUR_TICKS)
    rhythm.axhline(0, color="lightgrey", zorder=0)  # Keeps 0 W in view, so that a flat day looks flat.
    if not comparison.clock:
        _blank(rhythm, "No clock")
    return _plot("Distributions, and the daily rhythm", figure)


def _cumulative(values: Floats) -> tuple[Floats, Floats]:
    shares = np.linspace(0, 1, 501 if len(values) else 0)
    return np.sort(values)[(shares * (len(values) - 1)).astype(int)], shares


def _training(clustering: Clustering, training: dict[str, Any]) -> Plot:
    figure, ((scatter, silhouette, losses),) = _figure(1, 3)
    some = np.random.default_rng(0).permutation(len(clustering.labels))[:MOST_SEGMENTS]
    features, labels = clustering.features[some], clustering.labels[some]
    colours = np.array([f"C{label % 10}" for label in labels])

    scatter.set(title="Real segments, by cluster", xlabel="First principal component", ylabel="Second")
    if len(features) > 1 and features.shape[1] > 1 and np.ptp(features, axis=0).any():
        scatter.scatter(*PCA(2, svd_solver="full").fit_transform(features).T, s=6, c=colours, linewidths=0)
    else:
        _blank(scatter, "No two segments differ")

    silhouette.set(title="Silhouette", xlabel="Segments, by cluster", xticks=[])
    if 1 < len(np.unique(labels)) < len(labels):
        widths = silhouette_samples(features, labels)
        order = np.lexsort((-widths, labels))
        for colour in np.unique(colours):
            silhouette.stairs(np.where(colours == colour, widths, 0)[order], fill=True, color=colour, lw=0)
        silhouette.axhline(widths.mean(), color="black", linestyle="--")
        silhouette.set_title(f"Silhouette: mean {widths.mean():.2f}")
    else:
        _blank(silhouette, "Too few clusters or segments")

    losses.set(title="Losses", xlabel="Epoch")
    for name, curve in training.get("losses", {}).items():
        losses.plot((np.arange(len(curve)) + 0.5) * training["epochs"] / len(curve), curve, label=name)
    if losses.lines:
        losses.legend()
    else:
        _blank(losses, "Nothing was trained")
    count = len(np.unique(clustering.labels))
    return _plot(f"The recipe's clusters in this data ({count}; colours repeat), and the training", figure)


def _some_busy(rows: Floats, above_w: float) -> Floats:
    return rows[busy_rows(rows, above_w, np.random.default_rng(0))]


def _blank(ax: Axes, reason: str) -> None:
    for line in list(ax.lines):
        line.remove()
    ax.set_axis_off()
    ax.text(0.5, 0.5, reason, ha="center", color="dimgrey", transform=ax.transAxes)


def _figure(rows: int, columns: int, **sharing: Any) -> tuple[Figure, Any]:
    # Fixed margins, since fitting them to the labels doubles the time that a picture takes.
    figure = Figure(figsize=(11, 2.2 + 0.6 * rows), dpi=120)
    top = 0.84 if rows == 1 else 0.97
    figure.subplots_adjust(left=0.065, right=0.99, bottom=0.16, top=top, wspace=0.22 if rows == 1 else 0.06)
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def _plot(caption: str, figure: Figure) -> Plot:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return Plot(caption, base64.b64encode(png.getvalue()).decode())
