"""How an appliance goes from one level to the next: its edges, its peak, and how long it keeps a level."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.model.generators import Cluster, Edges
from cag_training.uses.grouping import group_means
from cag_training.uses.occasions import fewest_of, second_highest
from cag_training.uses.segmenting import CutUses

FEWEST_SOFT = 0.12  # With fewer of its edges within a step, a meter catches the switching as it happens.
LARGE_JUMP = 0.4  # Of a typical one. Smaller jumps hardly show their edges.
# Switching is as likely at one moment of a step as at another. These shares join the appliance's, and as
# many of those join each cluster's own, so that a few recorded edges do not fix either.
EVEN_SHARES = (np.arange(6) + 0.5) / 6
KNOTS = np.linspace(0, 1, 9)


def with_edges(
    clusters: tuple[Cluster, ...], cut: CutUses, labels: Ints, standby_w: float
) -> tuple[Cluster, ...]:
    """The clusters of the uses get edges, unless the meter catches the switching."""
    segments = cut.segments
    firsts, lasts = (segments.watts[segments.starts + x] for x in (0, segments.lengths - 1))
    opens = (np.diff(cut.owners, prepend=-1) > 0) & ~np.roll(cut.running_on, 1)[cut.owners]
    jumps = firsts - np.where(opens, standby_w, np.roll(lasts, 1))
    opening, closing = cut.edges.T
    kinds = (opening, jumps), (opening, -jumps), (closing, lasts - standby_w)
    rows = zip(*(_edge_quantiles(shares, sizes, labels, cut) for shares, sizes in kinds), strict=True)
    edges = {k: Edges(*row) for k, row in enumerate(rows) if any(len(knots) > 1 for knots in row)}
    return tuple(replace(cluster, edges=edges.get(k)) for k, cluster in enumerate(clusters))


def _edge_quantiles(shares: Floats, jumps_w: Floats, labels: Ints, cut: CutUses) -> list[Floats]:
    """Per cluster, for one kind of edge. Where a segment has no such edge, its share is NaN."""
    sizes = np.where(np.isfinite(shares), jumps_w.clip(0), 0)

    def of_large_jumps(sizes: Floats) -> Ints:
        return np.flatnonzero(sizes > LARGE_JUMP * (sizes**2).sum() / (sizes.sum() + 1e-9))

    seen, clusters = of_large_jumps(sizes), range(labels.max() + 1)
    known = len(np.unique(cut.occasions[cut.owners[seen]])) >= fewest_of(cut.occasions)
    if not known or (shares[seen] < 1).mean() < FEWEST_SOFT:
        return [np.ones(1) for _ in clusters]
    usual = np.quantile(np.r_[shares[seen], EVEN_SHARES], EVEN_SHARES)
    own = (shares[of_large_jumps(sizes * (labels == k))] for k in clusters)
    return [np.quantile(np.r_[x, usual], KNOTS).round(2) for x in own]


def peak_w(cut: CutUses) -> float:
    """The most watts that two occasions reach."""
    peaks = np.maximum.reduceat(cut.segments.watts, cut.segments.starts)
    return round(second_highest(peaks, cut.occasions[cut.owners]), 3)


def keeps_its_level(cut: CutUses, labels: Ints) -> bool:
    """Whether a use that is high within its clusters is mostly followed by another, as a server's are."""
    levels = np.log1p(cut.segments.means(cut.segments.watts))
    above = levels - group_means(levels[:, None], labels)[labels, 0]
    of_uses = totals(cut.owners, above * cut.segments.lengths) / cut.lengths
    # A correlation above a half.
    return bool(np.mean(np.diff(of_uses) ** 2) < of_uses.var())
