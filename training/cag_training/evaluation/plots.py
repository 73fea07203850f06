"""The report's pictures of one appliance. Its name is in none of them: the page sets that as text."""

from itertools import islice
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

from cag_runtime.arrays import Floats
from cag_training.evaluation.advice import History
from cag_training.evaluation.comparison import Comparison
from cag_training.evaluation.figures import (
    COLOURS,
    HOUR_TICKS,
    STYLE,
    Plot,
    add_legend,
    blank,
    cumulative,
    draw_year,
    finished,
    new_figure,
)
from cag_training.evaluation.measures import Tally
from cag_training.evaluation.seasons import Year
from cag_training.evaluation.windows import busy_rows, window_steps
from cag_training.homes.diary import HOURS
from cag_training.recording import Recording
from cag_training.uses.clustering import Clustering
from cag_training.uses.finding import find_usage
from cag_training.uses.routing import FittedRouter, Routing

SHOWN = (0.2, 0.5, 0.9)  # The quantiles of energy at which days and uses are picked, on both sides alike.
PICKED = "of low, middling and high energy"
SLIGHT = 0.1  # A use with under this share of a typical one's energy is not what a person would call a use.
MOST_ROUNDS = 8  # To look through for a generated use.
MOST_SEGMENTS = 3000  # In the cluster plots: the silhouette's cost is their square.


def draw(real: Tally, generated: Tally, year: Year | None, history: History | None) -> list[Plot]:
    """A home's total has no `history`, and no uses or clusters to show."""
    comparison = real.comparison
    with style.context(["default", STYLE]):
        plots = [_rows(comparison), _distributions(real, generated), *([_year(year)] if year else [])]
        if history:
            appliance, settings = history.appliance, history.settings
            routing = Routing(appliance.route, appliance.routing)
            clustering = settings.method.cluster(comparison.recording, routing, settings.seed)
            plots.insert(1, _uses(comparison))
            plots.append(_training(clustering, appliance.training))
        return plots


def _rows(comparison: Comparison) -> Plot:
    sides = []
    for rows in (comparison.real, comparison.generated):
        recorded = np.isfinite(rows).sum(axis=1)
        sides.append([rows[row] for row in np.flatnonzero(recorded >= np.median(recorded))])
    if not comparison.clock:
        return finished(f"Stretches {PICKED}", _traces(sides, comparison.period_s / 3600, "Hours"))
    figure = _traces(sides, comparison.period_s / 3600, "Hour of day")
    for ax in figure.axes:
        ax.set_xticks(HOUR_TICKS)
    return finished(f"Days {PICKED}", figure)


def _uses(comparison: Comparison) -> Plot:
    # The default recipe's route, since the paper's takes a microwave for continuous.
    routing = FittedRouter()(comparison.recording)
    what, sides = "Single uses", [single_uses(comparison.recording, routing)]
    if sides[0]:
        rounds = (single_uses(each, routing) for each in islice(comparison.rounds(), MOST_ROUNDS))
        sides.append(next(filter(None, rounds), []))
    else:
        what, sides = (
            "Close views",
            [_openings(x, comparison) for x in (comparison.real, comparison.generated)],
        )
    return finished(
        f"{what} {PICKED}", _traces(sides, comparison.period_s / 60, "Minutes", "No use was found")
    )


def single_uses(recording: Recording, routing: Routing) -> list[Floats]:
    """The uses that a fit finds, with their pauses and a margin; where some were seen whole, only those."""
    usage = find_usage(recording, routing)
    if usage.rhythm == "steady" or not usage.found:
        return []
    uses = [use for use in usage.found if not (use.cut_start or use.cut_end)] or usage.found
    energies = np.array([use.watts.sum(dtype=float) for use in uses])
    typical = np.quantile(energies, 0.5, weights=energies, method="inverted_cdf")
    starts, traces = np.array([stretch.start for stretch in recording.stretches]), []
    for use in (use for use, energy in zip(uses, energies, strict=True) if energy >= SLIGHT * typical):
        stretch = recording.stretches[starts.searchsorted(use.start, "right") - 1]
        at, margin = use.start - stretch.start, 2 + use.length // 10
        traces.append(stretch.watts[max(at - margin, 0) : at + use.length + margin])
    return traces


def _openings(rows: Floats, comparison: Comparison) -> list[Floats]:
    steps = window_steps(comparison)
    return [row[np.isfinite(row).argmax() :][:steps] for row in rows]


def _traces(sides: list[list[Floats]], step: float, unit: str, if_none: str = "") -> Figure:
    figure, grid = new_figure(2, len(SHOWN), sharex="col", sharey=True)
    for axes, (side, colour), traces in zip(grid, COLOURS.items(), sides, strict=True):
        ranked = sorted(traces, key=np.nansum)
        axes[0].set_ylabel(f"{side} (W)", color=colour)
        for ax, share in zip(axes, SHOWN, strict=True):
            if ranked:
                watts = ranked[int(share * len(ranked))]
                times = np.arange(len(watts) + 1) * step
                ax.plot(times, np.append(watts, watts[-1]), color=colour, drawstyle="steps-post", lw=0.8)
            else:
                blank(ax, if_none)
    for ax in grid[-1]:
        ax.set_xlabel(unit)
    return figure


def _distributions(real: Tally, generated: Tally) -> Plot:
    comparison, minutes = real.comparison, real.comparison.period_s / 60
    figure, ((power, on, off, rhythm),) = new_figure(1, 4)
    above_w = comparison.on_above_w if comparison.ever_on else -1
    sides = zip(COLOURS.items(), (real, generated), (comparison.real, comparison.generated), strict=True)
    for (side, colour), tally, rows in sides:
        line = {"color": colour, "lw": 2.5 if tally is real else 1.2}  # So that neither hides the other.
        watts = _some_busy(rows, above_w)
        power.plot(*cumulative(watts[watts > above_w]), label=side, **line)
        on.plot(*cumulative(tally.on.lengths * minutes), **line)
        off.plot(*cumulative(tally.off.lengths * minutes), **line)
        if comparison.clock:
            rhythm.plot(np.arange(HOURS) + 0.5, tally.by_time(HOURS), marker=".", **line)
    add_legend(figure)
    power.set(
        title="Power while on" if comparison.ever_on else "Power", xlabel="W", ylabel="Share at or below"
    )
    for ax, title in ((on, "Length of on-runs"), (off, "Length of off-runs")):
        span = (minutes / 2, minutes * comparison.real.shape[1] * 2)
        ax.set(title=title, xlabel="Minutes", xlim=span, xscale="log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
        if not comparison.ever_on:
            blank(ax, "It never switches")
    rhythm.set(title="Daily rhythm: mean W", xlabel="Hour of day", xticks=HOUR_TICKS)
    rhythm.axhline(0, color="lightgrey", zorder=0)  # Keeps 0 W in view, so that a flat day looks flat.
    if not comparison.clock:
        blank(rhythm, "No clock")
    return finished("Distributions, and the daily rhythm", figure)


def _year(year: Year) -> Plot:
    known = bool(np.isfinite(year.temperature_c).any())
    figure, (axes,) = new_figure(1, 1 + known, width_ratios=[2.5, 1][: 1 + known])
    draw_year(axes[0], year.days, year.real, year.generated[0])
    axes[0].set_title("Mean power by day: the recording, and one generated for its dates")
    if known:
        for colour, daily_w in zip(COLOURS.values(), (year.real, year.generated[0]), strict=True):
            axes[1].scatter(year.temperature_c, daily_w, s=6, color=colour, alpha=0.6, linewidths=0)
        axes[1].set(
            title="Against the temperature", xlabel="Outdoors (\N{DEGREE SIGN}C)", ylim=axes[0].get_ylim()
        )
    add_legend(figure)
    return finished("The year", figure)


def _training(clustering: Clustering, training: dict[str, Any]) -> Plot:
    figure, ((scatter, silhouette, losses),) = new_figure(1, 3)
    some = np.random.default_rng(0).permutation(len(clustering.labels))[:MOST_SEGMENTS]
    features, labels = clustering.features[some], clustering.labels[some]
    colours = np.array([f"C{label % 10}" for label in labels])

    scatter.set(title="Real segments, by cluster", xlabel="First principal component", ylabel="Second")
    if len(features) > 1 and features.shape[1] > 1 and np.ptp(features, axis=0).any():
        scatter.scatter(*PCA(2, svd_solver="full").fit_transform(features).T, s=6, c=colours, linewidths=0)
    else:
        blank(scatter, "No two segments differ")

    silhouette.set(title="Silhouette", xlabel="Segments, by cluster", xticks=[])
    if 1 < len(np.unique(labels)) < len(labels):
        widths = silhouette_samples(features, labels)
        order = np.lexsort((-widths, labels))
        for colour in np.unique(colours):  # `stairs` is slow to find the limits of so many.
            own = np.append(np.where(colours == colour, widths, 0)[order], 0)
            silhouette.fill_between(np.arange(len(own)), own, step="post", color=colour, lw=0)
        silhouette.axhline(widths.mean(), color="black", linestyle="--")
        silhouette.set_title(f"Silhouette: mean {widths.mean():.2f}")
    else:
        blank(silhouette, "Too few clusters or segments")

    losses.set(title="Losses", xlabel="Epoch")
    for name, curve in training.get("losses", {}).items():
        losses.plot((np.arange(len(curve)) + 0.5) * training["epochs"] / len(curve), curve, label=name)
    if losses.lines:
        losses.legend()
    else:
        blank(losses, "Nothing was trained")
    count = len(np.unique(clustering.labels))
    return finished(f"The recipe's clusters in this data ({count}; colours repeat), and the training", figure)


def _some_busy(rows: Floats, above_w: float) -> Floats:
    return rows[busy_rows(rows, above_w, np.random.default_rng(0))]
