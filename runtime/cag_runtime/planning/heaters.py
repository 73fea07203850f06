"""Finding each make's heater, by laying out some uses of each of its programs."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints, firsts_of, padded, totals, unroll
from cag_runtime.homes.resizing import Heaters, number_parts
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.generators import Cluster
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Habit
from cag_runtime.planning.layout import Layout, typical_uses

USES = 32  # Of each program.
# The rating is the power below which a make draws this share of its energy. That is above the steps in which
# the heater is on for only a part of the time, and below an inrush.
RATING_QUANTILE = 0.8
LEAST_HEATING = 0.5  # Of the rating. A drum that spins draws less.


def find_heaters(
    makes: Sequence[Appliance], programs: Sequence[tuple[Program, ...]], layout: Layout
) -> Heaters:
    """`layout` is that of the `programs` of all the makes."""
    uses = typical_uses(tuple(program for own in programs for program in own), USES)
    laid = layout.lay(uses)
    make_of, number_of = unroll(np.array([len(own) for own in programs]))  # By program.
    program, cluster = uses.program[laid.use], layout.clusters[laid.state]
    make, steps = make_of[program], laid.lengths()

    by_make = [_levels_w(x.clusters).clip(0, x.top_w) for x in makes]
    ratings_w = np.array(
        [
            _rating_w(x.clusters, levels_w, cluster[make == number], steps[make == number])
            for number, (x, levels_w) in enumerate(zip(makes, by_make, strict=True))
        ]
    )
    top_w = padded([levels_w.max(axis=1) for levels_w in by_make], 0)
    heats = top_w >= LEAST_HEATING * ratings_w[:, None]

    heating, share_of_use = heats[make, cluster], steps / uses.length[laid.use]
    part = firsts_of(np.bincount(laid.use))[laid.use] + number_parts(heating, laid.turn)
    share_of_part = totals(part, share_of_use)[part]
    time_share, parts = np.ones((2, len(makes), number_of.max() + 1))
    time_share[make_of, number_of] = totals(program, steps * heating) / totals(program, steps)
    parts[make_of, number_of] = USES / totals(program, share_of_use * share_of_part)
    return Heaters(ratings_w, np.array(list(map(_edge_steps, makes))), heats, top_w, time_share, parts)


def _edge_steps(make: Appliance) -> float:
    lost = [x.weight * (2 - x.edges.rising.mean() - x.edges.closing.mean()) for x in make.clusters if x.edges]
    return float(sum(lost)) * isinstance(make.schedule, Habit)


def _levels_w(clusters: Sequence[Cluster]) -> Floats:
    """(clusters, levels): evenly spaced quantiles of each one's watts."""
    chances, levels_w = np.linspace(0, 1, USES), np.zeros((len(clusters), USES))
    for row, cluster in zip(levels_w, clusters, strict=True):
        for quantiles_w in (cluster.scaler_w, *([] if cluster.level_w is None else [cluster.level_w])):
            row += np.interp(chances, np.linspace(0, 1, len(quantiles_w)), quantiles_w)
    return levels_w


def _rating_w(clusters: Sequence[Cluster], levels_w: Floats, cluster: Ints, steps: Ints) -> float:
    """From the cluster and the length of some segments. The clusters' weights say how common each one is."""
    mean_steps = totals(cluster, steps, len(clusters)) / np.bincount(cluster, minlength=len(clusters)).clip(1)
    energies = levels_w * (mean_steps * [x.weight for x in clusters])[:, None]
    if not energies.any():
        return 0
    return float(np.quantile(levels_w, RATING_QUANTILE, weights=energies, method="inverted_cdf"))
