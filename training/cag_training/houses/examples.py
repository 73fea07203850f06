"""The recorded days as the generator meets them: rows of watts, each with its inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cag_runtime.arrays import Floats, Ints
from cag_runtime.rendering.houses import describe_dates, describe_days, describe_houses
from cag_training.houses.days import HomeDays
from cag_training.houses.population import Calendar, Population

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
    date: Ints  # The place in the calendar.
    traits: Floats  # (homes, traits), as scores.

    @classmethod
    def gather(cls, homes: list[HomeDays], calendar: Calendar, population: Population) -> "Examples":
        law = population.law
        dates = describe_dates(law, calendar.days, calendar.temperature_c, calendar.zone)
        inputs = [
            np.hstack([describe_days(law, traits, home.daily_w, away), dates[calendar.places(home)]])
            for home, traits, away in zip(homes, population.traits, population.away, strict=True)
        ]
        return cls(
            watts=np.concatenate([home.watts for home in homes]),
            daily_w=np.concatenate([home.daily_w for home in homes]),
            day=np.concatenate(inputs),
            home=np.arange(len(homes)).repeat([len(home.days) for home in homes]),
            date=np.concatenate([calendar.places(home) for home in homes]),
            traits=describe_houses(law, population.traits),
        )

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Rows to train on. Heavy days and unusual homes come more often, as they shape a feeder's load."""
        rows: Ints = self._chances.searchsorted(rng.random(size) * self._chances[-1])
        return rows

    @cached_property
    def _chances(self) -> Floats:
        """Cumulated. They depend on the generator's inputs alone, and so bias nothing that it learns."""
        unusual = np.square(self.traits).mean(axis=1) + 0.1
        weights = np.sqrt(self.daily_w) * unusual[self.home]
        chances: Floats = weights.clip(max=MOST_OFTEN * np.median(weights)).cumsum()
        return chances

    def inputs(self, rows: Ints, rng: np.random.Generator, device: str) -> tuple[Tensor, Tensor]:
        """The generator's `traits` and `day`."""
        traits = self.traits[self.home[rows]]
        traits = traits + rng.standard_normal(traits.shape) * BLUR / len(self.traits) ** 0.5
        return torch.tensor(traits, dtype=torch.float32, device=device), torch.tensor(
            self.day[rows], device=device
        )
