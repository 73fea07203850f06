"""Measuring the traits of a recorded home. `cag_runtime.model.house.TRAITS` says what each one is."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.houses import ROUTINE_FLOOR
from cag_runtime.times import DAY_S
from cag_training.homes.climate import memory_shares
from cag_training.houses.days import LEAST_W, HomeDays

QUIET_HOURS = 4  # A day's quietest stretch of so many shows the base, and a few cycles of a fridge.
CYCLES_PER_STEP = np.linspace(0.05, 0.5, 46)  # Those that are tried.
PEAK_DAYS = 100
AWAY_SPREAD = 0.3  # A day is empty if its watts vary less than this share of what they do on the median day.


def find_away(home: HomeDays) -> Bools:
    """Empty days that come two or more in a row. A single one is only a quiet day."""
    spread = home.watts.std(axis=1)
    empty = spread < AWAY_SPREAD * np.median(spread)
    pairs = empty[:-1] & empty[1:] & (np.diff(home.days) == 1)
    away: Bools = np.r_[pairs, False] | np.r_[False, pairs]
    return away


def mean_days(home: HomeDays, away: Bools, steps: int) -> Floats:
    """(2 * steps,): the log of the mean weekday and weekend day at home, each over its own mean."""
    weekend = weekdays(home.days) >= SATURDAY
    kinds = [kind if kind.any() else ~away for kind in (~weekend & ~away, weekend & ~away)]
    shapes = np.array([home.watts[kind, :steps].mean(axis=0, dtype=float) for kind in kinds])
    logs: Floats = np.log(shapes / shapes.mean(axis=1, keepdims=True).clip(LEAST_W) + ROUTINE_FLOOR)
    return logs.ravel()


def measure_watts(home: HomeDays, away: Bools, steps: int, mean_w: float) -> dict[str, float]:
    """The traits of its watts within a day, and of its days away."""
    stretches = sliding_window_view(home.watts, QUIET_HOURS * steps // 24, axis=1)
    quiet = stretches[np.arange(len(stretches)), stretches.sum(axis=2).argmin(axis=1)].astype(float)
    base_w = max(float(np.median(quiet.mean(axis=1))), LEAST_W)
    swings, depths_w = quiet - quiet.mean(axis=1, keepdims=True), quiet.std(axis=1)
    waves = np.exp(2j * np.pi * np.arange(quiet.shape[1])[:, None] * CYCLES_PER_STEP)
    power = (np.abs((swings / (depths_w[:, None] + 1e-3)) @ waves) ** 2).mean(axis=0) + 1e-6
    at_home = home.watts[~away, :steps]
    low_w, median_w, high_w = np.quantile(home.watts, [0.02, 0.5, 29 / 30])
    peak_w = np.quantile(home.watts.max(axis=1), 1 - 1 / PEAK_DAYS)
    return {
        "mean_w": mean_w,
        "base_share": base_w / mean_w,
        "peak_w": max(peak_w, mean_w),
        "low_ratio": low_w / base_w,
        "median_ratio": median_w / mean_w,
        "high_ratio": high_w / mean_w,
        "roughness": np.abs(np.diff(np.log(home.watts + ROUTINE_FLOOR * mean_w))).mean(),
        "regularity": at_home.mean(axis=0).var() / (at_home.var(axis=1).mean() + 1e-6),
        "cycle_depth": np.median(depths_w) / base_w,
        "cycle_minutes": DAY_S / steps / 60 / CYCLES_PER_STEP[power.argmax()],
        "cycle_regularity": power.max() / power.mean(),
        "away_share": away.mean(),
        "away_ratio": np.median(home.daily_w[away]) / base_w if away.any() else np.nan,
    }


def measure_standard_time(home: HomeDays, forward: Bools, steps: int) -> dict[str, float]:
    """`forward` marks its days in summer time."""
    if forward.all() or not forward.any():
        return {"standard_time": np.nan}
    summer, winter = (
        np.diff(np.log(home.watts[x].mean(axis=0) + LEAST_W))[:steps] for x in (forward, ~forward)
    )
    if_followed, if_not = (
        np.square(np.roll(summer, -late) - winter).sum() + 1e-9 for late in (0, steps // 24)
    )
    return {"standard_time": if_followed / (if_followed + if_not)}


def measure_busyness(days: Ints, residuals: Floats) -> dict[str, float]:
    """The traits of how log energy strays from what the date and the weather explain."""
    strays = residuals - np.median(residuals)
    weekday = weekdays(days)
    weekly = (totals(weekday, residuals - residuals.mean()) / np.bincount(weekday).clip(1))[weekday]
    # Seven means explain six days' worth of the variance by chance alone.
    weekly_habit = max(weekly.var() / (residuals.var() + 1e-9) - 6 / len(days), 0)
    _, lasting_days, lasting_weeks = memory_shares(days, residuals - weekly) * (1 - weekly_habit)
    return {
        "busy_spread": np.sqrt(2 * np.mean(strays.clip(min=0) ** 2)),
        "quiet_spread": np.sqrt(2 * np.mean(strays.clip(max=0) ** 2)),
        "lasting_days": lasting_days,
        "lasting_weeks": lasting_weeks,
        "weekly_habit": weekly_habit,
    }
