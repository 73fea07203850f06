"""The report's pictures. An appliance's name is in none of them: the page sets that as text."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

from cag_runtime.arrays import Floats, Ints
from cag_training.evaluation.activity import MOST_EXAMPLES, Activity, as_days, busy_days, day_runs
from cag_training.evaluation.history import History
from cag_training.evaluation.tallies import FEWEST_PAIRS, known_mean, peak_per_home
from cag_training.recording import Recording
from cag_training.twins import Comparison
from cag_training.uses.routing import Routing

COLOURS = {"Real": "#1f5fa8", "Generated": "#d9730d"}
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "legend.frameon": False,
    "lines.linewidth": 1,
    "text.parse_math": False,
}
SHOWN = (0.2, 0.5, 0.9)  # The days and uses shown are those up to which these shares of the energy are drawn.
PICKED = "of low, middling and high energy"


class Plot(NamedTuple):
    caption: str
    png: str  # In base 64.


def draw(
    both: Comparison, recording: Recording, activity: Activity | None, history: History | None
) -> list[Plot]:
    """Many homes have no `activity`, and none of their single days is shown. A total has no `history`."""
    with style.context(["default", STYLE]):
        plots = [_days(both)] if activity else []
        plots += [_uses(both, activity)] if activity and history else []
        plots.append(_steps(both, activity) if activity else _homes(both))
        plots += (
            [_year(both, both.dates)] if both.dates is not None and len(both.dates) >= FEWEST_PAIRS else []
        )
        return plots + ([_training(recording, history)] if activity and history else [])


def _days(both: Comparison) -> Plot:
    sides = []
    for days in (as_days(both.real), as_days(both.generated)):
        recorded = np.isfinite(days).sum(axis=1)
        sides.append([days[day] for day in np.flatnonzero(recorded >= np.median(recorded))])
    what, unit = ("Stretches", "Hours") if both.dates is None else ("Days", "Hour of day")
    return _finished(f"{what} {PICKED}", _traces(sides, both.period_s / 3600, unit))


def _uses(both: Comparison, activity: Activity) -> Plot:
    sides = []
    for days in (as_days(both.real), as_days(both.generated)):
        day, start, stop = activity.episodes(days, np.random.default_rng(0)).T
        margin = 2 + (stop - start) // 10
        sides.append(
            [days[x, y:z] for x, y, z in zip(day, (start - margin).clip(0), stop + margin, strict=True)]
        )
    what = "Single uses" if activity.starts else "Close views"
    return _finished(f"{what} {PICKED}", _traces(sides, both.period_s / 60, "Minutes"))


def _traces(sides: list[list[Floats]], step: float, unit: str) -> Figure:
    figure, grid = _figure(2, len(SHOWN), sharex="col", sharey=True)
    for axes, (side, colour), traces in zip(grid, COLOURS.items(), sides, strict=True):
        ranked = sorted(traces, key=np.nansum)
        energies = np.cumsum([np.nansum(watts) for watts in ranked])
        axes[0].set_ylabel(f"{side} (W)", color=colour)
        for ax, share in zip(axes, SHOWN, strict=True):
            if ranked:
                watts = ranked[energies.searchsorted(share * energies[-1])]
                times = np.arange(len(watts) + 1) * step
                ax.plot(times, np.append(watts, watts[-1]), color=colour, drawstyle="steps-post", lw=0.8)
            else:
                _blank(ax, "No use was found")
            ax.set_xlabel(unit)
            ax.label_outer()
    return figure


def _steps(both: Comparison, activity: Activity) -> Plot:
    figure, ((power, on, off, day),) = _figure(1, 4)
    sides, above_w = (
        [as_days(both.real), as_days(both.generated)],
        activity.on_above_w if activity.starts else -1,
    )
    busy = [days[busy_days(days, above_w, np.random.default_rng(0))] for days in sides]
    _lines(power, [_cumulative(x[x > above_w]) for x in busy], xlabel="W", ylabel="Share at or below")
    power.set_title("Power while on" if activity.starts else "Power")
    for ax, state, holds in ((on, "on", np.greater), (off, "off", np.less_equal)):
        if activity.starts:
            minutes = [_cumulative(day_runs(holds(days, above_w))[1] * both.period_s / 60) for days in sides]
            _lines(ax, minutes, title=f"Length of {state}-runs", xlabel="Minutes", log=True)
        else:
            _blank(ax, "It never switches")
    _mean_day(day, both)
    return _finished("Distributions, and the mean day", figure)


def _homes(both: Comparison) -> Plot:
    figure, ((day, peaks, sizes),) = _figure(1, 3)
    _mean_day(day, both)
    sides, homes = (both.real[None], both.generated), np.arange(len(both.real))
    together = [size for size in (1, 2, 5, 10, 20, 50, 100, 200, 500) if size <= len(homes)]
    peaks_w = [pd.Series([peak_per_home(side, homes, size) for size in together], together) for side in sides]
    _lines(peaks, peaks_w, title="Peak per home (W)", xlabel="Homes together", log=True, ylim=(0, None))
    means_w = [_cumulative(known_mean(side, (2, 3)).ravel()) for side in sides]
    _lines(sizes, means_w, title="Share of homes at or below", xlabel="Mean power (W)")
    return _finished("The mean day, the peaks, and the homes' sizes", figure)


def _mean_day(ax: Axes, both: Comparison) -> None:
    if both.dates is None:
        return _blank(ax, "No clock")
    hours = np.arange(both.real.shape[2]) * both.period_s // 3600 + 0.5
    days = [pd.Series(known_mean(as_days(x), 0)).groupby(hours).mean() for x in (both.real, both.generated)]
    return _lines(
        ax, days, title="The mean day (W)", xlabel="Hour of day", xticks=range(0, 25, 6), ylim=(0, None)
    )


def _year(both: Comparison, dates: Ints) -> Plot:
    has_weather = bool(np.isfinite(both.temperature_c).any())
    figure, (axes,) = _figure(1, 1 + has_weather, width_ratios=[2.5, 1][: 1 + has_weather], sharey=True)
    daily_w = [known_mean(side, (0, 2)) for side in (both.real, both.generated[0])]
    by_date = [pd.Series(watts, dates.astype("datetime64[D]")).asfreq("D") for watts in daily_w]
    title = "Mean power by day: the data, and one twin of each home"
    _lines(axes[0], by_date, marker=".", title=title, ylabel="W per home", ylim=(0, None))
    if has_weather:
        for colour, watts in zip(COLOURS.values(), daily_w, strict=True):
            axes[1].scatter(both.temperature_c, watts, s=6, color=colour, alpha=0.6, linewidths=0)
        axes[1].set(title="Against the temperature", xlabel="Outdoors (\N{DEGREE SIGN}C)")
    return _finished("The year", figure)


def _training(recording: Recording, history: History) -> Plot:
    appliance, settings = history.appliance, history.settings
    clustering = settings.method.cluster(
        recording, Routing(appliance.route, appliance.routing), settings.seed
    )
    figure, ((scatter, silhouette, losses),) = _figure(1, 3)
    some = np.random.default_rng(0).permutation(len(clustering.labels))[:MOST_EXAMPLES]
    features, labels = clustering.features[some], clustering.labels[some]
    colours = np.array([f"C{label % 10}" for label in labels])

    if len(features) > 1 and features.shape[1] > 1 and np.ptp(features, axis=0).any():
        scatter.scatter(*PCA(2, svd_solver="full").fit_transform(features).T, s=6, c=colours, linewidths=0)
        scatter.set(title="Real segments, by cluster", xlabel="First principal component", ylabel="Second")
    else:
        _blank(scatter, "No two segments differ")

    if 1 < len(np.unique(labels)) < len(labels):
        widths = silhouette_samples(features, labels)
        order = np.lexsort((-widths, labels))
        silhouette.vlines(
            np.arange(len(order)), 0, widths[order], colours[order], lw=max(1, 220 / len(order))
        )
        silhouette.set(
            title=f"Silhouette: mean {widths.mean():.2f}", xlabel="Segments, by cluster", xticks=[]
        )
    else:
        _blank(silhouette, "Too few clusters or segments")

    for name, curve in appliance.training.get("losses", {}).items():
        losses.plot(
            (np.arange(len(curve)) + 0.5) * appliance.training["epochs"] / len(curve), curve, label=name
        )
        losses.set(title="Losses", xlabel="Epoch")
        losses.legend()
    if not losses.lines:
        _blank(losses, "No losses are stored")
    count = len(np.unique(clustering.labels))
    return _finished(
        f"The recipe's clusters in this data ({count}; colours repeat), and the training", figure
    )


def _cumulative(values: Floats) -> "pd.Series[float]":
    shares = np.linspace(0, 1, 501 if len(values) else 0)
    return pd.Series(shares, np.sort(values)[(shares * (len(values) - 1)).astype(int)])


def _lines(
    ax: Axes, sides: "list[pd.Series[float]]", log: bool = False, marker: str = "", **labels: Any
) -> None:
    """The real line is the wider, so that neither hides the other."""
    for (side, colour), line, width in zip(COLOURS.items(), sides, (2, 1), strict=True):
        ax.plot(
            line.index, line.to_numpy(), color=colour, label=side, lw=width, marker=marker, markersize=width
        )
    if log:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    ax.set(**labels)
    if not ax.figure.legends:
        ax.figure.legend(loc="upper center", ncols=2, borderaxespad=0)


def _blank(ax: Axes, reason: str) -> None:
    ax.set_axis_off()
    ax.text(0.5, 0.5, reason, ha="center", color="dimgrey", transform=ax.transAxes)


def _figure(rows: int, columns: int, **layout: Any) -> tuple[Figure, Any]:
    # Fixed margins, since fitting them to the labels doubles the time that a picture takes.
    figure = Figure(figsize=(11, 2.2 + 0.6 * rows), dpi=120)
    top = 0.84 if rows == 1 else 0.97
    figure.subplots_adjust(left=0.065, right=0.99, bottom=0.16, top=top, wspace=0.22 if rows == 1 else 0.06)
    return figure, figure.subplots(rows, columns, squeeze=False, **layout)


def _finished(caption: str, figure: Figure) -> Plot:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return Plot(caption, base64.b64encode(png.getvalue()).decode())
