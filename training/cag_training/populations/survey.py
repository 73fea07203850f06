"""The pass over all the homes of a population, which plans a job for each appliance."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.clock import months_of
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.homes import Away, Climate
from cag_runtime.model.schema import require
from cag_runtime.names import find_name, match_name
from cag_training.diary import Diary
from cag_training.homes.climate import fit_climate
from cag_training.homes.setting import Setting
from cag_training.homes.survey import Role, away_from_home
from cag_training.homes.traits import CROWD
from cag_training.homes.weights import home_weights
from cag_training.job import Job
from cag_training.populations.job import MakeJob, Owner, PopulationJob
from cag_training.populations.measuring import Measures, measure, weather_response
from cag_training.populations.pooling import Member, pool
from cag_training.populations.sorting import shifts_h, sort_kinds, sort_makes
from cag_training.populations.variety import common_share
from cag_training.recipes import Settings
from cag_training.recording import Dataset, Recording
from cag_training.uses.finding import Usage, find_usage
from cag_training.uses.routing import Routing

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Surveyed:
    """One home, with the appliances that were ever on in it."""

    recordings: dict[str, Recording]
    measures: dict[str, Measures]
    away_days: Ints
    away: Away | None
    weather: DailyWeather | None
    months: set[int]


@dataclass(frozen=True, eq=False)
class Group:
    """The homes that own one make, by their numbers."""

    homes: Ints
    pooled: Ints  # Those of them that it is learned from. The others add only their traits.
    shifts_h: Floats


def population_jobs(
    datasets: dict[str, Dataset], settings: Settings, device: str
) -> dict[str, PopulationJob]:
    require(settings.recipe == "default", "several homes are learned by the default recipe only")
    names = list(dict.fromkeys(name for dataset in datasets.values() for name in dataset.appliances))
    for name in (*settings.continuous, *settings.intermittent):
        match_name(name, names)
    homes = [_survey(dataset, settings) for dataset in datasets.values()]
    groups = {name: found for name in names if (found := _groups(homes, name))}
    require(groups, "no appliance is ever on in any of the homes")
    if idle := [name for name in names if name not in groups]:
        log.warning("Left out, as never on in any home: %s", ", ".join(idle))

    makes, rates, shifts = np.full((3, len(homes), len(groups)), np.nan)
    for column, (name, theirs) in enumerate(groups.items()):
        for number, group in enumerate(theirs):
            makes[group.homes, column] = number
            if homes[group.pooled[0]].measures[name].rhythm != "cycle":  # People have little say in those.
                logs = np.log([homes[home].measures[name].rate for home in group.homes])
                rates[group.homes, column], shifts[group.homes, column] = logs - logs.mean(), group.shifts_h
    kinds = sort_kinds(np.nan_to_num(makes, nan=-1).astype(np.int64))
    weathers = [home.weather for home in homes if home.weather]
    climate = fit_climate(max(weathers, key=lambda x: len(x.means_c) - len(x.missing))) if weathers else None
    readings = (np.concatenate([x.watts for x in home.recordings.values()]) for home in homes)
    weights = home_weights(readings, settings.seed)
    plan = _Plan(homes, weights, kinds, common_share(rates), common_share(shifts), climate, settings, device)
    return {name: plan.job(name, theirs) for name, theirs in groups.items()}


def _survey(dataset: Dataset, settings: Settings) -> Surveyed:
    recordings = dataset.appliances
    usages = {name: _usage(x, _routed(settings, x), dataset.daily_weather) for name, x in recordings.items()}
    measures = {name: found for name, x in recordings.items() if (found := measure(x, usages[name]))}
    diaries = {name: Diary.of(recordings[name]) for name in measures if usages[name].clock}
    months = {month for diary in diaries.values() for month in months_of(diary.days).tolist()}
    return Surveyed(recordings, measures, *away_from_home(diaries, usages), dataset.daily_weather, months)


def _usage(recording: Recording, routing: Routing, weather: DailyWeather | None) -> Usage:
    """Heating and cooling rest for hours in mild weather, as habits do. They are cycles in every home."""
    usage = find_usage(recording, routing)
    if usage.by_hand and weather_response(recording, weather).follows:
        return find_usage(recording, routing, "cycle")
    return usage


def _routed(settings: Settings, recording: Recording) -> Routing:
    """An overruled route applies in the homes that have the appliance."""
    own = {
        route: [name for name in getattr(settings, route) if find_name(name, [recording.name])]
        for route in ("continuous", "intermittent")
    }
    only = replace(settings, continuous=own["continuous"], intermittent=own["intermittent"])
    return only.route({recording.name: recording})[recording.name]


def _groups(homes: list[Surveyed], name: str) -> list[Group]:
    owners = np.flatnonzero([name in home.measures for home in homes])
    if not len(owners):
        return []
    measures = [homes[home].measures[name] for home in owners]
    responses = [weather_response(homes[home].recordings[name], homes[home].weather) for home in owners]
    makes, pooled = sort_makes(measures, responses)
    members = (np.flatnonzero(makes == make) for make in np.unique(makes))
    return [Group(owners[x], owners[x[pooled[x]]], shifts_h([measures[i] for i in x])) for x in members]


@dataclass(frozen=True, eq=False)
class _Plan:
    homes: list[Surveyed]
    weights: Floats
    kinds: Ints
    common_rate: float
    common_shift: float
    climate: Climate | None
    settings: Settings
    device: str

    def job(self, name: str, groups: list[Group]) -> PopulationJob:
        owners = [home for home in self.homes if name in home.measures]
        return PopulationJob(
            makes=[self._make(name, group, [home.measures[name] for home in owners]) for group in groups],
            kinds=(totals(self.kinds, self.weights) / self.weights.sum()).round(4),
            climate=self.climate,
            away=self._away(),
            months=tuple(sorted({month for home in owners for month in home.months})),
        )

    def _away(self) -> Away | None:
        aways = [(home.away, x) for home, x in zip(self.homes, self.weights, strict=True) if home.away]
        if len(aways) < CROWD:
            return None
        share = sum(away.share * weight for away, weight in aways) / self.weights.sum()
        days = np.average([away.days for away, _ in aways], axis=0, weights=[x for _, x in aways])
        return Away(round(share, 3), days.round(1))

    def _make(self, name: str, group: Group, everyone: list[Measures]) -> MakeJob:
        job = self._pooled_job(name, group)
        require(
            job.role.usage.found, f"{name} shows no use once its homes are pooled; fit fewer homes at a time"
        )
        homes, weights = [self.homes[home] for home in group.homes], self.weights[group.homes]
        owners = [
            Owner(x.recordings[name], x.weather, x.measures[name], y)
            for x, y in zip(homes, weights, strict=True)
        ]
        of_kinds = totals(self.kinds, self.weights)
        chances = totals(self.kinds[group.homes], weights, len(of_kinds)) / of_kinds
        common = self.common_rate, self.common_shift
        return MakeJob(job, len(group.pooled), owners, group.shifts_h, chances, everyone, *common)

    def _pooled_job(self, name: str, group: Group) -> Job:
        homes = [self.homes[home] for home in group.pooled]
        weights, shifts_h = self.weights[group.pooled], group.shifts_h[np.isin(group.homes, group.pooled)]
        common_w = np.average([home.measures[name].power_w for home in homes], weights=weights)
        # One or two homes cannot hide each other, so they lose nothing by being taken whole.
        shares = weights / weights.max() if len(homes) >= CROWD else np.ones(len(homes))
        members = [
            Member(
                x.recordings[name],
                common_w / x.measures[name].power_w,
                shift_h,
                x.away_days,
                x.weather,
                share,
            )
            for x, shift_h, share in zip(homes, shifts_h, shares, strict=True)
        ]
        routine = np.mean([home.measures[name].routine for home in homes], axis=0)
        recording, away_days, weather = pool(members, routine, self.settings.seed)
        routing, away = _routed(self.settings, recording), self._away()
        rhythm = homes[0].measures[name].rhythm if routing.route == "intermittent" else None
        setting = Setting({name: 1}, away_days if away else away_days[:0], away, weather, self.climate)
        role = Role(find_usage(recording, routing, rhythm), setting)
        return Job(recording, routing, role, self.settings.method, self.settings.seed, self.device)
