"""A climate: the few numbers from which weather like a recording's is drawn."""

import numpy as np
from scipy.optimize import nnls

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather, time_of_year
from cag_runtime.homes.memory import correlations
from cag_runtime.model.homes import Climate
from cag_training.diary import covers_a_year

LAGS = np.arange(1, 22)


def fit_climate(weather: DailyWeather) -> Climate:
    """Less than a year gives a climate with no seasons."""
    days = weather.first_day + np.arange(len(weather.means_c))
    days = days[weather.covers(days)] if weather.covers(days).any() else days
    means_c = weather.on(days)
    angles = 2 * np.pi * time_of_year(days)
    design = np.column_stack([np.ones(len(days)), np.cos(angles), np.sin(angles)])
    design[:, 1:] *= covers_a_year(days)
    mean, cosine, sine = solution = np.linalg.lstsq(design, means_c)[0]
    residuals = means_c - design @ solution
    return Climate(
        mean_c=round(float(mean), 1),
        swing_c=round(float(np.hypot(cosine, sine)), 1),
        warmest=round(float(np.arctan2(sine, cosine) / (2 * np.pi) % 1), 3),
        sd_c=round(float(residuals.std()), 1),
        memory=memory_shares(days, residuals),
    )


def memory_shares(days: Ints, residuals: Floats) -> Floats:
    """The shares of variance that last for each of MEMORY_DAYS, from the correlations between days."""
    line = np.full(days[-1] - days[0] + 1 + LAGS[-1], np.nan)
    line[days - days[0]] = (residuals - residuals.mean()) / (residuals.std() + 1e-9)
    pairs, seen = np.zeros((2, len(LAGS)))
    for number, lag in enumerate(LAGS):
        products = line[lag:] * line[:-lag]
        pairs[number], seen[number] = np.isfinite(products).sum(), np.nansum(products)
    seen /= pairs.clip(1)
    if seen[0] * np.sqrt(pairs[0]) < 2:  # No more than chance gives.
        return np.array([1.0, 0, 0])
    weights = np.sqrt(pairs) / LAGS
    lasting = nnls(correlations(LAGS)[:, 1:] * weights[:, None], seen * weights)[0]
    lasting /= max(lasting.sum(), 1)
    return np.asarray(np.r_[1 - lasting.sum(), lasting].round(3).clip(0))
