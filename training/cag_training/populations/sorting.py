"""Sorting the owners of an appliance into makes, and homes into kinds."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.appliances import LARGEST_SHIFT_H
from cag_training.diary import HOURS
from cag_training.homes.traits import CROWD, LEAST_HOMES
from cag_training.populations.measuring import Measures, Owner

# Two appliances are of one make while their distance is below 1. Each of these alone makes it 1:
SIZE_APART = 0.5  # The logarithm of the ratio of their powers, of their uses' lengths, or of a cycle's gaps.
FILL_APART = 0.2  # Likewise for their fills.
ROUTINE_APART = 0.5  # The share of a day's energy that they draw at different times.
OTHER_RHYTHM = 100.0
MOST_MAKES = 16
MOST_KINDS = 8
MOST_STRAYS = 0.2  # Up to this share of the owners, those like no others are kept out of every pool.
LEAST_SEASONS = 0.7  # Of the spread of temperatures that well recorded homes saw.


def distances(owners: list[Measures]) -> Floats:
    spread = np.array([x.length_sd for x in owners])
    logs = np.log([(x.power_w, x.fill, x.length, x.rate if x.rhythm == "cycle" else 1) for x in owners])
    power, fill, length, gap = (column[:, None] - column for column in logs.T)
    routines, rhythms = np.array([x.routine for x in owners]), np.array([x.rhythm for x in owners])
    parts = (
        power / SIZE_APART,
        fill / FILL_APART,
        length / (SIZE_APART + np.minimum.outer(spread, spread)),  # Lengths also spread within a home.
        gap / SIZE_APART,
        cdist(routines, routines, "cityblock") / 2 / ROUTINE_APART,
        (rhythms[:, None] != rhythms) * OTHER_RHYTHM,
    )
    return np.asarray(np.sqrt(sum(part**2 for part in parts)))


def sort_makes(owners: list[Owner]) -> list[list[Owner]]:
    """The owners of each make, with the pooled ones first."""
    spread_c, follows = map(np.array, zip(*(owner.response for owner in owners), strict=True))
    # A heat pump that was recorded in summer alone looks like a small make of its own, and is none.
    partial = (spread_c < LEAST_SEASONS * np.quantile(spread_c, 0.75)) & (follows.mean() >= 0.5)
    apart, makes = distances([owner.measures for owner in owners]), np.zeros(len(owners), np.int64)
    makes[~partial] = _alike(apart[~partial][:, ~partial])
    pooled = ~partial & (np.bincount(makes[~partial])[makes] >= CROWD)
    if pooled.sum() < (1 - MOST_STRAYS) * (~partial).sum():
        pooled = ~partial
    log_w = np.log([x.measures.power_w for x in owners])  # Only its power is the same in every season.
    apart[partial] = np.abs(log_w[partial, None] - log_w) + OTHER_RHYTHM * ~follows
    makes[~pooled] = makes[pooled][apart[~pooled][:, pooled].argmin(axis=1)]
    members = (sorted(np.flatnonzero(makes == x), key=lambda at: not pooled[at]) for x in np.unique(makes))
    return [_with_shifts([replace(owners[at], pooled=bool(pooled[at])) for at in own]) for own in members]


def _alike(apart: Floats) -> Ints:
    """Each owner's make, from their distances."""
    if len(apart) == 1:
        return np.zeros(1, np.int64)
    tree = linkage(squareform(apart, checks=False), "average")
    height = max(1, tree[-MOST_MAKES, 2]) if len(tree) >= MOST_MAKES else 1
    makes: Ints = fcluster(tree, height, "distance") - 1
    # One make of many homes would mix their ways in one day. So large ones share the room that is left.
    sizes = np.bincount(makes)
    strays_join = sizes[sizes < CROWD].sum() <= MOST_STRAYS * len(makes)
    room = MOST_MAKES - np.count_nonzero(sizes >= (CROWD if strays_join else 1))
    parts = np.minimum(sizes // (2 * LEAST_HOMES), 1 + room * sizes // len(makes))
    for make in np.flatnonzero(parts > 1):
        members = makes == make
        tree = linkage(squareform(apart[members][:, members], checks=False), "ward")
        makes[members] = makes.max() + fcluster(tree, parts[make], "maxclust")
    return makes


def sort_kinds(appliances: list[list[list[Owner]]], homes: int) -> Ints:
    """Each home's kind, from the owners of each make of each appliance.

    There are as many kinds as leave each a crowd. They keep together what real homes own together.
    """
    owned = []
    for makes in appliances:
        columns = [np.bincount([x.home for x in owners], minlength=homes) for owners in makes]
        owned += [*columns, 1 - sum(columns)]
    tree = linkage(np.column_stack(owned), "ward")
    tried = (fcluster(tree, count, "maxclust") - 1 for count in range(MOST_KINDS, 1, -1))
    return next((x for x in tried if np.bincount(x).min() >= CROWD), np.zeros(homes, np.int64))


def _with_shifts(owners: list[Owner]) -> list[Owner]:
    """With how much later than the others each one's routine runs.

    Routines also differ in shape, which a shift would only blur. So it counts as far as it explains them.
    """
    lags = np.arange(-LARGEST_SHIFT_H, LARGEST_SHIFT_H + 0.1, 0.5) / 2  # So that no two lie further apart.
    lags, hours = lags[np.abs(lags).argsort(kind="stable")], np.arange(HOURS)
    moved = np.array(
        [np.interp(hours + lags[:, None], hours, x.measures.routine, period=HOURS) for x in owners]
    )
    best = np.zeros(len(owners), np.int64)
    for _ in range(2):  # The second time, against a mean that the first has sharpened.
        best = (moved @ moved[np.arange(len(owners)), best].mean(axis=0)).round(6).argmax(axis=1)
    before, after = moved[:, 0].var(axis=0).sum(), moved[np.arange(len(owners)), best].var(axis=0).sum()
    shifts_h = (lags[best] - lags[best].mean()) * max(1 - after / (before + 1e-12), 0)
    return [replace(owner, shift_h=shift_h) for owner, shift_h in zip(owners, shifts_h.tolist(), strict=True)]
