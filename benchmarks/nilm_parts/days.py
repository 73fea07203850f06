"""Labelled days to train and test on: recorded, generated or replayed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime import Sampler
from cag_runtime.arrays import Floats

MAINS = "Aggregate"
APPLIANCES = ("Kettle", "Dishwasher", "WashingMachine", "Microwave")
STEPS = 1440  # In a day.
ON_ABOVE_W = 20
STARTS = ("2027-01-13", "2027-04-17", "2027-07-15", "2027-10-17")  # A day of each season; two at weekends.
REPLAY_SPREAD = 0.2


@dataclass(frozen=True)
class Days:
    mains: Floats  # (days, STEPS) watts.
    plugs: Floats  # (days, APPLIANCES, STEPS) watts.

    @property
    def rest(self) -> Floats:
        """What the plugs leave of the mains."""
        return (self.mains - self.plugs.sum(axis=1)).clip(0)


def recorded(*files: Path) -> Days:
    """The days on which every meter has every minute. An appliance with no plug has zeros."""
    days = []
    for file in files:
        table = (
            pd.read_parquet(file).reindex(columns=[MAINS, *APPLIANCES], fill_value=0).dropna().sort_index()
        )
        table = table[table.groupby(table.index.normalize())[MAINS].transform("size") == STEPS]
        days.append(table.to_numpy(np.float32).reshape(-1, STEPS, 1 + len(APPLIANCES)))
    watts = np.concatenate(days).transpose(0, 2, 1)
    return Days(watts[:, 0], watts[:, 1:])


def generated(sampler: Sampler, count: int, seed: int) -> Days:
    """Each is another home's."""
    n, mains, plugs = count // len(STARTS), [], []
    for number, start in enumerate(STARTS):
        made = sampler.sample(n, "1d", seed=seed, start=start, period="1min", first=number * n)
        mains.append(made.mains)
        plugs.append(np.stack([made[name] for name in APPLIANCES], axis=1))
    return Days(np.concatenate(mains), np.concatenate(plugs))


def replayed(real: Days, count: int, seed: int) -> Days:
    """New homes from real uses: each plug, and the rest of the mains, replays a day of its own.

    That day is shifted, and has a log-normal factor on its speed and another on its watts.
    """
    rng = np.random.default_rng(seed)
    parts = np.concatenate([real.plugs, real.rest[:, None]], axis=1)
    shape = (count, parts.shape[1], 1)
    speed, power = rng.lognormal(0, REPLAY_SPREAD, (2, *shape)).astype(np.float32)
    steps = (np.arange(STEPS) * speed + rng.integers(STEPS, size=shape)).astype(np.int64) % STEPS
    watts = power * parts[rng.integers(len(parts), size=shape), np.arange(parts.shape[1])[:, None], steps]
    return Days(watts.sum(axis=1), watts[:, :-1])
