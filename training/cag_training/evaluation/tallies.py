"""The measures that an evaluation adds to the fit's: of one home's steps and days, and of many homes.

A tally holds what those need of each day, or each home, so that any choice among them is quick to describe.
Chance is then what one random half of the real ones scores against the other half.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import binary_opening
from scipy.stats import halfnorm, ks_2samp

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.times import DAY_S
from cag_training.diary import LEAST_COVERAGE
from cag_training.evaluation.activity import MOST_VALUES, Activity, as_days, day_runs
from cag_training.evaluation.verdicts import MEASURES, RARELY
from cag_training.homes.away import QUIET, SHORTEST_DAYS
from cag_training.homes.effects import FEWEST_WEATHER_DAYS
from cag_training.measures import SMALLEST, Score, known_mean

GROUP_SIZES = (1, 5, 20, 100)  # From a home's own fuse to a feeder.
FLOOR_W = 20  # Added before a logarithm, so that nearly nothing is not far from nothing.
HALVINGS = (12, 50)  # The fewest, for much data, and the most.


Figures = dict[str, Any]  # By measure: what it compares, which is a number or an array. NaN is unknown.
Tally = Callable[[Bools], Figures]  # Those of the chosen days or homes, in all rounds.


def tally_days(watts: Floats, dates: Ints | None, activity: Activity) -> Tally:
    """Of one home's watts, shaped (rounds, days, slots)."""
    steps, mean_w = np.isfinite(watts).sum(axis=2), known_mean(watts, 2)
    squares, daily_w = known_mean(np.square(watts), 2), _daily_w(watts)
    busy = watts > activity.busy_above_w
    busy_pairs = busy[..., 1:] & busy[..., :-1]
    # The logarithm keeps a few large edges from drowning out the texture between them.
    changes = np.log1p(np.abs(np.diff(watts)) / activity.grain_w).sum(axis=2, where=busy_pairs, dtype=float)
    pairs, on_above_w = busy_pairs.sum(axis=2), activity.on_above_w
    runs = {"on": day_runs(as_days(watts) > on_above_w), "off": day_runs(as_days(watts) <= on_above_w)}
    persistence = _persistence(daily_w, dates)

    def levels(chosen: Bools) -> Figures:
        first, second = (np.average(x[:, chosen], weights=steps[:, chosen]) for x in (mean_w, squares))
        found = {"spread": np.sqrt(max(second - first**2, 0))}
        found["roughness"] = changes[:, chosen].sum() / max(pairs[:, chosen].sum(), 1)
        if activity.switches:
            found |= {name: lengths[chosen[day % len(chosen)]] for name, (day, lengths) in runs.items()}
            found["starts"] = len(found["on"]) / (steps[:, chosen].sum() * activity.period_s / DAY_S)
        if dates is not None and np.isfinite(daily_w[0, chosen]).sum() > 1:
            found["days"] = np.nanstd(daily_w[:, chosen])
        found["persistence"] = known_mean(persistence[:, chosen], (0, 1))
        return found

    return levels


def tally_homes(watts: Floats, dates: Ints | None, with_owners: bool) -> Tally:
    """Of many homes' watts, shaped (rounds, homes, days, slots). Each home's twins are chosen with it."""
    mean_w, daily_w, squares = known_mean(watts, (2, 3)), _daily_w(watts), known_mean(np.square(watts), 3)
    variance = known_mean(squares, 2) - mean_w**2
    explained = known_mean((known_mean(watts, 2) - mean_w[..., None]) ** 2, 2)
    habits = explained / np.where(variance > SMALLEST, variance, np.nan)
    persistence = known_mean(_persistence(as_days(daily_w), dates), 1).reshape(mean_w.shape)
    away = _share_away(as_days(np.sqrt((squares - daily_w**2).clip(0)))).reshape(mean_w.shape)

    def levels(chosen: Bools) -> Figures:
        sizes_w, days_w = mean_w[:, chosen].ravel(), daily_w[:, chosen]
        recorded = np.isfinite(days_w[0]).sum(axis=0)  # A date with few of the homes says little.
        found = {
            "sizes": sizes_w,
            "weather": pd.Series(known_mean(days_w, (0, 1)), dates)[recorded >= recorded.max() / 2],
            "habits": pd.Series(habits[:, chosen].ravel()).dropna().median(),
            "persistence": pd.Series(persistence[:, chosen].ravel()).dropna().median(),
            "away": known_mean(away[:, chosen], (0, 1)),  # Most homes seldom are, so the median would be 0.
            "peaks": np.array([peak_per_home(watts, np.flatnonzero(chosen), size) for size in GROUP_SIZES]),
        }
        if with_owners:
            owned_w = pd.Series(sizes_w[sizes_w > 0])
            found["owners"], found["use"] = len(owned_w) / len(sizes_w), owned_w.mean()
            found["variety"] = owned_w.std() / owned_w.mean()
        return found

    return levels


def peak_per_home(watts: Floats, homes: Ints, size: int) -> float:
    """The highest mean power of a random group, while most of it is recorded; on average over groups."""
    rng, peaks_w = np.random.default_rng(0), []
    for twins in watts:
        for group in rng.permutation(homes)[len(homes) % size :].reshape(-1, size):
            if (enough := np.isfinite(twins[group]).sum(axis=0) > size / 2).any():
                peaks_w.append(known_mean(twins[group], 0)[enough].max())
    return float(np.mean(peaks_w)) if peaks_w else np.nan


def halvings(units: Floats, seed: int) -> list[Bools]:
    """Random choices of half of these days, homes or windows."""
    rng, count = np.random.default_rng(seed), int(np.clip(8 * MOST_VALUES / units.size, *HALVINGS))
    return [rng.permutation(len(units)) < len(units) // 2 for _ in range(count if len(units) > 1 else 0)]


def beside_halves(real: Tally, generated: Tally, units: Floats, rounds: int, seed: int) -> dict[str, Score]:
    """The model's scores, and for chance those of random halves of the real units against each other."""
    everything = np.ones(len(units), bool)
    whole, widening = real(everything), np.sqrt(1 + 1 / rounds)  # A few rounds are a small sample too.
    bad = halfnorm.cdf(halfnorm.ppf(RARELY) / 2)  # Halves differ by twice the error of the whole.
    draws = [differences(real(half), real(~half), whole) for half in halvings(units, seed)]
    return {
        name: score.beside([widening * abs(draw[name].value) for draw in draws if name in draw], bad)
        for name, score in differences(whole, generated(everything), whole).items()
    }


def differences(real: Figures, other: Figures, scale: Figures) -> dict[str, Score]:
    """Errors are relative to the levels in `scale`. A measure is absent where a side does not show it."""
    found = {x: _difference(x, real[x], other[x], scale[x]) for x in real if x in other and x in scale}
    return {name: score for name, score in found.items() if np.isfinite(score.value)}


def _difference(name: str, real: Any, other: Any, scale: Any) -> Score:
    if name in ("on", "off", "sizes"):  # Samples, which are furthest apart if only one of them is empty.
        both = len(real) and len(other)
        return Score(float(ks_2samp(real, other, method="asymp")[0] if both else len(real) != len(other)))
    if name == "weather":
        return Score(float(np.sqrt(((other - real) ** 2).mean()) / max(real.mean(), SMALLEST)))
    if name == "peaks":
        worst = np.nan_to_num(np.abs(other - real) / real.clip(SMALLEST), nan=-1).argmax()
        real, other, scale = real[worst], other[worst], real[worst]
    size = 1 if name in ("persistence", "owners") else max(scale, SMALLEST)
    return Score(float((other - real) / size), real=float(real), generated=float(other))


def log_watts(watts: Floats) -> Floats:
    return np.log(watts + FLOOR_W)


def _daily_w(watts: Floats) -> Floats:
    """Each day's mean power; NaN for one that is too little recorded."""
    return np.where(np.isfinite(watts).mean(axis=-1) >= LEAST_COVERAGE, known_mean(watts, -1), np.nan)


def _persistence(daily_w: Floats, dates: Ints | None) -> Floats:
    """Per row and day: its term in the correlation of consecutive days' log energy, less the season."""
    if dates is None:
        return np.full(daily_w.shape, np.nan)
    logs = pd.DataFrame(log_watts(daily_w).T, dates).reindex(range(dates[0], dates[-1] + 1))
    logs -= logs.rolling(FEWEST_WEATHER_DAYS, center=True, min_periods=1).mean()  # The season.
    products, variance = logs * logs.shift(), (logs**2).mean()
    varies = np.sqrt(variance) > MEASURES["days"].slack_of_mean  # Or it has no spells worth judging.
    shown = varies & (products.count() >= FEWEST_WEATHER_DAYS / 2)
    return (products / variance.where(shown)).loc[dates].to_numpy().T


def _share_away(spreads_w: Floats) -> Floats:
    """Per home, from the standard deviation of its power within each day."""
    usual_w = pd.DataFrame(spreads_w.T).median().to_numpy()
    away = binary_opening(spreads_w < QUIET * usual_w[:, None], np.ones((1, SHORTEST_DAYS)))
    return np.asarray(known_mean(np.where(np.isnan(spreads_w), np.nan, away), 1))
