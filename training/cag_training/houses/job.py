"""The fit of a population of whole houses, from the homes' mains to all that a run keeps of it."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import months_of
from cag_runtime.errors import require
from cag_runtime.homes.home import Dates
from cag_runtime.model.appliances import WholeHouse
from cag_runtime.model.house import PEAK, SIZE, HouseModel
from cag_runtime.names import UNMETERED
from cag_runtime.times import format_duration, parse_zone
from cag_training.checking import worst_miss
from cag_training.fitted import Fitted, check_finite, repeatable, unexported
from cag_training.homes.weights import balanced, home_weights, rough
from cag_training.houses.calibration import calibrate, fit_knee
from cag_training.houses.choosing import choose_homes, tone_down
from cag_training.houses.days import HomeDays, at_period, dates_of, house_period_s
from cag_training.houses.network import HouseDay
from cag_training.houses.population import fit_population
from cag_training.houses.training import Examples, train
from cag_training.recipes import Settings
from cag_training.recording import Dataset

log = logging.getLogger(__name__)

EPOCHS_PER_HOME = 12
EPOCHS_RANGE = (1500, 12_000)
JUDGED_HOMES = 300  # At most so many are compared with the finished model.


def are_houses(homes: dict[str, Dataset]) -> bool:
    """Whether these are several homes with nothing but a mains."""
    return len(homes) > 1 and all(list(home.appliances) == [UNMETERED] for home in homes.values())


@dataclass(frozen=True, eq=False)
class HouseJob:
    homes: list[HomeDays]
    weights: Floats
    dates: Dates
    judged: list[Dataset]
    period_s: float
    epochs: int
    seed: int
    device: str

    @classmethod
    def of(cls, datasets: dict[str, Dataset], settings: Settings, device: str) -> "HouseJob":
        """From each home's `Unmetered`. Data that cannot be learned is refused here, before any training."""
        require(
            settings == Settings(seed=settings.seed, epochs=settings.epochs),
            "whole houses have one recipe, and no routes or clusters; only --seed and --epochs tune them",
        )
        first = next(iter(datasets.values())).appliances[UNMETERED]
        period_s, zone = house_period_s(first.period_s), parse_zone(first.tz)
        if period_s != first.period_s:
            log.info("Whole houses are learned from means over %s", format_duration(period_s))
        cut = choose_homes(datasets, period_s)
        weights = home_weights((home.watts for home in cut.values()), settings.seed)
        weights = balanced(weights, np.array([home.daily_w.mean() for home in cut.values()]))
        homes = tone_down(list(cut.values()))
        weathers = [x for x in dict.fromkeys(dataset.weather for dataset in datasets.values()) if x]
        dates = dates_of(np.concatenate([home.days for home in homes]), weathers, zone)
        judged = [datasets[name] for name in cut][:: math.ceil(len(cut) / JUDGED_HOMES)]
        # The manifest states the epochs, so they must not count the homes.
        usual_epochs = int(np.clip(EPOCHS_PER_HOME * rough(weights.sum()), *EPOCHS_RANGE))
        epochs = usual_epochs if settings.epochs is None else settings.epochs
        return cls(homes, weights, dates, judged, float(period_s), epochs, settings.seed, device)

    def run(self) -> Fitted:
        homes, weights, dates = self.homes, self.weights, self.dates
        with repeatable(self.seed, self.device):
            house, traits = fit_population(homes, weights, dates, self.seed)
            examples = Examples.gather(homes, weights, traits, house, dates)
            network = HouseDay(house.steps, len(house.traits.names))
            losses = train(network, examples, self.epochs, np.random.default_rng(self.seed), self.device)
            check_finite([network], losses)
            house = calibrate(network, house, dates, examples, traits[:, SIZE])
            highest = weights @ [home.watts.max() for home in homes] / (weights @ traits[:, PEAK])
            fit_knee(network, house, dates, len(examples.date) // len(homes), float(highest))
        summary = {
            "homes": round(rough(weights.sum())),
            "hours": rough(24 * examples.weight.sum()),
            "mean_w": rough(float(np.average(examples.daily_w, weights=examples.weight))),
        }
        appliance = house_appliance(house, network, dates, dates.days[examples.date], summary)
        fitted = Fitted.of(appliance, [network], losses)
        mains = [at_period(home.appliances[UNMETERED], self.period_s) for home in self.judged]
        worst_miss({UNMETERED: fitted}, mains, [home.daily_weather for home in self.judged]).require_right()
        return fitted


def house_appliance(
    house: HouseModel, network: HouseDay, dates: Dates, days: Ints, summary: dict[str, Any]
) -> WholeHouse:
    """The manifest's entry, for houses that stand for these days."""
    months, training = tuple(np.unique(months_of(days)).tolist()), {"clock": True} | summary
    return WholeHouse(house, unexported([network]), climate=dates.climate, months=months, training=training)
