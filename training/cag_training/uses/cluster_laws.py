"""What a cluster knows besides its watts: its segments' edges, and how their levels go together."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.generators import Cluster
from cag_training.uses.clustering import Clustering
from cag_training.uses.laws import fit_smooth_law
from cag_training.uses.segmenting import CutUses
from cag_training.uses.witnesses import fewest_of, second_highest

FEWEST_SOFT = 0.12  # With fewer of its edges within a step, a meter catches the switching as it happens.


def with_edges(clusters: tuple[Cluster, ...], cut: CutUses, clustering: Clustering) -> tuple[Cluster, ...]:
    witnesses, fewest, described = cut.witnesses[cut.owners], fewest_of(cut.witnesses), []
    for number, cluster in enumerate(clusters):
        theirs = clustering.labels == number
        opening, closing = (_edge_law(shares, witnesses[theirs], fewest) for shares in cut.edges[theirs].T)
        described.append(replace(cluster, opening=opening, closing=closing))
    return tuple(described)


def _edge_law(shares: Floats, witnesses: Ints, fewest: int) -> Floats | None:
    seen = np.isfinite(shares)
    if len(np.unique(witnesses[seen])) < fewest or (shares[seen] < 1).mean() < FEWEST_SOFT:
        return None
    return fit_smooth_law(shares[seen], witnesses[seen]).round(3)


def peak_w(cut: CutUses) -> float:
    """The most watts that two witnesses reach."""
    peaks = np.maximum.reduceat(cut.segments.watts, cut.segments.starts)
    return round(second_highest(peaks, cut.witnesses[cut.owners]), 3)


def shared_level(cut: CutUses, clustering: Clustering, clusters: tuple[Cluster, ...]) -> float:
    """The chance of a shared draw that gives neighbouring segments' levels their correlation."""
    means, places = cut.segments.means(cut.segments.watts), np.full(len(cut.segments), np.nan)
    for number in (number for number, cluster in enumerate(clusters) if cluster.level_w is not None):
        theirs = clustering.labels == number
        places[theirs] = ((rankdata(means[theirs]) - 0.5) / theirs.sum() - 0.5) * 12**0.5
    use, places = cut.owners[np.isfinite(places)], places[np.isfinite(places)]
    together = use[1:] == use[:-1]
    correlation = (places[1:] * places[:-1])[together].sum() / (together.sum() + 5)
    return round(float(np.sqrt(np.clip(correlation, 0, 1))), 2)
