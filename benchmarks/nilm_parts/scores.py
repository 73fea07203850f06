"""Scores, and their Markdown tables."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats
from nilm_parts.days import APPLIANCES, ON_ABOVE_W, Days
from pages import markdown

PEAK_STEPS = 30  # Peaks are of half-hour means, as the real meter clips.
EDGE_W = 300  # A change from one step to the next that counts as switching.
TOTAL_TARGETS = {"Mean": 0.05, "Standard deviation": 0.1, "Mean daily peak": 0.1}


class Scores(NamedTuple):
    """Each is (seeds, APPLIANCES)."""

    mae_w: Floats
    f1: Floats


def score(predicted: Floats, real: Days) -> Scores:
    """`predicted` is (seeds, days, APPLIANCES, steps) watts."""
    said, on = np.broadcast_arrays(predicted > ON_ABOVE_W, real.plugs > ON_ABOVE_W)
    f1 = 2 * (said & on).sum(axis=(1, 3)) / (said.sum(axis=(1, 3)) + on.sum(axis=(1, 3)))
    return Scores(np.abs(predicted - real.plugs).mean(axis=(1, 3)), f1)


def by_appliance(values: dict[str, Floats]) -> str:
    """A row per source: means over the seeds, and the range over the seeds of the last of those."""
    rows = []
    for source, each in values.items():
        means = each.mean(axis=1)
        cells = [f"{x:.2f}" for x in (*each.mean(axis=0), means.mean())]
        rows.append([source, *cells, f"{means.min():.2f} to {means.max():.2f}"])
    return markdown(["Trained on", *APPLIANCES, "Mean", "Its range"], rows)


def _verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def targets(scores: dict[str, Scores], wanted: list[tuple[str, str, float]]) -> str:
    """`wanted` holds a source, its baseline, and the most that the mean MAE may change between them."""
    rows = []
    for source, baseline, most in wanted:
        change = scores[source].mae_w.mean() / scores[baseline].mae_w.mean() - 1
        rows.append([source, baseline, f"{change:+.1%}", f"{most:+.0%} or less", _verdict(change <= most)])
    return markdown(["Trained on", "Against", "Mean MAE", "Target", "Met"], rows)


def wins(scores: dict[str, Scores], source: str, gains: dict[str, float]) -> str:
    """`source` is to have a higher F1 than each baseline, and a mean MAE lower by the share given for it."""
    rows, own = [], scores[source]
    for baseline, gain in gains.items():
        change = own.mae_w.mean() / scores[baseline].mae_w.mean() - 1
        f1_change = own.f1.mean() - scores[baseline].f1.mean()
        cells = [f"{change:+.1%}", f"{-gain:.0%} or less" if gain else "lower", _verdict(change < -gain)]
        rows.append([baseline, *cells, f"{f1_change:+.2f}", _verdict(f1_change > 0)])
    return markdown([f"{source}, against", "Mean MAE", "Target", "Met", "Mean F1", "Higher"], rows)


def _statistics(mains: Floats) -> tuple[float, float, float]:
    peaks = mains.reshape(len(mains), -1, PEAK_STEPS).mean(axis=2).max(axis=1)
    return mains.mean(), mains.std(), peaks.mean()


def totals(real: Days, made: Days) -> str:
    rows = []
    pairs = zip(TOTAL_TARGETS.items(), _statistics(real.mains), _statistics(made.mains), strict=True)
    for (name, most), real_w, made_w in pairs:
        change = made_w / real_w - 1
        cells = [f"{real_w:.0f}", f"{made_w:.0f}", f"{change:+.1%}", f"±{most:.0%}"]
        rows.append([name, *cells, _verdict(abs(change) <= most)])
    return markdown(["", "Training mains, W", "Generated total, W", "Difference", "Target", "Met"], rows)


def shared_edges(sources: dict[str, Days]) -> str:
    """Of each plug's edges: the share at which the rest of the mains has one too."""
    rows = []
    for source, days in sources.items():
        rest = np.abs(np.diff(days.rest)) > EDGE_W
        shares = [rest[np.abs(np.diff(plug)) > EDGE_W].mean() for plug in days.plugs.swapaxes(0, 1)]
        rows.append([source, *(f"{share:.0%}" for share in (*shares, rest.mean()))])
    return markdown(["", *APPLIANCES, "Any step"], rows)
