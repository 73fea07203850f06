"""Families of made-up appliances, each drawn from a seed, and an independent check of their models.

`python tests/families.py SEED... [NAME...]` fits them, and prints each model's errors against its recording.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import planted

LIMITS = {"energy": 0.08, "clock": 0.08, "months": 0.08, "peak": 0.12, "extreme": 0.2}
FAMILIES = {}


class Site:
    """A calendar with weather and daylight. `hour`, `celsius` and `sunset` have a value per step."""

    def __init__(self, days, period, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.dates = pd.date_range("2024-01-01", periods=365 + days)[rng.integers(365) :][:days]
        self.per_day = pd.Timedelta("1D") // pd.Timedelta(period)
        self.times = pd.date_range(self.dates[0], periods=days * self.per_day, freq=period, name="time")
        self.hour = np.asarray(self.times.hour + self.times.minute / 60)
        summer = -np.cos(2 * np.pi * self.dates.day_of_year.to_numpy() / 365)
        spells = np.convolve(rng.normal(0, 1.6, days + 4), np.ones(5), "valid")
        self.daily_c = (11 + 8.5 * np.roll(summer, 20) + spells).round(1)
        self.celsius, self.sunset = self.daily(self.daily_c), self.daily(18.7 + 2.6 * summer)

    def daily(self, values):
        return np.repeat(values, self.per_day)

    def between(self, first_h, last_h):
        return (self.hour >= first_h) & (self.hour < last_h)

    def cycling(self, duty, minutes):
        speed = 1440 / self.per_day / minutes * self.rng.uniform(0.75, 1.25, len(self.times))
        return speed.cumsum() % 1 < duty

    def uses(self, per_day, hours, watts_by_minute):
        """A Poisson number of uses a day, which start between the two `hours`."""
        watts = np.zeros((len(self.dates) + 2) * 1440)
        for day in np.arange(len(self.dates)).repeat(self.rng.poisson(per_day, len(self.dates))):
            at, use = int((day * 24 + self.rng.uniform(*hours)) * 60), watts_by_minute(day)
            watts[at : at + len(use)] = use
        return watts[: -2 * 1440].reshape(len(self.times), -1).mean(axis=1)


def family(days, period):
    return lambda function: FAMILIES.setdefault(function.__name__, (function, days, period))


@family(365, "30min")
def storage_heater(site):
    return 3000.0 * site.between(0.5, 0.5 + ((14 - site.celsius) * 0.35).clip(0, 7))


@family(365, "15min")
def dusk_to_dawn_light(site):
    return 80.0 * ~site.between(24.5 - site.sunset, site.sunset)


@family(365, "15min")
def evening_lamp(site):
    return 45.0 * site.between(site.sunset, site.daily(site.rng.normal(23, 0.3, len(site.dates))))


@family(365, "1h")
def pipe_heating(site):
    return 400.0 * (site.celsius < 2 + site.dates[0].day / 10) + 2


@family(365, "15min")
def cycling_heat_pump(site):
    return 2200.0 * site.cycling((17 - site.celsius) / 32, 150) + 20


@family(365, "1h")
def heating_and_cooling(site):
    by_day = 90 * (12 - site.celsius).clip(0) + 160 * (site.celsius - 19).clip(0) + 40
    return by_day * np.where(site.between(6, 22), 1.2, 0.6)


@family(365, "15min")
def winter_dryer(site):
    return site.uses(0.1 + (16 - site.daily_c).clip(0) / 20, (9, 20), lambda _: np.full(90, 2100.0))


@family(365, "30min")
def irrigation(site):
    dry = site.daily((site.daily_c > 15) & (np.arange(len(site.dates)) % 2 == 0))
    return 750.0 * dry * site.between(5, 7)


@family(365, "10min")
def garage_freezer(site):
    return 110.0 * site.cycling((0.25 + site.celsius / 60).clip(0.08), 90)


@family(365, "1h")
def holiday_home_boiler(site):
    let = site.daily(site.dates.month.isin([7, 8, 12]))
    return let * (300 + 1500 * (site.between(7, 9) | site.between(18, 21))) + 25.0


@family(84, "5min")
def workshop_compressor(site):
    at_work = site.between(8, 17) & (site.times.day_of_week < 5)
    return 1800.0 * at_work * site.cycling(0.3, 50)


@family(98, "2min")
def sauna(site):
    def heating(day):
        return 6000.0 * np.r_[np.ones(35), np.arange(site.rng.integers(40, 100)) % 12 < 6]

    return site.uses(np.where(site.dates.day_of_week >= 4, 0.7, 0.05), (17, 20), heating)


def errors(site, real, made):
    """Of generated watts, (profiles, steps), against the recording."""
    mean = made.mean(axis=0, dtype=float)

    def misplaced(places):
        return np.abs(np.bincount(places, real / real.sum() - mean / mean.sum())).sum() / 2

    def peak(watts):
        return np.quantile(watts[watts > real.max() / 20], 0.95)

    found = {"energy": mean.mean() / real.mean() - 1, "peak": peak(made) / peak(real) - 1}
    found["clock"] = misplaced(site.hour.astype(int) // 3)
    if len(site.dates) >= 365:
        found["months"] = misplaced(site.times.month)
        found["clock"] = misplaced(site.hour.astype(int) // 3 + 8 * site.times.quarter)
        days, made_days = (x.reshape(len(site.dates), -1).sum(axis=1) for x in (real, mean))
        order = site.daily_c.argsort()
        extreme = max(order[:5], order[-5:], key=lambda chosen: days[chosen].sum())
        found["extreme"] = made_days[extreme].sum() / days[extreme].sum() - 1
    return found


def fit_and_compare(name, seed, folder, **options):
    """The model's errors, and those over their limits.

    One recording of a random load differs from that load's mean, so the family's own error is forgiven.
    """
    function, days, period = FAMILIES[name]
    site = Site(days, period, seed)
    real = function(site) * site.rng.normal(1, 0.02, len(site.times))
    weather = {"weather": (site.dates.to_numpy(), site.daily_c)} if days >= 365 else {}
    sampler = planted.learn(pd.DataFrame({"Load": real}, site.times), folder, **weather, **options)
    made = sampler.sample(60, f"{days}d", start=site.dates[0].date(), seed=0, **weather).total
    found, true = errors(site, real, made), errors(site, real, np.array([function(site) for _ in range(30)]))
    return found, [key for key, error in found.items() if abs(error) > LIMITS[key] + abs(true[key])]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for seed in map(int, filter(str.isdigit, sys.argv[1:])):
        for name in [word for word in sys.argv[1:] if not word.isdigit()] or FAMILIES:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    found, wrong = fit_and_compare(name, seed, Path(folder), epochs=None)
                except ValueError as error:
                    print(seed, name, "failed:", error, flush=True)
                    continue
            marked = (f"{key} {x:+.2f}{'!' * (key in wrong)}" for key, x in found.items())
            print(seed, name, *marked, flush=True)
