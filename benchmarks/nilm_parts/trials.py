"""Training one network per source of days and per seed, and scoring them all."""

from collections.abc import Callable

import click
import numpy as np

from nilm_parts.days import Days
from nilm_parts.network import train
from nilm_parts.scores import Scores, score

SEEDS = (0, 1, 2)  # Of the network, and of the days generated or replayed for it.

Source = Callable[[int], Days]  # From a seed.


def run_trials(trials: dict[str, list[Source]], test: Days) -> dict[str, Scores]:
    results = {"Nothing: always off": score(np.zeros_like(test.plugs)[None], test)}
    for name, sources in trials.items():
        networks = (train([source(seed) for source in sources], seed) for seed in SEEDS)
        results[name] = score(np.array([network.predict(test.mains) for network in networks]), test)
        click.echo(f"{name}: {results[name].mae_w.mean():.2f} W", err=True)
    return results
