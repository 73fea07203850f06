"""A picture of the first profiles: each one's appliances, stacked to their total."""

import math
from dataclasses import replace
from typing import BinaryIO

import matplotlib
import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from cag_runtime.request import Request
from cag_runtime.times import DAY_S, format_duration, parse_zone
from cag_runtime.writers.names import escaped
from cag_runtime.writers.source import Source

MOST_PROFILES = 3
MOST_POINTS = 1440
LONGEST_S = 7 * DAY_S  # Past this, the means that would fit on a page hide every use.


def _shown(source: Source) -> Request:
    """The start of the request, at a period that gives about a point to a pixel."""
    request = source.request
    steps = min(request.steps, max(MOST_POINTS, int(LONGEST_S / request.period_s)))
    merged = math.ceil(steps / MOST_POINTS)
    return replace(
        request,
        n=request.n if request.sum else min(request.n, MOST_PROFILES),
        offset=request.offset // merged,
        steps=steps // merged,
        period_s=request.period_s * merged,
    )


def draw(source: Source) -> Figure:
    shown = _shown(source)
    profiles, zone = source.generate(shown), parse_zone(shown.tz)
    palette = matplotlib.colormaps["tab20"].colors  # type: ignore[attr-defined]
    by_energy = sorted(profiles, key=lambda name: -profiles[name].sum())
    # If there are more than colours, the smallest are drawn as one.
    kept = by_energy if len(by_energy) <= len(palette) else by_energy[: len(palette) - 1]
    # The steadiest lie at the bottom, where the spikes of others do not bend them.
    kept = sorted(kept, key=lambda name: profiles[name].max())
    layers = [(escaped(name), profiles[name]) for name in kept]
    if rest := by_energy[len(kept) :]:
        layers.append((f"{len(rest)} others", np.sum([profiles[name] for name in rest], axis=0)))
    labels, watts = zip(*layers, strict=True)
    edges = np.append(profiles.times, profiles.times[-1] + np.timedelta64(round(shown.period_s * 1000), "ms"))
    colours = (palette[::2] + palette[1::2])[: len(layers)][::-1]  # The strong ones go to the spikes on top.

    figure = Figure((12, max(1 + 2.2 * shown.rows, 1 + 0.22 * len(layers))), layout="constrained")
    panels = figure.subplots(shown.rows, sharex=True, sharey=True, squeeze=False)[:, 0]
    for row, panel in enumerate(panels):
        heights = [np.append(each[row], each[row, -1]) for each in watts]
        if source.sampler.mains.solar:
            panel.stairs(-profiles.solar[row], edges, fill=True, color="gold", label="solar")
            panel.stairs(
                profiles.net[row], edges, baseline=None, color="black", lw=0.7, zorder=3, label="net"
            )
        panel.stackplot(edges, heights, labels=labels, colors=colours, step="post", linewidth=0)
        whose = f"Sum of {shown.n:,} profiles" if shown.sum else f"Profile {shown.first + row}"
        panel.set(ylabel=f"{whose} (W)", xlim=(edges[0], edges[-1]))
        panel.spines[["top", "right"]].set_visible(False)
    ticks = AutoDateLocator(zone)
    panels[-1].xaxis.set(
        major_locator=ticks, major_formatter=ConciseDateFormatter(ticks, zone, show_offset=False)
    )
    legend = figure.legend(
        *panels[0].get_legend_handles_labels(), reverse=True, loc="outside right center", frameon=False
    )
    for label in legend.get_texts():
        label.set_parse_math(False)  # A name with dollar signs is still a name.
    panels[0].set_title(
        f"From {shown.start:%Y-%m-%d %H:%M} ({shown.tz}), in means over "
        f"{format_duration(shown.period_s)}, seed {shown.seed}"
    )
    return figure


def write(source: Source, file: BinaryIO) -> None:
    draw(source).savefig(file, format=source.ending.lstrip("."), dpi=150)
