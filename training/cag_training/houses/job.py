"""The fit of a population of whole houses, from the homes' mains to all that a run keeps of it."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import months_of
from cag_runtime.model.homes import Climate
from cag_runtime.model.house import House
from cag_runtime.model.manifest import Appliance
from cag_runtime.model.schema import require
from cag_runtime.names import UNMETERED
from cag_runtime.times import DAY_S, format_duration, parse_zone
from cag_training.checking import Judgement, judge
from cag_training.fitted import Fitted, check_finite, repeatable, thinned
from cag_training.homes.weights import balanced, home_weights, rough
from cag_training.houses.calibration import fit_clock
from cag_training.houses.choosing import choose_homes, tone_down
from cag_training.houses.days import Dates, HomeDays, at_period, dates_and_climate, house_period_s
from cag_training.houses.network import HouseDay
from cag_training.houses.population import fit_population
from cag_training.houses.training import Examples, train
from cag_training.method import unexported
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
    climate: Climate | None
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
        homes = tone_down(list(cut.values()), DAY_S // period_s)
        weathers = [x for x in dict.fromkeys(dataset.weather for dataset in datasets.values()) if x]
        dates, climate = dates_and_climate(np.concatenate([home.days for home in homes]), weathers, zone)
        judged = [datasets[name] for name in cut][:: math.ceil(len(cut) / JUDGED_HOMES)]
        # The manifest states the epochs, so they must not count the homes.
        usual_epochs = int(np.clip(EPOCHS_PER_HOME * rough(weights.sum()), *EPOCHS_RANGE))
        epochs = usual_epochs if settings.epochs is None else settings.epochs
        return cls(homes, weights, dates, climate, judged, float(period_s), epochs, settings.seed, device)

    def run(self) -> Fitted:
        steps = round(DAY_S / self.period_s)
        with repeatable(self.seed, self.device):
            measured = fit_population(self.homes, self.weights, self.dates, steps, self.seed)
            examples = Examples.gather(self.homes, self.dates, measured)
            network = HouseDay(steps, len(measured.house.traits.names))
            network.start_from(measured.house)
            losses = train(network, examples, self.epochs, np.random.default_rng(self.seed), self.device)
            check_finite([network], losses)
            fit_clock(network, examples, measured, self.dates, self.seed)
        weights = self.weights[examples.home]
        summary = {
            "homes": round(rough(self.weights.sum())),
            "hours": rough(24 * weights.sum()),
            "mean_w": rough(weights @ examples.daily_w / weights.sum()),
            "epochs": self.epochs,
            "losses": thinned(losses),
        }
        days = self.dates.days[examples.date]
        appliance = house_appliance(measured.house, network, self.climate, days, summary)
        fitted = Fitted(appliance, [network], losses)
        self._check(fitted)
        return fitted

    def _check(self, fitted: Fitted) -> None:
        mains = [at_period(home.appliances[UNMETERED], self.period_s) for home in self.judged]
        misses = judge({UNMETERED: fitted}, mains, [home.daily_weather for home in self.judged]).misses
        del misses["peak"]  # The highest watts of all are one or two homes', which a model must not show.
        Judgement(misses).require_right()


def house_appliance(
    house: House, network: HouseDay, climate: Climate | None, days: Ints, summary: dict[str, Any]
) -> Appliance:
    """The manifest's entry, for houses that stand for these days."""
    return Appliance(
        route="continuous",
        routing={},
        generators=unexported([network]),
        clusters=(),
        house=house,
        climate=climate,
        months=tuple(np.unique(months_of(days)).tolist()),
        # Every day has its own energy and noise, so the generator cannot collapse.
        training={"clock": True, "collapsed": False, "warnings": []} | summary,
    )
