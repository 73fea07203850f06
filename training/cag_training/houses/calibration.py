"""After training: setting right what matters to a feeder, and what a loss on single days hardly sees."""

import numpy as np
import torch
from scipy.optimize import brentq

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.rendering.houses import DAY_COLUMNS, describe_dates, describe_days, describe_houses
from cag_training.houses.examples import Examples
from cag_training.houses.network import PAST_KNEE, SETTINGS, HouseDay
from cag_training.houses.population import Calendar, Population, trial_houses

CLOCK_ROUNDS = 5
CLOCK_PACE = 1.3  # Over the error in log watts. The base does not answer to the plan, so it is above 1.
STRICTNESS_PACE = 0.7
LARGEST_STEP = 0.5
CLOCK_PRIOR_DAYS = 0.3
TRIALS_PER_HOME, TRIAL_DAYS = 10, 30  # New houses for each recorded one, and each one's days in a round.
CHUNK = 2048
SCALER_HOMES = 1000
FREAK_HOMES = 0.02  # The share whose one highest reading counts only as much as the next home's.


class MeanDays:
    """Finds as much of a fleet's shape of the day as the kind of date explains."""

    def __init__(self, dates: Floats, recorded: Ints) -> None:
        """`dates` has the generator's inputs for each date, and `recorded` counts the homes that have it."""
        weighted = dates.T * (recorded / recorded.max())
        self.dates = dates
        self.regress = np.linalg.solve(weighted @ dates + CLOCK_PRIOR_DAYS * np.eye(dates.shape[1]), weighted)

    def __call__(self, date: Ints, watts: Floats) -> Floats:
        """(dates, width), each over its own mean, from rows of watts and their dates."""
        sums = np.column_stack([totals(date, step, len(self.dates)) for step in watts.T])
        sums += watts.mean(axis=0) * 1e-3  # For a date that has no row.
        shapes: Floats = self.dates @ (self.regress @ (sums / sums.mean(axis=1, keepdims=True)))
        return shapes.clip(0.02)


@torch.no_grad()
def fit_clock(
    network: HouseDay, examples: Examples, population: Population, calendar: Calendar, seed: int
) -> None:
    """Shift the plans until new houses add up to the recorded mean days, and are as regular."""
    law, days, rng = population.law, calendar.days, np.random.default_rng(seed)
    dates = describe_dates(law, days, calendar.temperature_c, calendar.zone)
    mean_days = MeanDays(dates, np.bincount(examples.date, minlength=len(days)))
    wanted = mean_days(
        examples.date, examples.watts * population.weights[examples.home, None].astype(np.float32)
    )
    at_home = examples.day[:, DAY_COLUMNS.index("away")] == 0
    wanted_regularity = _regularity(examples.home[at_home], examples.watts[at_home])

    houses = trial_houses(law, calendar, seed)
    daily_w, away = houses.daily_w(days, calendar.temperature_c), houses.is_away(days)
    traits = describe_houses(law, houses.table)
    house = np.arange(min(len(traits), TRIALS_PER_HOME * len(examples.traits))).repeat(TRIAL_DAYS)
    for _ in range(CLOCK_ROUNDS):
        date = rng.choice(examples.date, len(house))
        own = describe_days(law, houses.table[house].T, daily_w[house, date], away[house, date])
        watts = (
            _levels(network, traits[house], np.hstack([own, dates[date]]), rng) * daily_w[house, date, None]
        )
        errors = np.log(wanted / mean_days(date, watts)).clip(-LARGEST_STEP, LARGEST_STEP)
        network.clock.weight += torch.from_numpy(CLOCK_PACE * mean_days.regress @ errors).T
        at_home = ~away[house, date]
        lacking = np.log(wanted_regularity / _regularity(house[at_home], watts[at_home]))
        network.settings.bias[SETTINGS.index("strictness")] += np.clip(STRICTNESS_PACE * lacking, -0.1, 0.1)


def _regularity(home: Ints, watts: Floats) -> float:
    """The median home's trait of that name, less what chance adds to the mean of few days."""
    shares = []
    for days in np.split(watts, np.diff(home).nonzero()[0] + 1):
        if len(days) > 1:
            share = days.mean(axis=0).var() / (days.var(axis=1).mean() + 1e-6)
            shares.append((share * len(days) - 1) / (len(days) - 1))
    return max(float(np.median(shares)), 0.01)


@torch.no_grad()
def fit_scaler(network: HouseDay, examples: Examples, seed: int) -> None:
    """Set the knee above which watts are pressed down, so that houses peak as high as the recorded ones."""
    rng = np.random.default_rng(seed)
    borders = examples.home.searchsorted(np.arange(len(examples.traits) + 1))
    found = []
    for home in rng.permutation(len(examples.traits))[:SCALER_HOMES]:
        rows = slice(borders[home], borders[home + 1])
        day, daily_w = examples.day[rows], examples.daily_w[rows]
        levels = _levels(network, examples.traits[examples.home[rows]], day, rng)
        own_w = day[0, DAY_COLUMNS.index("peak")] * daily_w[0]
        found.append((own_w, examples.watts[rows].max(), (levels.max(axis=1) * daily_w).max()))
    peak_w, real_w, made_w = np.array(found).T
    wanted_w = np.minimum(
        real_w, peak_w * np.quantile(real_w / peak_w, 1 - FREAK_HOMES, method="lower")
    ).mean()

    def excess_w(knee: float) -> float:
        return float(
            (PAST_KNEE * made_w + (1 - PAST_KNEE) * np.minimum(made_w, knee * peak_w)).mean() - wanted_w
        )

    low, high = 0.7, max(float((made_w / peak_w).max()), 1)
    network.knee.fill_(
        high if excess_w(high) <= 0 else low if excess_w(low) >= 0 else brentq(excess_w, low, high)
    )


def _levels(network: HouseDay, traits: Floats, day: Floats, rng: np.random.Generator) -> Floats:
    """(rows, width)."""
    chunks = zip(
        torch.split(torch.from_numpy(traits).float(), CHUNK),
        torch.split(torch.from_numpy(day), CHUNK),
        strict=True,
    )
    made = [network.levels(network.noise(torch.zeros(len(x[0]), 1), rng), *x).T for x in chunks]
    return torch.cat(made).numpy()
