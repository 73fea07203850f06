"""The report's pictures. An appliance's name is in none of them: the page sets that as text."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cag_runtime.arrays import Floats, Ints
from cag_training.evaluation.activity import Activity, as_days, busy_days, day_runs
from cag_training.evaluation.tallies import peak_per_home
from cag_training.homes.effects import FEWEST_WEATHER_DAYS
from cag_training.measures import known_mean
from cag_training.twins import Comparison

COLOURS = {"Real": "#1f5fa8", "Generated": "#d9730d"}
STYLE = {"axes.spines.top": False, "axes.spines.right": False, "axes.formatter.useoffset": False}
SHOWN = ("Low energy", "Middling energy", "High energy")  # Each stands for an equal share of all the energy.

Pictures = dict[str, str]  # PNG files in base 64, by caption.


def draw(both: Comparison, activity: Activity | None) -> Pictures:
    """Many homes have no `activity`, and no day of any one is shown."""
    with style.context(["default", STYLE, {"date.converter": "concise"}]):
        figures = _one_home(both, activity) if activity else {"The homes together": _homes(both)}
        if both.dates is not None and len(both.dates) >= FEWEST_WEATHER_DAYS / 2:
            figures["The year: the data, and one twin of each home"] = _year(both, both.dates)
        pictures = {}
        for caption, figure in figures.items():
            figure.savefig(png := io.BytesIO(), format="png", metadata={"Software": None})
            pictures[caption] = base64.b64encode(png.getvalue()).decode()
        return pictures


def _one_home(both: Comparison, activity: Activity) -> dict[str, Figure]:
    rng, above_w = np.random.default_rng(0), activity.on_above_w if activity.starts else -1
    whole_days, uses, busy_w, on, off = [], [], [], [], []  # Each gets the real side, and then the generated.
    for days in (as_days(both.real), as_days(both.generated)):
        recorded = np.isfinite(days).sum(axis=1)
        whole_days.append([days[day] for day in np.flatnonzero(recorded >= np.median(recorded))])
        # With a margin, so that the edges show.
        uses.append(
            [days[day, max(start - 3, 0) : stop + 3] for day, start, stop in activity.episodes(days, rng)]
        )
        busy = days[busy_days(days, above_w, rng)]
        busy_w.append(_cumulative(busy[busy > above_w]))
        on.append(_cumulative(day_runs(days > activity.on_above_w)[1] * both.period_s / 60))
        off.append(_cumulative(day_runs(days <= activity.on_above_w)[1] * both.period_s / 60))
    figure, (axes,) = _figure(1, 4)
    _lines(axes[0], busy_w, title="Power while on", xlabel="W", ylabel="Share at or below")
    _lines(axes[1], on, title="Length of on-runs", xlabel="Minutes", log=bool(activity.starts))
    _lines(axes[2], off, title="Length of off-runs", xlabel="Minutes", log=bool(activity.starts))
    _mean_day(axes[3], both)
    return {
        "Whole days": _traces(whole_days, both.period_s / 3600, "Hours"),
        "Single uses": _traces(uses, both.period_s / 60, "Minutes"),
        "Distributions, and the mean day": figure,
    }


def _traces(sides: list[list[Floats]], step: float, unit: str) -> Figure:
    figure, grid = _figure(2, len(SHOWN), sharex="col", sharey=True)
    for axes, (side, colour), traces in zip(grid, COLOURS.items(), sides, strict=True):
        ranked = sorted(traces, key=np.nansum) or [np.zeros(1)]
        energies = np.cumsum([np.nansum(watts) for watts in ranked])
        for column, ax in enumerate(axes):
            watts = ranked[energies.searchsorted((column + 0.5) / len(SHOWN) * energies[-1])]
            times = np.arange(len(watts) + 1) * step
            ax.plot(times, np.append(watts, watts[-1]), color=colour, drawstyle="steps-post", lw=0.8)
            ax.set(xlabel=unit, ylabel=f"{side} (W)", title=SHOWN[column] if side == "Real" else "")
            ax.label_outer()
    return figure


def _homes(both: Comparison) -> Figure:
    figure, ((day, peaks, sizes),) = _figure(1, 3)
    _mean_day(day, both)
    sides, homes = (both.real[None], both.generated), np.arange(len(both.real))
    together = [size for size in (1, 2, 5, 10, 20, 50, 100, 200, 500) if size <= len(homes)]
    peaks_w = [pd.Series([peak_per_home(side, homes, size) for size in together], together) for side in sides]
    _lines(peaks, peaks_w, title="Peak per home (W)", xlabel="Homes together", log=True, ylim=(0, None))
    means_w = [_cumulative(known_mean(side, (2, 3)).ravel()) for side in sides]
    _lines(sizes, means_w, title="Share of homes at or below", xlabel="Mean power (W)")
    return figure


def _mean_day(ax: Axes, both: Comparison) -> None:
    hours = np.arange(both.real.shape[2]) * both.period_s // 3600 + 0.5
    days = [pd.Series(known_mean(as_days(x), 0)).groupby(hours).mean() for x in (both.real, both.generated)]
    _lines(ax, days, title="The mean day (W)", xlabel="Hour of day", xticks=range(0, 25, 6), ylim=(0, None))
    ax.set_visible(both.dates is not None)


def _year(both: Comparison, dates: Ints) -> Figure:
    has_weather = bool(np.isfinite(both.temperature_c).any())
    figure, (axes,) = _figure(1, 1 + has_weather, width_ratios=[2.5, 1][: 1 + has_weather], sharey=True)
    daily_w = [known_mean(side, (0, 2)) for side in (both.real, both.generated[0])]
    by_date = [pd.Series(watts, dates.astype("datetime64[D]")).asfreq("D") for watts in daily_w]
    _lines(axes[0], by_date, marker=".", title="Mean power by day", ylabel="W per home", ylim=(0, None))
    if has_weather:
        for colour, watts in zip(COLOURS.values(), daily_w, strict=True):
            axes[1].scatter(both.temperature_c, watts, s=6, color=colour, alpha=0.6, linewidths=0)
        axes[1].set(title="Against the temperature", xlabel="Outdoors (\N{DEGREE SIGN}C)")
    return figure


def _cumulative(values: Floats) -> "pd.Series[float]":
    shares = np.linspace(0, 1, 501 if len(values) else 0)
    return pd.Series(shares, np.sort(values)[(shares * (len(values) - 1)).astype(int)])


def _lines(
    ax: Axes, sides: "list[pd.Series[float]]", log: bool = False, marker: str = "", **labels: Any
) -> None:
    """The real line is the wider, so that neither hides the other."""
    for (side, colour), line, width in zip(COLOURS.items(), sides, (2, 1), strict=True):
        ax.plot(line, color=colour, label=side, lw=width, marker=marker, markersize=width)
    if log:
        ax.set_xscale("log", subs=[])
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(**labels)
    if not ax.figure.legends:
        ax.figure.legend(loc="outside upper center", ncols=2, frameon=False)


def _figure(rows: int, columns: int, **layout: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(13, 3.6), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **layout)
