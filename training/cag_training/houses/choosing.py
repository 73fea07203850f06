"""Choosing the homes to learn from: enough of them, each with enough days, and none that stands alone."""

import logging

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cag_runtime.model.schema import require
from cag_runtime.planning.calendar import months_of, weekdays
from cag_training.homes.traits import CROWD
from cag_training.houses.days import LEAST_W, HomeDays
from cag_training.houses.measuring import find_away, mean_days
from cag_training.reading.notes import counted, listed

log = logging.getLogger(__name__)

LEAST_HOMES = 20
LEAST_DAYS = 14
# A home stands alone if no CROWD of homes, itself among them, has mean days that are so near at every step:
# within this difference of logarithms, or within this many times what is usual among these homes.
NEAR_LOG = 1.2
NEAR_USUAL = 2
HEADROOM = 1.6  # For its size, no home's mean at any step may be more than this times what a CROWD reaches.


def choose_homes(homes: dict[str, HomeDays], steps: int) -> list[HomeDays]:
    """Logs the homes that it leaves out."""
    short = [name for name, home in homes.items() if len(home.days) < LEAST_DAYS]
    homes = _without(homes, short, f"with fewer than {LEAST_DAYS} whole days")
    dead = [name for name, home in homes.items() if home.daily_w.mean() < 2 * LEAST_W]
    homes = _without(homes, dead, "with next to no load")
    require(
        len(homes) >= LEAST_HOMES,
        f"a model of {counted(len(homes), 'home')} could not hide any one of them; give "
        f"{LEAST_HOMES} or more with {LEAST_DAYS} whole days each, or fit one home alone",
    )
    shapes = np.array([mean_days(home, find_away(home), steps) for home in homes.values()])
    shapes = np.average(shapes.reshape(len(homes), 2, steps), axis=1, weights=[5, 2])
    distances = (
        NearestNeighbors(n_neighbors=CROWD, metric="chebyshev").fit(shapes).kneighbors(shapes)[0][:, -1]
    )
    near = max(NEAR_LOG, NEAR_USUAL * float(np.median(distances)))
    alone = [name for name, distance in zip(homes, distances, strict=True) if distance > near]
    return list(
        _without(homes, alone, "with a routine like no other's, which a model would give away").values()
    )


def tone_down(homes: list[HomeDays], steps: int) -> list[HomeDays]:
    """Scale down what one or two homes alone do at some time of day, on some weekday or in some month."""
    for kind_of in (weekdays, months_of):
        kinds = [kind_of(home.days) for home in homes]
        shapes = np.zeros((len(homes), 13, homes[0].watts.shape[1]))  # 0 where a home has no such day.
        for shape, home, kind in zip(shapes, homes, kinds, strict=True):
            for each in np.unique(kind):
                shape[each] = home.watts[kind == each].mean(axis=0) / home.daily_w.mean()
        most = HEADROOM * np.sort(shapes, axis=0)[-CROWD]
        most[shapes.any(axis=2).sum(axis=0) < CROWD] = np.inf  # Too few to compare.
        factors = np.minimum((most + 1e-6) / (shapes + 1e-6), 1).astype(np.float32)
        homes = [
            HomeDays.of(home.days, home.watts * factor[kind], steps)
            for home, factor, kind in zip(homes, factors, kinds, strict=True)
        ]
    return homes


def _without(homes: dict[str, HomeDays], names: list[str], reason: str) -> dict[str, HomeDays]:
    if names:
        log.info("Left out %s %s: %s", counted(len(names), "home"), reason, listed(names))
    return {name: home for name, home in homes.items() if name not in names}
