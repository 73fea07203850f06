"""Sorting the owners of an appliance into makes, and homes into kinds."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.diary import HOURS
from cag_training.homes.traits import CROWD, LEAST_HOMES
from cag_training.populations.measuring import Measures, WeatherResponse

# Two appliances are of one make while their distance is below 1. Each of these alone makes it 1:
POWER_APART = 0.5  # The logarithm of the ratio of their powers, which pooling takes out anyway.
FILL_APART = 0.2  # Likewise for their fills,
LENGTH_APART = 0.4  # for the lengths of their uses, on top of the spread that those have within a home,
GAP_APART = 0.6  # and for the gaps of a cycle.
ROUTINE_APART = 0.5  # The share of a day's energy that they draw at different times.
OTHER_RHYTHM = 100.0
MOST_MAKES = 16
MOST_KINDS = 8
MOST_STRAYS = 0.2  # Up to this share of the owners, those like no others are kept out of every pool.
LEAST_SEASONS = 0.7  # Of the spread of temperatures that well recorded homes saw.
FARTHEST_SHIFT_H = 3  # Routines that lie further apart are different ones.


def distances(owners: list[Measures]) -> Floats:
    spread = np.array([x.length_sd for x in owners])
    logs = np.log([(x.power_w, x.fill, x.length, x.rate if x.rhythm == "cycle" else 1) for x in owners])
    power, fill, length, gap = (column[:, None] - column for column in logs.T)
    routines, rhythms = np.array([x.routine for x in owners]), np.array([x.rhythm for x in owners])
    parts = (
        power / POWER_APART,
        fill / FILL_APART,
        length / (LENGTH_APART + np.minimum.outer(spread, spread)),
        gap / GAP_APART,
        cdist(routines, routines, "cityblock") / 2 / ROUTINE_APART,
        (rhythms[:, None] != rhythms) * OTHER_RHYTHM,
    )
    return np.asarray(np.sqrt(sum(part**2 for part in parts)))


def sort_makes(owners: list[Measures], responses: list[WeatherResponse]) -> tuple[Ints, Bools]:
    """Each owner's make, and whether that is learned from it. The others add only their traits."""
    spread_c, follows = np.array([x.spread_c for x in responses]), np.array([x.follows for x in responses])
    # A heat pump that was recorded in summer alone looks like a small make of its own, and is none.
    partial = (spread_c < LEAST_SEASONS * np.quantile(spread_c, 0.75)) & (follows.mean() >= 0.5)
    apart, makes = distances(owners), np.zeros(len(owners), np.int64)
    makes[~partial] = _alike(apart[~partial][:, ~partial])
    pooled = ~partial & (np.bincount(makes[~partial])[makes] >= CROWD)
    if pooled.sum() >= (1 - MOST_STRAYS) * (~partial).sum():
        makes[pooled] = _halved(makes[pooled], apart[pooled][:, pooled])
    else:
        pooled = ~partial
    log_w = np.log([x.power_w for x in owners])  # Only its power is the same in every season.
    apart[partial] = np.abs(log_w[partial, None] - log_w) + OTHER_RHYTHM * ~follows
    makes[~pooled] = makes[pooled][apart[~pooled][:, pooled].argmin(axis=1)]
    return makes, pooled


def _alike(apart: Floats) -> Ints:
    """Each owner's make, from their distances."""
    if len(apart) == 1:
        return np.zeros(1, np.int64)
    tree = linkage(squareform(apart, checks=False), "average")
    height = max(1, tree[-MOST_MAKES, 2]) if len(tree) >= MOST_MAKES else 1
    return np.asarray(fcluster(tree, height, "distance") - 1)


def _halved(makes: Ints, apart: Floats) -> Ints:
    """Halve the largest makes while there is room. One make of many homes would mix their ways in one day."""
    makes = np.unique(makes, return_inverse=True)[1]
    whole: list[int] = []
    while makes.max() + 1 < MOST_MAKES:
        sizes = np.bincount(makes)
        sizes[whole] = 0
        if sizes.max() < 4 * LEAST_HOMES:
            break
        members = np.flatnonzero(makes == sizes.argmax())
        tree = linkage(squareform(apart[members][:, members], checks=False), "ward")
        moved = members[fcluster(tree, 2, "maxclust") == 2]
        if LEAST_HOMES <= len(moved) <= len(members) - LEAST_HOMES:
            makes[moved] = len(sizes)
        else:
            whole.append(int(sizes.argmax()))
    return makes


def sort_kinds(makes: Ints) -> Ints:
    """Each home's kind, from the (homes, appliances) makes that it owns, or -1.

    There are as many kinds as leave each a crowd. They keep together what real homes own together.
    """
    owned = np.hstack([column[:, None] == np.unique(column) for column in makes.T]).astype(float)
    tree = linkage(owned, "ward")
    tried = (fcluster(tree, count, "maxclust") - 1 for count in range(MOST_KINDS, 1, -1))
    return next((x for x in tried if np.bincount(x).min() >= CROWD), np.zeros(len(makes), np.int64))


def shifts_h(owners: list[Measures]) -> Floats:
    """How much later than the others each one's routine runs.

    Routines also differ in shape, which a shift would only blur. So it counts as far as it explains them.
    """
    lags = np.arange(-FARTHEST_SHIFT_H, FARTHEST_SHIFT_H + 0.1, 0.25)
    lags, hours = lags[np.abs(lags).argsort(kind="stable")], np.arange(HOURS)
    moved = np.array([np.interp(hours + lags[:, None], hours, x.routine, period=HOURS) for x in owners])
    best = np.zeros(len(owners), np.int64)
    for _ in range(2):  # The second time, against a mean that the first has sharpened.
        best = (moved @ moved[np.arange(len(owners)), best].mean(axis=0)).round(6).argmax(axis=1)
    before, after = moved[:, 0].var(axis=0).sum(), moved[np.arange(len(owners)), best].var(axis=0).sum()
    return np.asarray((lags[best] - lags[best].mean()) * max(1 - after / (before + 1e-12), 0))
