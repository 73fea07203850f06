"""Choosing the homes to learn from, and toning down what would give one of them away."""

import logging
from dataclasses import replace

import numpy as np

from cag_runtime.clock import months_of, weekdays
from cag_runtime.errors import require
from cag_runtime.names import UNMETERED
from cag_training.homes.traits import CROWD
from cag_training.houses.days import LEAST_W, HomeDays, cut_days
from cag_training.reading.notes import counted, listed
from cag_training.recording import Dataset

log = logging.getLogger(__name__)

LEAST_HOUSES = 20
LEAST_DAYS = 14
HEADROOM = 1.6  # For its size, no home's mean at any step may be more than this times what a CROWD reaches.


def usable(home: HomeDays) -> bool:
    return len(home.days) >= LEAST_DAYS and home.daily_w.mean() >= 2 * LEAST_W


def note_unusable(names: list[str]) -> None:
    if names:
        reason = f"with fewer than {LEAST_DAYS} whole days, or next to no load"
        log.info("Left out %s %s: %s", counted(len(names), "home"), reason, listed(names))


def choose_homes(datasets: dict[str, Dataset], period_s: int) -> dict[str, HomeDays]:
    homes = {name: cut_days(dataset.appliances[UNMETERED], period_s) for name, dataset in datasets.items()}
    note_unusable([name for name, home in homes.items() if not usable(home)])
    chosen = {name: home for name, home in homes.items() if usable(home)}
    require(
        len(chosen) >= LEAST_HOUSES,
        f"a model of {counted(len(chosen), 'home')} could not hide any one of them; give "
        f"{LEAST_HOUSES} or more with {LEAST_DAYS} whole days each, or fit one home alone",
    )
    return chosen


def tone_down(homes: list[HomeDays]) -> list[HomeDays]:
    """Scale down what one or two homes alone do at some time of day, on some weekday or in some month.

    Random weights cannot hide that, since no other home adds anything there.
    """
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
            replace(home, watts=home.watts * factor[kind])
            for home, factor, kind in zip(homes, factors, kinds, strict=True)
        ]
    return homes
