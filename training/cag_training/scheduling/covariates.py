"""What the weekday, the month and the temperature add to a day's level, by ridge regression.

Each gets the penalty that predicts weeks left out best, and is dropped if it does not help to.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import time_of_year
from cag_runtime.homes.days import MID_MONTHS
from cag_runtime.planning.calendar import SATURDAY, weekdays
from cag_training.homes.diary import covers_a_year
from cag_training.uses.witnesses import held_out

PENALTIES = (np.inf, 100, 30, 10, 3, 1, 0.3)
LEAST_GAIN = 2.0  # The log-likelihood that a covariate must add, on the weeks left out.
FEWEST_WEATHER_DAYS = 56
TEMPERATURE_KNOTS = (0.01, 0.15, 0.4, 0.65, 0.85, 0.99)  # As quantiles of the days' temperatures.


@dataclass(frozen=True)
class Effects:
    weekdays: Floats
    months: Floats | None
    temperature: Floats | None  # (2, knots), as `Days` has it.
    residuals: Floats


@dataclass(frozen=True)
class _Term:
    design: Floats  # (days, coefficients)
    roughness: Floats  # (coefficients, coefficients): the quadratic form that the penalty multiplies.


def fit_effects(days: Ints, levels: Floats, temperature_c: Floats | None) -> Effects:
    """`temperature_c` is NaN on days without weather."""
    by_weekday = np.eye(7)[weekdays(days)]
    terms = {
        "weekend": _Term(by_weekday[:, SATURDAY:].sum(axis=1, keepdims=True), np.eye(1)),
        "weekday": _Term(by_weekday, np.eye(7)),
    }
    knots = np.zeros(0)
    if temperature_c is not None and (known := np.isfinite(temperature_c)).sum() >= FEWEST_WEATHER_DAYS:
        knots = np.unique(np.quantile(temperature_c[known], TEMPERATURE_KNOTS).round())
        hats = np.column_stack([np.interp(temperature_c, knots, x) for x in np.eye(len(knots))])
        steps = np.diff(np.eye(len(knots)), axis=0)
        terms["temperature"] = _Term(
            np.where(known[:, None], hats, hats[known].mean(axis=0)), steps.T @ steps
        )
    if covers_a_year(days):  # In a part of a year, a season cannot be told from a change of habits.
        hats = np.column_stack([np.interp(time_of_year(days), MID_MONTHS, x, period=1) for x in np.eye(12)])
        steps = np.eye(12) - np.roll(np.eye(12), 1, axis=1)
        terms["months"] = _Term(hats, steps.T @ steps)

    penalties = _choose_penalties(terms, levels, days // 7)
    found, predicted = _ridge(terms, penalties, levels, np.ones(len(days), bool))
    weekend = found.get("weekend", 0) * (np.arange(7) >= SATURDAY)
    by_temperature = np.array([knots, found["temperature"]]) if "temperature" in found else None
    return Effects(
        weekend + found.get("weekday", np.zeros(7)), found.get("months"), by_temperature, levels - predicted
    )


def _choose_penalties(terms: dict[str, _Term], levels: Floats, weeks: Ints) -> dict[str, float]:
    folds = list(held_out(weeks))

    def score(penalties: dict[str, float]) -> float:
        errors = sum(((levels - _ridge(terms, penalties, levels, ~out)[1])[out] ** 2).sum() for out in folds)
        fitted = np.isfinite(list(penalties.values())).sum()
        return float(-len(levels) / 2 * np.log(errors + 1e-9) - LEAST_GAIN * fitted)

    penalties = dict.fromkeys(terms, np.inf)
    for name in [*terms, *terms]:
        penalties = max((penalties | {name: penalty} for penalty in PENALTIES), key=score)
    return penalties


def _ridge(
    terms: dict[str, _Term], penalties: dict[str, float], levels: Floats, rows: np.ndarray
) -> tuple[dict[str, Floats], Floats]:
    """The coefficients that fit these rows, and what they predict for all. Each term's mean effect is 0."""
    names = [name for name in terms if np.isfinite(penalties[name])]
    design = np.column_stack([np.ones(len(levels)), *(terms[name].design for name in names)])
    roughness = block_diag(0, *(penalties[name] * terms[name].roughness for name in names))
    normal = design[rows].T @ design[rows] + roughness + 1e-4 * np.eye(len(roughness))
    solution = np.linalg.solve(normal, design[rows].T @ levels[rows])
    parts = np.split(solution, np.cumsum([1, *(terms[name].design.shape[1] for name in names)]))[1:-1]
    found = {
        name: part - (terms[name].design @ part).mean() * (len(part) > 1)
        for name, part in zip(names, parts, strict=True)
    }
    return found, design @ solution
