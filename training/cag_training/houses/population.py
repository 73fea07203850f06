"""Fitting a population of houses, down to each day's energy. Every mean over the homes is a weighted one."""

from itertools import product

import numpy as np
from sklearn.preprocessing import normalize

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.home import Dates
from cag_runtime.homes.houses import covariates, summer_time
from cag_runtime.model.homes import LONGEST_AWAY_DAYS, SEASON_PARTS, DayEffects
from cag_runtime.model.house import COVARIATES, GAINS, TRAITS, HouseModel, Seasons, routine_names
from cag_runtime.model.schema import MOST_QUANTILES
from cag_training.homes.traits import CROWD, DIGITS, fit_traits
from cag_training.houses.days import HomeDays
from cag_training.houses.measuring import mean_days, measure_busyness, measure_standard_time, measure_watts

MOST_ROUTINES = 20
HOMES_PER_ROUTINE = 10  # With fewer, a shape of the day could be one home's.
GAIN_PRIOR_DAYS = 3  # How strongly a home's gains are drawn towards the population's, and those towards 0.


def fit_population(
    homes: list[HomeDays], weights: Floats, dates: Dates, seed: int
) -> tuple[HouseModel, Floats]:
    """The houses, as yet without shared effects; and (homes, traits) those of the recorded homes."""
    places = [home.days - dates.days[0] for home in homes]
    recorded = totals(np.concatenate(places), weights.repeat([len(own) for own in places]))
    seasons = fit_seasons(dates, recorded)
    known = covariates(seasons, dates)[:, : len(GAINS)]

    at_home = [
        (known[own[~x.away]], np.log(x.daily_w[~x.away])) for x, own in zip(homes, places, strict=True)
    ]
    usual_gains, rows = _regress(at_home, weights, np.zeros(len(GAINS))), []
    for home, (x, logs) in zip(homes, at_home, strict=True):
        gains = _regress([(x, logs)], np.ones(1), usual_gains)
        # A home that was recorded in winter alone is smaller than it looks.
        whole_span = np.average(np.exp(known @ gains), weights=recorded) / np.exp(x @ gains).mean()
        row = measure_watts(home, (home.daily_w * np.where(home.away, 1, whole_span)).mean())
        row |= measure_busyness(home.days[~home.away], logs - x @ gains)
        row |= measure_standard_time(home, summer_time(dates.zone, home.days))
        rows.append(row | dict(zip(GAINS, gains, strict=True)))
    routines, amounts = _fit_routines(np.array([mean_days(home) for home in homes]), weights)
    table = np.hstack([[[row[name] for name in TRAITS] for row in rows], amounts])

    names = TRAITS + routine_names(amounts.shape[1])
    house = HouseModel(
        traits=fit_traits(dict(zip(names, table.T, strict=True)), seed, weights),
        seasons=seasons,
        typical_days=typical_days(known, recorded),
        effects=DayEffects(),
        away_days=_fit_spells([home.days[home.away] for home in homes], weights),
        routines=routines.round(DIGITS),
    )
    return house, np.where(np.isnan(table), np.median(house.traits.values, axis=1), table)


def crowded_dates(recorded: Floats) -> Bools:
    """The dates to learn from: not those that only one or two homes have."""
    return np.asarray(recorded >= min(CROWD, recorded.max()))


def fit_seasons(dates: Dates, recorded: Floats) -> Seasons:
    """`recorded` is the summed weight of the homes that have each date."""
    crowded = crowded_dates(recorded)
    parts = (time_of_year(dates.days[crowded]) * SEASON_PARTS).astype(int)
    range_c = None
    if dates.temperature_c is not None:
        range_c = np.quantile(dates.temperature_c[crowded], [0, 1]).round(1)
    plain = Seasons(np.ones(SEASON_PARTS), np.zeros(COVARIATES), 0, range_c)
    centre = np.average(covariates(plain, dates), axis=0, weights=recorded)
    forward = np.average(summer_time(dates.zone, dates.days), weights=recorded)
    seen = np.isin(np.arange(SEASON_PARTS), parts).astype(float)
    return Seasons(seen, centre.round(DIGITS), round(float(forward), 2), range_c)


def typical_days(known: Floats, recorded: Floats) -> Floats:
    """A few equally likely days with the covariates' mean and covariance. None of them is a recorded day."""
    variances, axes = np.linalg.eigh(np.cov(known.T, aweights=recorded, bias=True))
    corners = np.array(list(product([-1, 1], repeat=len(variances))))
    days: Floats = np.average(known, axis=0, weights=recorded) + corners @ (axes * variances.clip(0) ** 0.5).T
    return days.round(DIGITS)


def _regress(homes: list[tuple[Floats, Floats]], weights: Floats, prior: Floats) -> Floats:
    """The gains that best explain log energies by covariates, when each home has a level of its own."""
    gram, moments = GAIN_PRIOR_DAYS * weights.sum() ** 0.5 * np.eye(len(prior)), np.zeros(len(prior))
    for (known, logs), weight in zip(homes, weights, strict=True):
        centred = known - known.mean(axis=0)
        gram += weight * centred.T @ centred
        moments += weight * centred.T @ (logs - known @ prior)
    gains: Floats = prior + np.linalg.solve(gram, moments)
    return gains


def _fit_routines(shapes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean of the homes' days with its principal components, and how much each home has of each.

    Every home counts as equally unusual, or a component of few homes would be the most unusual one's day.
    """
    mean, homes = np.average(shapes, axis=0, weights=weights), round(weights.sum())
    axes = np.linalg.svd(normalize(shapes - mean) * np.sqrt(weights)[:, None], full_matrices=False).Vh
    components = axes[: np.clip(homes // HOMES_PER_ROUTINE, 1, MOST_ROUTINES)]
    return np.vstack([mean, components]), (shapes - mean) @ components.T


def _fit_spells(days_away: list[Ints], weights: Floats) -> Floats:
    """The quantiles of the length of a spell away. None counts as longer than those of a few homes are."""
    spells = [np.unique(days - np.arange(len(days)), return_counts=True)[1] for days in days_away]
    lengths, weights = np.concatenate(spells), weights.repeat([len(x) for x in spells])
    if not len(lengths):
        return np.array([2.0])
    longest = min(sorted(int(x.max()) for x in spells if len(x))[-CROWD:][0], LONGEST_AWAY_DAYS)
    pieces = -(-lengths // longest)  # A longer one counts as several, so that it keeps its days.
    chances = np.linspace(0, 1, MOST_QUANTILES)
    days: Floats = np.quantile(lengths / pieces, chances, weights=weights * pieces, method="inverted_cdf")
    return days.round(1)
