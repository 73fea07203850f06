"""The headline: does generated data help on a home that nothing was trained on?"""

import platform
import time
from pathlib import Path

import numpy as np

from cag_runtime import Sampler
from nilm_parts import scores
from nilm_parts.days import Days, generated, recorded, replayed, whole_days
from nilm_parts.network import UPDATES
from nilm_parts.trials import SEEDS, run_trials

DAYS = 3000  # Generated or replayed for each network. Each generated day is another home's.
STARTS = ("2027-01-13", "2027-04-17", "2027-07-15", "2027-10-17")  # A day of each season; two at weekends.
REPLAY_SPREAD = 0.2

REAL, REPLAY = "Real days", "Real days + scaled replay"
TOWN, BOTH = "`town` alone", "Real days + `town`"
GRAFTED = "Real days + `town`'s appliances over the real rest"
LEAST_GAIN = 0.15


def town_days(town: Sampler, seed: int) -> Days:
    n = DAYS // len(STARTS)
    parts = [generated(town.sample(n, "1d", seed=seed, start=x, first=i * n)) for i, x in enumerate(STARTS)]
    return Days(np.concatenate([x.mains for x in parts]), np.concatenate([x.plugs for x in parts]))


def grafted(made: Days, real: Days, seed: int) -> Days:
    """The labelled appliances of each generated day, over what the plugs leave of a random real one."""
    rest = real.rest[np.random.default_rng(seed).integers(len(real.mains), size=len(made.mains))]
    return Days(made.plugs.sum(axis=1) + rest, made.plugs)


def measure(data: Path) -> dict[str, str]:
    """The page's tables by name."""
    began, town = time.process_time(), Sampler.load("town")
    real, test = (recorded(whole_days(data / "years" / f"refit-{house}.parquet")) for house in (2, 20))
    made = {seed: town_days(town, seed) for seed in SEEDS}
    trials = {
        REAL: [lambda _: real],
        REPLAY: [lambda _: real, lambda seed: replayed(real, DAYS, seed, REPLAY_SPREAD)],
        TOWN: [made.__getitem__],
        BOTH: [lambda _: real, made.__getitem__],
        GRAFTED: [lambda _: real, lambda seed: grafted(made[seed], real, seed)],
    }
    results = run_trials(trials, test)
    return {
        "unseen-setting": (
            f"{len(real.mains)} training days, {len(test.mains)} test days, and {DAYS:,} generated or "
            f"replayed days a seed. {len(SEEDS)} seeds, and {UPDATES:,} updates a network.\n"
            f"The run took {time.process_time() - began:.0f} CPU seconds on one {platform.machine()} core."
        ),
        "unseen-targets": scores.wins(results, BOTH, {REAL: LEAST_GAIN, REPLAY: 0}),
        "unseen-mae": scores.by_appliance({name: result.mae_w for name, result in results.items()}),
        "unseen-f1": scores.by_appliance({name: result.f1 for name, result in results.items()}),
    }
