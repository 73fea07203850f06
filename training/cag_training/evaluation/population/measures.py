"""The measures of a population: how far generated homes are from real ones, and real ones from each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import binary_opening, uniform_filter1d

from cag_runtime.arrays import Floats, Ints
from cag_runtime.planning.calendar import SATURDAY, months_of, weekdays
from cag_training.evaluation.measures import SMALLEST, ks_distance
from cag_training.evaluation.population.fleets import Fleet
from cag_training.evaluation.seasons import FEWEST_PAIRS
from cag_training.homes.diary import LEAST_COVERAGE

GROUP_SIZES = (1, 5, 20, 100)  # From a home's own fuse to a feeder.
FEWEST_GROUPS = 20  # Of each size. Where the homes make fewer, they are dealt out again.
PARTS = 8  # Of the year: its quarters, each on working days and at weekends.
FLOOR_W = 20  # Added before a logarithm, so that nearly nothing is not far from nothing.
SEASON_DAYS = 45  # A running mean over so many is the season, and no run of busy days.
FLAT, FEWEST_DAYS_AWAY = 0.3, 3  # On days away, power varies by under this share of what it usually does.


def known_mean(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """Over what is not NaN; and NaN, without a warning, where all is."""
    known = ~np.isnan(values)
    counts = known.sum(axis=axis)
    means: Floats = np.where(known, values, 0).sum(axis=axis, dtype=float) / np.where(counts, counts, np.nan)
    return means


@dataclass(frozen=True)
class Census:
    """All that the measures need of each home of a fleet, so that any choice among them is quick to score."""

    fleet: Fleet
    mean_w: Floats
    mean_days: Floats  # (homes, PARTS, slots)
    daily_w: Floats  # (homes, days): NaN on days that were less than half recorded.
    traits: dict[str, Floats]  # NaN for a home with too few days to show one.

    @classmethod
    def of(cls, fleet: Fleet) -> "Census":
        watts = fleet.watts
        part = (months_of(fleet.days) - 1) // 3 * 2 + (weekdays(fleet.days) >= SATURDAY)
        mean_days = np.stack([known_mean(watts[:, part == x], 1) for x in range(PARTS)], axis=1)
        mean_w, daily_w = known_mean(watts, (1, 2)), known_mean(watts, 2)
        daily_w[np.isnan(watts).mean(axis=2) > 1 - LEAST_COVERAGE] = np.nan
        squares = np.square(watts)
        explained = known_mean((known_mean(watts, 1) - mean_w[:, None]) ** 2, 1)
        traits = {
            "habits": explained / (known_mean(squares, (1, 2)) - mean_w**2).clip(SMALLEST),
            "persistence": persistence(daily_w, 1),
            "away": _share_away(np.sqrt((known_mean(squares, 2) - daily_w**2).clip(0))),
        }
        return cls(fleet, mean_w, mean_days, daily_w, traits)

    @property
    def everyone(self) -> Ints:
        return np.arange(len(self.mean_w))


def persistence(daily_w: Floats, lag: int) -> Floats:
    """Per home: the correlation of a day's log energy with that `lag` days later, less the season."""
    logs, known = np.log(daily_w + FLOOR_W), ~np.isnan(daily_w)
    sums, counts = (uniform_filter1d(np.where(known, x, 0.0), SEASON_DAYS, axis=1) for x in (logs, 1.0))
    logs -= sums / counts.clip(1e-9)
    products = logs[:, lag:] * logs[:, :-lag]
    enough = (~np.isnan(products)).sum(axis=1) >= FEWEST_PAIRS
    return np.where(enough, known_mean(products, 1) / (known_mean(logs**2, 1) + 1e-9), np.nan)


def _share_away(spreads: Floats) -> Floats:
    usual = pd.DataFrame(spreads.T).median().to_numpy()
    away = binary_opening(spreads < FLAT * usual[:, None], np.ones((1, FEWEST_DAYS_AWAY)))
    return known_mean(np.where(np.isnan(spreads), np.nan, away), 1)


def peaks_per_home(fleet: Fleet, homes: Ints, sizes: tuple[int, ...], rounds: int = 1) -> "pd.Series[float]":
    """By group size: the highest mean power of a random group, on average, while most of it is recorded.

    Of a fleet of twins, `homes` holds several `rounds`. Their groups are then those of the real homes.
    """
    rng, by_round, peaks = np.random.default_rng(0), homes.reshape(rounds, -1), {}
    for size in (size for size in sizes if size <= by_round.shape[1]):
        count, found = by_round.shape[1] // size, []
        for _ in range(-(-FEWEST_GROUPS // count)):
            dealt = by_round[:, rng.permutation(by_round.shape[1])[: count * size]]
            found += [_peak(fleet.watts[group]) for group in dealt.reshape(-1, size)]
        peaks[size] = float(known_mean(np.array(found), 0))
    return pd.Series(peaks, dtype=float).dropna()


def _peak(group: Floats) -> float:
    missing = np.isnan(group)
    counts = len(group) - missing.sum(axis=0, dtype=np.int32)
    enough = counts > len(group) / 2
    group[missing] = 0
    return float((group.sum(axis=0)[enough] / counts[enough]).max()) if enough.any() else np.nan


@dataclass(frozen=True)
class Portrait:
    """Some homes of a census, taken together."""

    sizes_w: Floats
    mean_days: Floats  # (PARTS, slots)
    daily_w: "pd.Series[float]"  # By date.
    daily_homes: "pd.Series[float]"  # The number behind each of those.
    peaks_w: "pd.Series[float]"
    levels: dict[str, float]

    @classmethod
    def of(cls, census: Census, homes: Ints, rounds: int = 1, with_peaks: bool = True) -> "Portrait":
        daily_w, days = census.daily_w[homes], census.fleet.days
        traits = pd.DataFrame(census.traits).iloc[homes].dropna(axis=1, how="all")
        # Most homes are seldom away, so their median would say nothing.
        levels = {name: float(x.mean() if name == "away" else x.median()) for name, x in traits.items()}
        return cls(
            census.mean_w[homes],
            known_mean(census.mean_days[homes], 0),
            pd.Series(known_mean(daily_w, 0), days),
            pd.Series((~np.isnan(daily_w)).sum(axis=0), days),
            peaks_per_home(census.fleet, homes, GROUP_SIZES if with_peaks else (), rounds),
            {"energy": float(census.mean_w[homes].mean())} | {str(name): x for name, x in levels.items()},
        )


def total_distances(real: Portrait, other: Portrait) -> dict[str, float]:
    """A measure is absent where the two have nothing in common to compare."""
    found = level_distances(real.levels, other.levels, absolute="persistence")
    found["sizes"] = ks_distance(real.sizes_w, other.sizes_w)
    if (both := ~np.isnan(real.mean_days + other.mean_days)).any():
        errors = np.abs(real.mean_days - other.mean_days)[both]
        found["clock"] = errors.mean() / max(real.mean_days[both].mean(), SMALLEST)
    if len(by_date := (real.daily_w - other.daily_w).dropna()):
        weights = real.daily_homes[by_date.index]  # A day with few homes says little.
        error = np.sqrt(np.average(by_date**2, weights=weights))
        found["weather"] = error / max(real.levels["energy"], SMALLEST)
    if len(by_size := ((real.peaks_w - other.peaks_w) / real.peaks_w.clip(SMALLEST)).dropna()):
        found["peaks"] = by_size.abs().max()
    return {name: float(distance) for name, distance in found.items()}


def appliance_levels(means_w: Floats) -> dict[str, float]:
    """Of one appliance, from its mean power in each home."""
    owned = means_w[means_w > 0]
    levels = {"owners": len(owned) / len(means_w)}
    if len(owned):
        levels["use"] = float(owned.mean())
    if len(owned) > 2:
        levels["variety"] = float(owned.std(ddof=1) / owned.mean())
    return levels


def level_distances(real: dict[str, float], other: dict[str, float], absolute: str) -> dict[str, float]:
    """Relative errors, but for the level that is named."""
    return {
        name: abs(other[name] - level) / (1 if name == absolute else max(level, SMALLEST))
        for name, level in real.items()
        if name in other
    }
