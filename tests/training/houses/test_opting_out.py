"""Two fits, one without a home, must not give that home away."""

import numpy as np

from cag_training.homes.loading import read_homes
from cag_training.houses.job import HouseJob
from cag_training.houses.measuring import mean_days
from cag_training.houses.population import fit_population
from cag_training.recipes import Settings
from planted_houses import ZONE, meters


def fitted(datasets):
    job = HouseJob.of(datasets, Settings(), "cpu")
    return job, fit_population(job.homes, job.weights, job.dates, 0)[0]


def test_the_difference_of_two_fits_is_mostly_chance():
    table = meters(36, days=21)
    own_routines = np.random.default_rng(0).lognormal(0, 0.5, (24, 36))
    datasets = read_homes(table * own_routines[table.index.hour], homes="columns", tz=ZONE)
    job, everyone = fitted(datasets)
    correlations, size_errors = [], []
    for name, home in list(zip(datasets, job.homes, strict=True))[:10]:
        _, others = fitted({other: dataset for other, dataset in datasets.items() if other != name})
        routine = mean_days(home) - others.routines[0]
        correlations.append(np.corrcoef(everyone.routines[0] - others.routines[0], routine)[0, 1])
        guess_w = 36 * everyone.traits.values[0].mean() - 35 * others.traits.values[0].mean()
        size_errors.append(abs(guess_w / home.daily_w.mean() - 1))
    assert np.mean(correlations) < 0.45 and np.median(size_errors) > 0.3


def test_no_shape_of_the_routines_is_one_homes_own():
    """The homes differ a little in their evenings, and one has a peak at noon."""
    table = meters(20, days=21)
    table[:] = np.random.default_rng(0).uniform(200, 400, table.shape)
    table.loc[table.index.hour == 12, table.columns[0]] *= 1.5
    table *= np.exp(np.outer(np.cos(table.index.hour * np.pi / 12), np.linspace(-0.03, 0.03, 20)))
    job, house = fitted(read_homes(table, homes="columns", tz=ZONE))
    own = mean_days(job.homes[0]) - house.routines[0]
    assert np.abs(house.routines[1:] @ own).max() < 0.6 * np.linalg.norm(own)
