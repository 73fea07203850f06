"""Fitting the law of a population of houses, down to each day's energy."""

from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np
from sklearn.decomposition import PCA

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.draws import derive, root
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.dates import covariates, summer_time
from cag_runtime.homes.houses import Houses
from cag_runtime.model.homes import LONGEST_AWAY_DAYS, SEASON_PARTS, DayEffects
from cag_runtime.model.house import COVARIATES, GAINS, TRAITS, House, Seasons, routine_names
from cag_runtime.model.schema import LAW_KNOTS
from cag_training.homes.effects import fit_effects
from cag_training.homes.traits import CROWD, fit_traits
from cag_training.houses.days import HomeDays
from cag_training.houses.measuring import (
    find_away,
    mean_days,
    measure_busyness,
    measure_standard_time,
    measure_watts,
    spell_lengths,
)

MOST_ROUTINES = 20
HOMES_PER_ROUTINE = 10  # With fewer, a shape of the day could be one home's.
GAIN_PRIOR_DAYS = 3  # How strongly a home's gains are drawn towards the population's, and those towards 0.
TYPICAL_DAYS = 24
TRIAL_HOUSES = 5000  # For up to a year. A longer calendar gets fewer, which bounds the memory.
DIGITS = 4


@dataclass(frozen=True, eq=False)
class Calendar:
    """The consecutive days from the first that any home recorded to the last."""

    days: Ints
    temperature_c: Floats | None  # Each day's mean.
    zone: ZoneInfo

    def places(self, home: HomeDays) -> Ints:
        return home.days - int(self.days[0])


@dataclass(frozen=True, eq=False)
class Population:
    """The law, and what training needs to know of the recorded homes. Only the law is kept."""

    law: House
    traits: Floats  # (homes, traits)
    away: list[Bools]  # For each home's days.

    @property
    def weights(self) -> Floats:
        """Factors on the homes' watts, so that in a sum one huge home weighs no more than the next few."""
        sizes_w = self.traits[:, TRAITS.index("mean_w")]
        factors: Floats = np.minimum(np.sort(sizes_w)[-CROWD] / sizes_w, 1)
        return factors


def trial_houses(law: House, calendar: Calendar, seed: int) -> Houses:
    """New houses, from which a fit sees what it still has to make up."""
    count = min(TRIAL_HOUSES, TRIAL_HOUSES * 366 // len(calendar.days))
    return Houses(law, derive(root(seed, "trial"), np.arange(count)))


def fit_population(homes: list[HomeDays], calendar: Calendar, steps: int, seed: int) -> Population:
    away = [find_away(home) for home in homes]
    recorded = totals(np.concatenate([calendar.places(x) for x in homes]), np.ones(sum(map(len, away))))
    seasons = _fit_seasons(calendar, recorded)
    known = covariates(seasons, calendar.days, calendar.temperature_c)[:, : len(GAINS)]
    typical_days = _typical_days(known, recorded)

    at_home = [
        (home.days[~gone], known[calendar.places(home)[~gone]], np.log(home.daily_w[~gone]))
        for home, gone in zip(homes, away, strict=True)
    ]
    usual_gains = _regress([(x, logs) for _, x, logs in at_home], np.zeros(len(GAINS)))
    rows = []
    for home, gone, (days, x, logs) in zip(homes, away, at_home, strict=True):
        gains = _regress([(x, logs)], usual_gains)
        # A home that was recorded in winter alone is smaller than it looks.
        whole_span = np.average(np.exp(known @ gains), weights=recorded) / np.exp(x @ gains).mean()
        mean_w = (home.daily_w * np.where(gone, 1, whole_span)).mean()
        row = measure_watts(home, gone, steps, mean_w) | measure_busyness(days, logs - x @ gains)
        row |= measure_standard_time(home, summer_time(calendar.zone, home.days), steps)
        rows.append(row | dict(zip(GAINS, gains, strict=True)))
    routines, amounts = _fit_routines(np.array([mean_days(*x, steps) for x in zip(homes, away, strict=True)]))
    table = np.hstack([[[row[name] for name in TRAITS] for row in rows], amounts])

    law = House(
        traits=fit_traits(dict(zip(TRAITS + routine_names(amounts.shape[1]), table.T, strict=True)), seed),
        seasons=seasons,
        typical_days=typical_days.round(DIGITS),
        effects=DayEffects(),
        away_days=_spell_law([home.days[gone] for home, gone in zip(homes, away, strict=True)]),
        routines=routines.round(DIGITS),
    )
    table = np.where(np.isnan(table), np.median(law.traits.values, axis=1), table)
    population = Population(law, table, away)
    return replace(population, law=_with_shared_effects(population, homes, calendar, seed))


def _fit_seasons(calendar: Calendar, recorded: Floats) -> Seasons:
    """`recorded` counts the homes that have each day. A day that only one or two have is not learned from."""
    crowded = recorded >= min(CROWD, recorded.max())
    parts = (time_of_year(calendar.days[crowded]) * SEASON_PARTS).astype(int)
    range_c = None
    if calendar.temperature_c is not None:
        range_c = np.quantile(calendar.temperature_c[crowded], [0, 1]).round(1)
    plain = Seasons(np.ones(SEASON_PARTS), np.zeros(COVARIATES), 0, range_c)
    centre = np.average(covariates(plain, calendar.days, calendar.temperature_c), axis=0, weights=recorded)
    forward = np.average(summer_time(calendar.zone, calendar.days), weights=recorded)
    seen = np.isin(np.arange(SEASON_PARTS), parts).astype(float)
    return Seasons(seen, centre.round(DIGITS), round(float(forward), 2), range_c)


def _typical_days(known: Floats, recorded: Floats) -> Floats:
    """A few equally likely days with the covariates' mean and covariance. None of them is a recorded day."""
    draws = np.random.default_rng(0).uniform(-1, 1, (TYPICAL_DAYS // 2, known.shape[1]))
    white = np.linalg.qr(np.vstack([draws, -draws]))[0] * TYPICAL_DAYS**0.5
    variances, axes = np.linalg.eigh(np.cov(known.T, aweights=recorded, bias=True))
    days: Floats = np.average(known, axis=0, weights=recorded) + white @ (axes * variances.clip(0) ** 0.5).T
    return days


def _regress(homes: list[tuple[Floats, Floats]], prior: Floats) -> Floats:
    """The gains that best explain log energies by covariates, when each home has a level of its own."""
    gram, moments = GAIN_PRIOR_DAYS * len(homes) ** 0.5 * np.eye(len(prior)), np.zeros(len(prior))
    for known, logs in homes:
        centred = known - known.mean(axis=0)
        gram += centred.T @ centred
        moments += centred.T @ (logs - known @ prior)
    gains: Floats = prior + np.linalg.solve(gram, moments)
    return gains


def _fit_routines(shapes: Floats) -> tuple[Floats, Floats]:
    """The mean of the homes' days with its principal components, and how much each home has of each."""
    components = PCA(min(MOST_ROUTINES, len(shapes) // HOMES_PER_ROUTINE), svd_solver="full")
    with np.errstate(invalid="ignore"):  # Homes that are all alike leave no variance to explain.
        amounts = components.fit_transform(shapes)
    return np.vstack([components.mean_, components.components_]), amounts


def _spell_law(days_away: list[Ints]) -> Floats:
    """No spell counts as longer than those of a few homes are."""
    spells = [spell_lengths(days) for days in days_away if len(days)]
    if not spells:
        return np.array([2.0])
    longest = min(sorted(int(x.max()) for x in spells)[-CROWD:][0], LONGEST_AWAY_DAYS)
    lengths = np.concatenate(spells)
    pieces = -(-lengths // longest)  # A longer one counts as several, so that it keeps its days.
    law: Floats = np.quantile((lengths / pieces).repeat(pieces), np.linspace(0, 1, LAW_KNOTS)).round(1)
    return law


def _with_shared_effects(
    population: Population, homes: list[HomeDays], calendar: Calendar, seed: int
) -> House:
    """The law, with the effects that bring new houses' mean on each day to the recorded homes'."""
    law, days, temperature_c = population.law, calendar.days, calendar.temperature_c
    trial, size = trial_houses(law, calendar, seed), TRAITS.index("mean_w")
    made = trial.daily_w(days, temperature_c).sum(axis=0) / trial.table[:, size].sum()

    places = np.concatenate([calendar.places(home) for home in homes])
    owner = np.arange(len(homes)).repeat([len(home.days) for home in homes])
    weights, counts = population.weights[owner], np.bincount(places)
    real_w = totals(places, np.concatenate([home.daily_w for home in homes]) * weights)
    usual_w = totals(places, population.traits[owner, size] * weights)
    crowded = counts >= min(CROWD, counts.max())
    lacking = real_w[crowded] / usual_w[crowded] / made[crowded]
    known_c = None if temperature_c is None else temperature_c[crowded]
    fitted = fit_effects(days[crowded], lacking, known_c, counts[crowded] * made[crowded])
    return replace(law, effects=replace(fitted.effects, recorded_c=law.seasons.range_c))
