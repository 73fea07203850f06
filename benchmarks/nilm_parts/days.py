"""Labelled days to train and test on: recorded, generated or replayed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime import Profiles
from cag_runtime.arrays import Floats

MAINS = "Aggregate"
APPLIANCES = ("Kettle", "Dishwasher", "WashingMachine", "Microwave")
STEPS = 1440  # In a day.
ON_ABOVE_W = 20
REPLAY_SHIFT = 60  # The most steps by which a replayed day moves, either way.


@dataclass(frozen=True)
class Days:
    mains: Floats  # (days, STEPS) watts.
    plugs: Floats  # (days, APPLIANCES, STEPS) watts.

    @property
    def rest(self) -> Floats:
        """What the plugs leave of the mains."""
        return (self.mains - self.plugs.sum(axis=1)).clip(0)


def read_table(folder: Path) -> pd.DataFrame:
    """Whole days, a row a minute."""
    return pd.read_csv(folder / "house.csv.gz", index_col="time", parse_dates=True)


def whole_days(file: Path) -> pd.DataFrame:
    """The days of a longer recording on which every meter has every minute."""
    table = pd.read_parquet(file, columns=[MAINS, *APPLIANCES]).dropna()
    return table[table.groupby(table.index.normalize())[MAINS].transform("size") == STEPS]


def recorded(table: pd.DataFrame) -> Days:
    watts = table[[MAINS, *APPLIANCES]].to_numpy(np.float32).reshape(-1, STEPS, 1 + len(APPLIANCES))
    return Days(watts[..., 0], watts[..., 1:].transpose(0, 2, 1))


def generated(profiles: Profiles) -> Days:
    plugs = [profiles[name].reshape(-1, STEPS) for name in APPLIANCES]
    return Days(profiles.mains.reshape(-1, STEPS), np.stack(plugs, axis=1))


def replayed(real: Days, count: int, seed: int, spread: float = 0) -> Days:
    """New homes from real uses: each plug, and the rest of the mains, replays a day of its own, shifted.

    `spread` is the standard deviation of the logarithm of a factor on each one's watts.
    """
    rng = np.random.default_rng(seed)
    parts = np.concatenate([real.plugs, real.rest[:, None]], axis=1)
    shape = (count, parts.shape[1], 1)
    steps = (np.arange(STEPS) + rng.integers(-REPLAY_SHIFT, REPLAY_SHIFT + 1, shape)) % STEPS
    watts = parts[rng.integers(len(parts), size=shape), np.arange(parts.shape[1])[:, None], steps]
    watts *= rng.lognormal(0, spread, shape).astype(np.float32)
    return Days(watts.sum(axis=1), watts[:, :-1])
