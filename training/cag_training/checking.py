"""The check of a fit: its model is sampled as a user would, and compared with the whole recording."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.errors import require
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.sampler import Sampler
from cag_training.diary import covers_a_year
from cag_training.fitted import Fitted
from cag_training.graphs import as_model
from cag_training.measures import MAIN_MEASURES, main_scores, scatter_of_homes
from cag_training.recording import Recording
from cag_training.twins import Pairing

WAY_OUT = "Try --continuous or --intermittent for it, or leave it out with --column NAME=ignore"


class Miss(NamedTuple):
    severity: float  # Its error, less twice what chance typically does, over the tolerance.
    problem: str

    def require_right(self) -> None:
        require(self.severity <= 1, f"its model is wrong. {self.problem} {WAY_OUT}")


def worst_miss(
    fits: dict[str, Fitted],
    homes: Sequence[Recording],
    weathers: Sequence[DailyWeather | None],
    away_days: Ints | None = None,
) -> Miss:
    """Of the first of `fits`, against its recordings in these homes. A follower's parent comes after it."""
    loads = Sampler.of(as_model(fits, homes[0].period_s, homes[0].tz)).loads
    owned_by_all = Sampler({name: replace(load, share=1.0) for name, load in loads.items()})
    both = Pairing(owned_by_all, list(fits)[:1], homes, weathers).compare()
    scores = main_scores(both)
    if both.dates is not None and away_days is not None and len(away_days):
        # A model goes away as often as its home did, but not on the same dates.
        scores = main_scores(both.on(~np.isin(both.dates, away_days))) | {"energy": scores["energy"]}
    chance = {name: score.typical or 0 for name, score in scores.items()}

    if len(homes) > 1:  # A fit gives homes random weights, with a standard deviation of up to a half.
        chance = {name: np.hypot(x, scatter_of_homes(both) / 2) for name, x in chance.items()}
    else:  # It was fitted to these very days. Only its twins are chance, and what it leaves out of one day.
        days = np.nansum(both.real[0], axis=1, dtype=float)
        one_off = (days.max() - days.mean()) / max(days.sum(), 1e-9)
        chance["energy"] = chance["energy"] / np.sqrt(len(both.generated)) + one_off / 2
        chance["clock"] = max(chance.get("clock", 0), 1 / len(days) / 2)  # A day or two show no scatter.

    for extreme in ("cold", "hot"):  # Only where the weather adds load. A quiet spell can fall on any days.
        if extreme in scores and (scores[extreme].real or 0) <= (scores["energy"].real or 0):
            del scores[extreme]
    if both.dates is None or not covers_a_year(both.dates):  # No season is learned from less.
        scores.pop("months", None)
    if len(set(homes[0].homes)) > 1:  # A pool leaves out the watts that only one of its homes reached.
        del scores["peak"]
    misses = []
    for name, score in scores.items():
        measure, beyond_chance = MAIN_MEASURES[name], max(abs(score.value) - 2 * chance[name], 0)
        misses.append(Miss(beyond_chance / measure.tolerance, measure.problem_with(score)))
    return max(misses)
