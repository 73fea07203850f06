"""The pass over all the homes of a population, which plans a job for each appliance."""

import logging
from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import require
from cag_runtime.model.homes import Away
from cag_runtime.names import match_name
from cag_training.diary import Diary
from cag_training.homes.climate import fit_climate
from cag_training.homes.survey import away_from_home
from cag_training.homes.traits import CROWD
from cag_training.homes.weights import balanced, home_weights, narrowed
from cag_training.populations.job import PopulationJob
from cag_training.populations.measuring import Owner, measure, weather_response
from cag_training.populations.sorting import sort_kinds, sort_makes
from cag_training.populations.variety import common_shares
from cag_training.recipes import Settings
from cag_training.recording import Dataset
from cag_training.uses.finding import find_usage

log = logging.getLogger(__name__)


def population_jobs(
    datasets: dict[str, Dataset], settings: Settings, device: str
) -> dict[str, PopulationJob]:
    require(settings.recipe == "default", "several homes are learned by the default recipe only")
    homes = list(datasets.values())
    names = list(dict.fromkeys(name for home in homes for name in home.appliances))
    for name in (*settings.continuous, *settings.intermittent):
        match_name(name, names)
    readings = (np.concatenate([x.watts for x in home.appliances.values()]) for home in homes)
    mean_w = np.array([sum(x.watts.mean(dtype=float) for x in home.appliances.values()) for home in homes])
    weights = balanced(home_weights(readings, settings.seed), mean_w + 1)
    owned, aways = zip(*(_survey(x, n, weights[n], settings) for n, x in enumerate(homes)), strict=True)
    owners = {name: [own[name] for own in owned if name in own] for name in names}
    makes = {name: sort_makes(_narrowed(theirs)) for name, theirs in owners.items() if theirs}
    require(makes, "no appliance is ever on in any of the homes")
    if idle := [name for name in names if name not in makes]:
        log.warning("Left out, as never on in any home: %s", ", ".join(idle))

    kinds, common = sort_kinds([*makes.values()], len(homes)), common_shares([*makes.values()], len(homes))
    weathers = [weather for home in homes if (weather := home.daily_weather)]
    climate = fit_climate(max(weathers, key=lambda x: len(x.means_c) - len(x.missing))) if weathers else None
    shared = kinds, weights, common, climate, _mean_away(aways, weights), device
    return {name: PopulationJob(theirs, settings.among([name]), *shared) for name, theirs in makes.items()}


def _survey(
    home: Dataset, number: int, weight: float, settings: Settings
) -> tuple[dict[str, Owner], Away | None]:
    """The appliances that were ever on in one home, and its spells away."""
    recordings, weather, usages, responses = home.appliances, home.daily_weather, {}, {}
    for name, recording in recordings.items():
        routing = settings.among([name]).route({name: recording})[name]
        usages[name], responses[name] = find_usage(recording, routing), weather_response(recording, weather)
        # Heating and cooling rest for hours in mild weather, as habits do. They are cycles in every home.
        if usages[name].by_hand and responses[name].follows:
            usages[name] = find_usage(recording, routing, "cycle")
    measures = {name: found for name, x in recordings.items() if (found := measure(x, usages[name]))}
    diaries = {name: Diary.of(recordings[name]) for name in measures if usages[name].clock}
    away_days, away = away_from_home(diaries, usages)
    return {
        name: Owner(number, weight, recordings[name], weather, away_days, own, responses[name])
        for name, own in measures.items()
    }, away


def _narrowed(owners: list[Owner]) -> list[Owner]:
    weights = narrowed(*np.array([(x.weight, x.recording.watts.mean()) for x in owners]).T)
    return [replace(owner, weight=weight) for owner, weight in zip(owners, weights, strict=True)]


def _mean_away(aways: tuple[Away | None, ...], weights: Floats) -> Away | None:
    shown = [away is not None for away in aways]
    if sum(shown) < CROWD:
        return None
    share = np.average([away.share if away else 0 for away in aways], weights=weights)
    days = np.average([away.days for away in aways if away], axis=0, weights=weights[shown])
    return Away(round(float(share), 3), days.round(1))
