"""Fitting a population of houses, down to each day's energy. Every mean over the homes is a weighted one."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.preprocessing import normalize

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.draws import derive, root
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.houses import Houses, covariates, summer_time
from cag_runtime.model.homes import LONGEST_AWAY_DAYS, SEASON_PARTS, DayEffects
from cag_runtime.model.house import COVARIATES, GAINS, TRAITS, House, Seasons, routine_names
from cag_training.homes.away import spell_lengths
from cag_training.homes.effects import fit_effects
from cag_training.homes.traits import CROWD, DIGITS, fit_traits
from cag_training.houses.days import Dates, HomeDays
from cag_training.houses.measuring import (
    find_away,
    mean_days,
    measure_busyness,
    measure_standard_time,
    measure_watts,
)

MOST_ROUTINES = 20
HOMES_PER_ROUTINE = 10  # With fewer, a shape of the day could be one home's.
GAIN_PRIOR_DAYS = 3  # How strongly a home's gains are drawn towards the population's, and those towards 0.
TRIAL_HOUSES = 5000  # For up to a year. More dates get fewer, which bounds the memory.
SIZE = TRAITS.index("mean_w")


@dataclass(frozen=True, eq=False)
class MeasuredHomes:
    """The fitted `house`, and what training needs to know of the recorded homes. Only `house` is kept."""

    house: House
    traits: Floats  # (homes, traits)
    away: list[Bools]  # For each home's days.
    weights: Floats

    @property
    def capped_weights(self) -> Floats:
        """For sums of watts, in which one huge home must weigh no more than the next few."""
        sizes_w = self.traits[:, SIZE]
        return np.asarray(self.weights * np.minimum(np.sort(sizes_w)[-CROWD] / sizes_w, 1))


def trial_houses(house: House, dates: Dates, most: int = TRIAL_HOUSES) -> Houses:
    """New houses, from which a fit sees what it still has to make up."""
    count = min(most, TRIAL_HOUSES, TRIAL_HOUSES * 366 // len(dates.days))
    return Houses(house, derive(root(0, "trial"), np.arange(count)))


def fit_population(
    homes: list[HomeDays], weights: Floats, dates: Dates, steps: int, seed: int
) -> MeasuredHomes:
    away = [find_away(home) for home in homes]
    days_away = [home.days[gone] for home, gone in zip(homes, away, strict=True)]
    recorded = _by_date(homes, dates, list(weights))
    seasons = fit_seasons(dates, recorded)
    known = covariates(seasons, dates.days, dates.temperature_c)[:, : len(GAINS)]

    at_home = [
        (known[dates.places(home.days[~gone])], np.log(home.daily_w[~gone]))
        for home, gone in zip(homes, away, strict=True)
    ]
    usual_gains = _regress(at_home, weights, np.zeros(len(GAINS)))
    rows = []
    for home, gone, (x, logs) in zip(homes, away, at_home, strict=True):
        gains = _regress([(x, logs)], np.ones(1), usual_gains)
        # A home that was recorded in winter alone is smaller than it looks.
        whole_span = np.average(np.exp(known @ gains), weights=recorded) / np.exp(x @ gains).mean()
        mean_w = (home.daily_w * np.where(gone, 1, whole_span)).mean()
        row = measure_watts(home, gone, steps, mean_w) | measure_busyness(home.days[~gone], logs - x @ gains)
        row |= measure_standard_time(home, summer_time(dates.zone, home.days), steps)
        rows.append(row | dict(zip(GAINS, gains, strict=True)))
    shapes = np.array([mean_days(home, gone, steps) for home, gone in zip(homes, away, strict=True)])
    routines, amounts = _fit_routines(shapes, weights)
    table = np.hstack([[[row[name] for name in TRAITS] for row in rows], amounts])

    names = TRAITS + routine_names(amounts.shape[1])
    house = House(
        traits=fit_traits(dict(zip(names, table.T, strict=True)), seed, weights),
        seasons=seasons,
        typical_days=typical_days(known, recorded),
        effects=DayEffects(),
        away_days=spell_lengths(_mean_spell_days(days_away, weights)),
        routines=routines.round(DIGITS),
    )
    table = np.where(np.isnan(table), np.median(house.traits.values, axis=1), table)
    measured = MeasuredHomes(house, table, away, weights)

    capped = measured.capped_weights
    real_w = _by_date(homes, dates, [weight * x.daily_w for weight, x in zip(capped, homes, strict=True)])
    usual_w = _by_date(homes, dates, list(capped * table[:, SIZE])).clip(1e-9)
    return replace(measured, house=with_effects(house, dates, real_w / usual_w, recorded))


def _by_date(homes: list[HomeDays], dates: Dates, values: list[Floats]) -> Floats:
    """Each date's sum over the homes that recorded it. A home has one value, or one for each of its days."""
    sums = np.zeros(len(dates.days))
    for home, own in zip(homes, values, strict=True):
        sums[dates.places(home.days)] += own
    return sums


def _crowded(recorded: Floats) -> Bools:
    """The dates to learn from: not those that only one or two homes have."""
    return np.asarray(recorded >= min(CROWD, recorded.max()))


def fit_seasons(dates: Dates, recorded: Floats) -> Seasons:
    """`recorded` is the summed weight of the homes that have each date."""
    crowded = _crowded(recorded)
    parts = (time_of_year(dates.days[crowded]) * SEASON_PARTS).astype(int)
    range_c = None
    if dates.temperature_c is not None:
        range_c = np.quantile(dates.temperature_c[crowded], [0, 1]).round(1)
    plain = Seasons(np.ones(SEASON_PARTS), np.zeros(COVARIATES), 0, range_c)
    centre = np.average(covariates(plain, dates.days, dates.temperature_c), axis=0, weights=recorded)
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

    A component of few homes would mostly be the most unusual one's day, and so give that home away. So every
    home counts as equally unusual, and its day is blurred over 24 hours divided by the number of homes.
    """
    mean, homes = np.average(shapes, axis=0, weights=weights), round(weights.sum())
    strays = (shapes - mean).reshape(len(shapes), 2, -1)
    blurred = gaussian_filter1d(strays, strays.shape[2] / homes, mode="wrap").reshape(shapes.shape)
    axes = np.linalg.svd(normalize(blurred) * np.sqrt(weights)[:, None], full_matrices=False).Vh
    components = axes[: np.clip(homes // HOMES_PER_ROUTINE, 1, MOST_ROUTINES)]
    return np.vstack([mean, components]), (shapes - mean) @ components.T


def _mean_spell_days(days_away: list[Ints], weights: Floats) -> float:
    """A spell that is longer than a model's can be counts as several."""
    lengths = [np.unique(days - np.arange(len(days)), return_counts=True)[1] for days in days_away]
    spells = weights @ [np.ceil(own / LONGEST_AWAY_DAYS).sum() for own in lengths]
    return float(weights @ [len(days) for days in days_away] / (spells or 1))


def summed_energy(house: House, dates: Dates) -> Floats:
    """The energy of many new houses on each date, over that of their mean watts."""
    trial = trial_houses(house, dates)
    return np.asarray(trial.daily_w(dates.days, dates.temperature_c).sum(axis=0) / trial.table[:, SIZE].sum())


def with_effects(house: House, dates: Dates, wanted: Floats, recorded: Floats) -> House:
    """With the shared effects that bring its `summed_energy` to `wanted`."""
    made, crowded = summed_energy(replace(house, effects=DayEffects()), dates), _crowded(recorded)
    known_c = None if dates.temperature_c is None else dates.temperature_c[crowded]
    fitted = fit_effects(dates.days[crowded], (wanted / made)[crowded], known_c, (recorded * made)[crowded])
    recorded_c = None if known_c is None else np.array([np.floor(known_c.min()), np.ceil(known_c.max())])
    return replace(house, effects=replace(fitted.effects, recorded_c=recorded_c))
