"""Measuring the traits of a recorded home. `cag_runtime.model.house.TRAITS` says what each one is."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.houses import ROUTINE_FLOOR
from cag_runtime.homes.memory import correlations
from cag_runtime.times import DAY_S
from cag_training.homes.climate import memory_shares
from cag_training.houses.days import LEAST_W, HomeDays

QUIET_HOURS = 4  # A day's quietest stretch of so many shows the base, and a few cycles of a fridge.
PEAK_DAYS = 100


def mean_days(home: HomeDays) -> Floats:
    """(2 * steps,): the log of the mean weekday and weekend day at home, each over its own mean."""
    weekend, at_home = weekdays(home.days) >= SATURDAY, ~home.away
    kinds = [kind if kind.any() else at_home for kind in (~weekend & at_home, weekend & at_home)]
    shapes = np.array([home.watts[kind, : home.steps].mean(axis=0, dtype=float) for kind in kinds])
    logs: Floats = np.log(shapes / shapes.mean(axis=1, keepdims=True).clip(LEAST_W) + ROUTINE_FLOOR)
    return logs.ravel()


def measure_watts(home: HomeDays, mean_w: float) -> dict[str, float]:
    """The traits of its watts within a day, and of its days away."""
    steps, away = home.steps, home.away
    stretches = sliding_window_view(home.watts, QUIET_HOURS * steps // 24, axis=1)
    quiet = stretches[np.arange(len(stretches)), stretches.sum(axis=2).argmin(axis=1)].astype(float)
    base_w = max(float(np.median(quiet.mean(axis=1))), LEAST_W)
    swings, depths_w = quiet - quiet.mean(axis=1, keepdims=True), quiet.std(axis=1)
    spectra = np.fft.rfft(swings / (depths_w[:, None] + 1e-3), 2 * steps)[:, 1:]  # By cycles in two days.
    power = (np.abs(spectra) ** 2).mean(axis=0) + 1e-6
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
        "cycle_minutes": 2 * DAY_S / 60 / (power.argmax() + 1),
        "cycle_regularity": power.max() / power.mean(),
        "away_share": away.mean(),
        "away_ratio": np.median(home.daily_w[away]) / base_w if away.any() else np.nan,
    }


def measure_standard_time(home: HomeDays, forward: Bools) -> dict[str, float]:
    """`forward` marks its days in summer time."""
    if forward.all() or not forward.any():
        return {"standard_time": np.nan}
    summer, winter = (np.diff(np.log(home.watts[x].mean(axis=0) + LEAST_W)) for x in (forward, ~forward))
    if_followed = np.square(summer - winter).mean() + 1e-9
    if_not = np.square(summer[home.steps // 24 :] - winter[: -home.steps // 24]).mean() + 1e-9
    return {"standard_time": if_followed / (if_followed + if_not)}


def measure_busyness(days: Ints, residuals: Floats) -> dict[str, float]:
    """The traits of how log energy strays from what the date and the weather explain."""
    strays = residuals - np.median(residuals)
    shares = memory_shares(days, residuals)
    scores = (residuals - residuals.mean()) / (residuals.std() + 1e-9)
    week_apart = scores[np.isin(days - 7, days)] @ scores[np.isin(days + 7, days)] / len(days)
    weekly_habit = max(week_apart - correlations(np.array([7]))[0] @ shares, 0)  # Beyond what merely lasts.
    return {
        "busy_spread": np.sqrt(2 * np.mean(strays.clip(min=0) ** 2)),
        "quiet_spread": np.sqrt(2 * np.mean(strays.clip(max=0) ** 2)),
        "lasting_days": shares[1],
        "lasting_weeks": shares[2],
        "weekly_habit": weekly_habit,
    }
