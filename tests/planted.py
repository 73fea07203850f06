"""Made-up recordings with known patterns, and the short way from one to a sampler."""

import numpy as np
import pandas as pd

import cag_training
from cag_runtime import Sampler

DAY = 1440  # Steps, at the usual period of a minute.
PHASES = ((2000, 15), (150, 40), (600, 10))  # The washer's program: watts and minutes.


def table(period="1min", start="2026-01-05", tz=None, **columns):
    """The start is a Monday."""
    steps = len(next(iter(columns.values())))
    return pd.DataFrame(columns, pd.date_range(start, periods=steps, freq=period, tz=tz, name="time"))


def learn(data, folder, **options):
    run = cag_training.fit(data, out=folder / "run", **{"jobs": 1, "epochs": 30} | options)
    return Sampler.load(cag_training.export(run, folder / "model.json"))


def runs(mask):
    """Each run of True in a (rows, steps) array: its row, start and stop."""
    row, edge = np.nonzero(np.diff(np.atleast_2d(mask), prepend=False, append=False))
    return row[::2], edge[::2], edge[1::2]


def whole_runs(mask):
    """The lengths and starts of the runs that touch neither end of their row."""
    _, start, stop = runs(mask)
    inner = (start > 0) & (stop < mask.shape[-1])
    return (stop - start)[inner], start[inner]


def fridge(rng, steps):
    """About 20 minutes on, with an inrush and a decay, and 30 off."""
    cycles = []
    for _ in range(steps // 40):
        on = 90 + 30 * np.exp(-np.arange(rng.integers(19, 22)) / 5) + rng.normal(0, 0.5)
        cycles += [[rng.uniform(300, 400)], on[1:], np.zeros(rng.integers(29, 32))]
    return np.concatenate(cycles)[7 : 7 + steps]


def home(days=42, seed=0):
    rng = np.random.default_rng(seed)
    steps = days * DAY
    washer, kettle, desktop, monitor = np.zeros((4, steps))
    kettle += 1.5
    for day in range(days):
        at = day * DAY + rng.integers(17 * 60, 20 * 60)
        for watts, minutes in PHASES:
            minutes = round(minutes * rng.uniform(0.85, 1.15))
            washer[at : at + minutes] = watts * rng.normal(1, 0.02, minutes)
            at += minutes
        for number, hour in enumerate((7, 10, 13, 16, 21)):
            at, minutes = day * DAY + hour * 60 + rng.integers(40), rng.integers(3, 6)
            rare = (5 * day + number) % 50 == 17
            kettle[at : at + minutes] = rng.normal(3000 if rare else 1000, 10, minutes)
        if day % 7 < 5:
            at, minutes = day * DAY + rng.integers(8 * 60, 11 * 60), rng.integers(120, 360)
            desktop[at : at + minutes] = 110 + rng.gamma(1.5, 6, minutes)
            monitor[at + 1 : at + minutes - 10] = rng.normal(30, 0.5, minutes - 11)
    drift = np.convolve(rng.normal(0, 1, steps + 599), np.hanning(600), "valid")
    server = 200 + 12 * drift / drift.std() + rng.normal(0, 0.3, steps)
    columns = {"Washer": washer, "Kettle": kettle, "Desktop": desktop, "Monitor": monitor, "Server": server}
    return table(Fridge=fridge(rng, steps), **columns)
