"""A climate: the few numbers from which weather like a recording's is drawn."""

import numpy as np

from cag_runtime.homes.climate import DailyWeather, time_of_year
from cag_runtime.model.homes import Climate
from cag_training.homes.diary import covers_a_year
from cag_training.scheduling.days import memory_shares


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
