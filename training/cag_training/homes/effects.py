"""Fitting what the weekday, the season and the temperature do to a day's energy.

The expected energy is a product of factors, each of which is a piecewise linear curve. They are fitted by
penalised quasi-Poisson regression, which keeps the mean. Each curve is as smooth as predicts the weeks left
out best, and is dropped if it does not help to. Single appliances, makes and whole houses all use this.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.climate import through_the_year
from cag_runtime.model.homes import SEASON_PARTS, DayEffects
from cag_training.diary import covers_a_year
from cag_training.uses.occasions import held_out

PENALTIES = np.array([1000, 300, 100, 30, 10, 3, 1, 0.1])  # On a curve's roughness, in days.
SWEEPS = 12
LEAST_GAIN = 2.0  # The log-likelihood that any added freedom must gain on the days left out.
FEWEST_WEATHER_DAYS = 56
MOST_UNEXPLAINED = 0.5  # The season or the weather drives a load if they leave less of its days' variance.
TEMPERATURE_KNOTS = 13
LEAST_FACTOR = 1e-3  # Stands for "not at all", which has no logarithm.
EXTREMES_C = (-60, 50)  # The response is extrapolated as far as these daily means.


class FittedEffects(NamedTuple):
    effects: DayEffects  # Its `by_weekday` includes the mean level.
    expected: Floats  # The energy that it expects of each of the days.


class _Curve(NamedTuple):
    basis: Floats  # (days, knots): the factor of each day is this times the factors at the knots.
    differences: Floats  # (rows, knots): what the penalty pulls towards 0.


def fit_effects(
    days: Ints, energy: Floats, temperature_c: Floats | None, weights: Floats | None = None
) -> FittedEffects:
    """`temperature_c` is NaN on days without weather. `weights` say how much each day counts."""
    weights = np.ones(len(days)) if weights is None else weights / weights.mean()
    level = float(np.average(energy, weights=weights)) + 1e-12
    knots_c = _knots(temperature_c)
    curves = _curves(days, temperature_c, knots_c)
    factors = _fit_simplest(curves, energy / level, weights, days // 7)
    shape = np.ones(len(days)) * _product(curves[name].basis @ values for name, values in factors.items())
    level /= float(np.average(shape, weights=weights))
    weekend = (np.arange(7) >= SATURDAY).astype(int)
    by_weekday = _product([factors.get("weekend", np.ones(2))[weekend], factors.get("weekday", np.ones(7))])
    effects = DayEffects(
        by_weekday=np.log(by_weekday * level).round(4),
        by_season=_by_season(factors["season"]) if "season" in factors else None,
        by_temperature=_by_temperature(knots_c, factors["temperature"]) if "temperature" in factors else None,
        recorded_c=knots_c[[0, -1]] if "temperature" in factors else None,
    )
    return FittedEffects(effects, level * shape)


def _knots(temperature_c: Floats | None) -> Floats:
    """Evenly spaced from the coldest day to the hottest; or none, for too little weather."""
    if temperature_c is None or np.isfinite(temperature_c).sum() < FEWEST_WEATHER_DAYS:
        return np.zeros(0)
    coldest, hottest = np.floor(np.nanmin(temperature_c)), np.floor(np.nanmax(temperature_c)) + 1
    return np.linspace(coldest, hottest, TEMPERATURE_KNOTS)


def _curves(days: Ints, temperature_c: Floats | None, knots_c: Floats) -> dict[str, _Curve]:
    """The temperature comes before the season, so that it gets the first chance to explain a winter."""
    weekday = weekdays(days)
    curves = {
        "weekend": _Curve(np.eye(2)[(weekday >= SATURDAY).astype(int)], np.diff(np.eye(2), axis=0)),
        "weekday": _Curve(np.eye(7)[weekday], np.eye(7) - 1 / 7),
    }
    if temperature_c is not None and len(knots_c):
        each = np.eye(len(knots_c))
        basis = np.column_stack([np.interp(temperature_c, knots_c, knot) for knot in each])
        basis = np.where(np.isnan(basis), np.nanmean(basis, axis=0), basis)
        curves["temperature"] = _Curve(basis, np.diff(each, 2, axis=0))  # At its smoothest, a straight line.
    if covers_a_year(days):  # In a part of a year, a season cannot be told from a change of habits.
        each = np.eye(SEASON_PARTS)
        basis = np.column_stack([through_the_year(part, days) for part in each])
        curves["season"] = _Curve(basis, each - np.roll(each, 1, axis=1))
    return curves


def _product(factors: Iterable[Floats]) -> Floats:
    return np.asarray(math.prod(x.clip(LEAST_FACTOR) for x in factors))


def _fit_simplest(
    curves: dict[str, _Curve], values: Floats, weights: Floats, weeks: Ints
) -> dict[str, Floats]:
    """The season and the temperature can mimic each other. Both stay only if many weeks need both."""
    both, errors = _fit_product(curves, values, weights, weeks)
    if not {"season", "temperature"} <= both.keys():
        return both
    simpler = []
    for spared in ("season", "temperature"):
        found, own = _fit_product({k: x for k, x in curves.items() if k != spared}, values, weights, weeks)
        simpler.append((totals(weeks - weeks.min(), weights * (own**2 - errors**2)), found))
    losses, found = min(simpler, key=lambda pair: pair[0].sum())
    return found if losses.sum() < 2 * np.linalg.norm(losses) else both  # Two standard errors.


def _fit_product(
    curves: dict[str, _Curve], values: Floats, weights: Floats, weeks: Ints
) -> tuple[dict[str, Floats], Floats]:
    """By backfitting: each kept curve's factors at its knots, and each day's error when it is left out.

    Several fits are made side by side: one on all days, and then one without each fold of the weeks.
    """
    left_out = np.array([np.zeros(len(values), bool), *held_out(weeks)])  # (fits, days)
    counts = weights * ~left_out
    found = {name: np.ones((len(counts), curve.basis.shape[1])) for name, curve in curves.items()}
    for name, (basis, differences) in [*curves.items()] * SWEEPS:
        others = _product(found[x] @ curves[x].basis.T for x in curves if x != name)
        shape = others * _product([found[name] @ basis.T])
        level = (counts @ values / (counts * shape).sum(axis=1))[:, None]
        precision = counts / (level * shape + 0.1)  # Days that draw little also vary little.
        design = (level * others)[..., None] * basis
        weighted = design.mT * precision[:, None]
        roughness = PENALTIES[:, None, None, None] * (
            differences.T @ differences + 1e-9 * np.eye(basis.shape[1])
        )
        solved = np.linalg.solve(weighted @ design + roughness, weighted @ values[:, None])[..., 0]
        options = np.concatenate([np.ones_like(solved[:1]), solved])  # The first drops the curve.

        expected = others * _product([options @ basis.T])  # (options, fits, days)
        expected *= (counts @ values / (counts * expected).sum(axis=2))[..., None]
        errors = ((values - expected) * left_out).sum(axis=1)
        scores = -len(values) / 2 * np.log(errors**2 @ precision[0] + 1e-9)
        scores[0] += LEAST_GAIN
        best = options[scores.argmax()]
        found[name] = best / _product([best @ basis.T]).mean(axis=1, keepdims=True)
    return {name: x[0] for name, x in found.items() if np.ptp(x[0])}, errors[scores.argmax()]


def _by_season(factors: Floats) -> Floats:
    """A model joins logarithms by straight lines, so it needs a finer table to follow the fitted curve."""
    middles = (np.arange(3 * len(factors)) + 0.5) / 3
    finer = np.interp(middles, np.arange(len(factors)) + 0.5, factors, period=len(factors))
    return np.asarray(np.log(finer.clip(LEAST_FACTOR)).round(3))


def _by_temperature(knots_c: Floats, factors: Floats) -> Floats:
    """(2, degrees). Heating and cooling go on rising beyond the recorded range, and all else stays level."""
    coldest, hottest = knots_c[[0, -1]]
    beyond = np.arange(*EXTREMES_C, 4)
    degrees = np.r_[beyond[beyond < coldest], np.arange(coldest, hottest + 1), beyond[beyond > hottest]]
    inner = len(knots_c) // 6  # The slopes are those of the outer sixths of the range.
    rises = (factors[[0, -1]] - factors[[inner, -1 - inner]].clip(0)).clip(0) / (knots_c[inner] - coldest)
    curve = np.interp(degrees, knots_c, factors)
    curve += rises[0] * (coldest - degrees).clip(0) + rises[1] * (degrees - hottest).clip(0)
    return np.array([degrees, np.log(curve.clip(LEAST_FACTOR)).round(3)])
