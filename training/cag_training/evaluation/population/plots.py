"""The report's pictures of a population."""

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes

from cag_runtime.arrays import Floats
from cag_training.evaluation.figures import (
    COLOURS,
    HOUR_TICKS,
    STYLE,
    Plot,
    add_legend,
    cumulative,
    draw_year,
    finished,
    new_figure,
)
from cag_training.evaluation.population.measures import Census, known_mean, peaks_per_home
from cag_training.homes.diary import HOURS

SHOWN_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500)
KWH_A_YEAR = 8.766  # Of one watt.


def draw_total(real: Census, twins: Census) -> list[Plot]:
    with style.context(["default", STYLE]):
        year, ((dates,),) = new_figure(1, 1)
        draw_year(dates, real.fleet.days, *(known_mean(x.daily_w, 0) for x in (real, twins)))
        dates.set_ylabel("W per home")
        add_legend(year)

        figure, ((day, peaks, sizes),) = new_figure(1, 3)
        for (side, colour), census in zip(COLOURS.items(), (real, twins), strict=True):
            mean_day = known_mean(census.fleet.watts, (0, 1))
            day.stairs(
                mean_day, np.linspace(0, HOURS, len(mean_day) + 1), baseline=None, color=colour, label=side
            )
            rounds = len(census.mean_w) // len(real.mean_w)
            peaks.plot(
                peaks_per_home(census.fleet, census.everyone, SHOWN_SIZES, rounds), color=colour, marker="."
            )
        day.set(
            title="The mean day", xlabel="Hour of day", ylabel="W per home", xticks=HOUR_TICKS, ylim=(0, None)
        )
        peaks.set(title="Peak per home (W)", xlabel="Homes together", xscale="log", ylim=(0, None))
        peaks.xaxis.set_major_formatter("{x:g}")
        peaks.minorticks_off()
        _draw_sizes(sizes, real.mean_w, twins.mean_w)
        add_legend(figure)
        return [finished("The year", year), finished("The mean day, the peaks, and the homes' sizes", figure)]


def draw_appliance(real_w: Floats, generated_w: Floats) -> list[Plot]:
    with style.context(["default", STYLE]):
        figure, ((sizes,),) = new_figure(1, 1)
        _draw_sizes(sizes, real_w, generated_w)
        add_legend(figure)
        return [finished("Its energy in each home. Those that lack it are at 0", figure)]


def _draw_sizes(ax: Axes, *sides: Floats) -> None:
    for (side, colour), means_w in zip(COLOURS.items(), sides, strict=True):
        ax.plot(*cumulative(means_w * KWH_A_YEAR), color=colour, label=side)
    ax.set(title="Share of homes at or below", xlabel="kWh a year, at the recorded rate")
