"""The recorded days as the generator meets them: rows of watts, each with its inputs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cag_runtime.arrays import Floats, Ints
from cag_runtime.rendering.houses import describe_dates, describe_days, describe_houses
from cag_training.houses.days import Dates, HomeDays
from cag_training.houses.population import MeasuredHomes

# Over the root of the number of homes: the noise on their traits. The fewer they are, the more easily the
# generator would tell which one it is shown, and learn that home by heart.
BLUR = 3.0
MOST_OFTEN = 8  # No day is shown more than so many times as often as the median one.


@dataclass(frozen=True, eq=False)
class Examples:
    """A row per day, home after home."""

    watts: Floats  # (rows, width)
    daily_w: Floats
    day: Floats  # (rows, DAY_INPUTS)
    home: Ints
    date: Ints  # The place among the dates.
    traits: Floats  # (homes, traits), as scores.
    chances: Floats  # Cumulated: how often each row is trained on.

    @classmethod
    def gather(cls, homes: list[HomeDays], dates: Dates, measured: MeasuredHomes) -> "Examples":
        house, scores = measured.house, describe_houses(measured.house, measured.traits)
        shared = describe_dates(house, dates.days, dates.temperature_c, dates.zone)
        inputs = [
            np.hstack([describe_days(house, traits, home.daily_w, away), shared[dates.places(home.days)]])
            for home, traits, away in zip(homes, measured.traits, measured.away, strict=True)
        ]
        daily_w = np.concatenate([home.daily_w for home in homes])
        owner = np.arange(len(homes)).repeat([len(home.days) for home in homes])
        # Heavy days and unusual homes come more often, as they shape a feeder's load. The generator is told
        # both, so this biases nothing that it learns.
        interest = np.sqrt(daily_w) * (np.square(scores).mean(axis=1) + 0.1)[owner]
        return cls(
            watts=np.concatenate([home.watts for home in homes]),
            daily_w=daily_w,
            day=np.concatenate(inputs),
            home=owner,
            date=dates.places(np.concatenate([home.days for home in homes])),
            traits=scores,
            chances=(interest.clip(max=MOST_OFTEN * np.median(interest)) * measured.weights[owner]).cumsum(),
        )

    def rows_by_home(self) -> list[Ints]:
        return np.split(np.arange(len(self.home)), np.flatnonzero(np.diff(self.home)) + 1)

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Rows to train on."""
        rows: Ints = self.chances.searchsorted(rng.random(size) * self.chances[-1])
        return rows

    def inputs(self, rows: Ints, rng: np.random.Generator, device: str) -> tuple[Tensor, Tensor]:
        """The generator's `traits` and `day`."""
        traits = self.traits[self.home[rows]]
        traits = traits + rng.standard_normal(traits.shape) * BLUR / len(self.traits) ** 0.5
        return torch.tensor(traits, dtype=torch.float32, device=device), torch.tensor(
            self.day[rows], device=device
        )
