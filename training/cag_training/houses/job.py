"""The fit of a population of whole houses, from the homes' mains to all that a run keeps of it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather, draw_temperature
from cag_runtime.model.generators import Generator
from cag_runtime.model.homes import Climate
from cag_runtime.model.manifest import Appliance
from cag_runtime.model.schema import require
from cag_runtime.planning.calendar import months_of
from cag_runtime.times import DAY_S, format_duration, parse_zone
from cag_training.homes.climate import fit_climate
from cag_training.homes.unmetered import UNMETERED
from cag_training.houses.calibration import fit_clock, fit_scaler
from cag_training.houses.choosing import choose_homes, tone_down
from cag_training.houses.days import HomeDays, cut_days, house_period_s
from cag_training.houses.examples import Examples
from cag_training.houses.network import HouseDay
from cag_training.houses.population import Calendar, fit_population
from cag_training.houses.training import train
from cag_training.job import Fitted, check_finite, repeatable, thinned
from cag_training.recipes import Settings
from cag_training.recording import Dataset

log = logging.getLogger(__name__)

EPOCHS_PER_HOME = 12
FEWEST_EPOCHS, MOST_EPOCHS = 1500, 12_000
LEAST_WEATHER = 0.5  # The share of the recorded days that must have a temperature.


def are_houses(homes: dict[str, Dataset]) -> bool:
    """Whether these are several homes with nothing but a mains."""
    return len(homes) > 1 and all(list(home.appliances) == [UNMETERED] for home in homes.values())


@dataclass(frozen=True, eq=False)
class HouseJob:
    homes: list[HomeDays]
    calendar: Calendar
    climate: Climate | None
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
        cut = {name: cut_days(dataset.appliances[UNMETERED], period_s) for name, dataset in datasets.items()}
        steps = DAY_S // period_s
        homes = tone_down(choose_homes(cut, steps), steps)
        recorded = np.unique(np.concatenate([home.days for home in homes]))
        days = np.arange(recorded[0], recorded[-1] + 1)
        weathers = [
            DailyWeather.of(x, zone) for x in dict.fromkeys(x.weather for x in datasets.values()) if x
        ]
        climate, temperature_c = _one_weather(weathers, days, recorded) if weathers else (None, None)
        usual_epochs = min(max(EPOCHS_PER_HOME * len(homes), FEWEST_EPOCHS), MOST_EPOCHS)
        epochs = usual_epochs if settings.epochs is None else settings.epochs
        calendar = Calendar(days, temperature_c, zone)
        return cls(homes, calendar, climate, float(period_s), epochs, settings.seed, device)

    def run(self) -> Fitted:
        steps = round(DAY_S / self.period_s)
        with repeatable(self.seed):
            population = fit_population(self.homes, self.calendar, steps, self.seed)
            examples = Examples.gather(self.homes, self.calendar, population)
            network = HouseDay(steps, len(population.law.traits.names))
            network.start_from(population.law)
            losses = train(network, examples, self.epochs, np.random.default_rng(self.seed), self.device)
            check_finite([network], losses)
            fit_clock(network, examples, population, self.calendar, self.seed)
            fit_scaler(network, examples, self.seed)
        appliance = Appliance(
            route="continuous",
            routing={},
            generators=(Generator("none.onnx", "", network.width, network.bands),),
            clusters=(),
            house=population.law,
            climate=self.climate,
            months=tuple(np.unique(months_of(self.calendar.days[examples.date])).tolist()),
            training={
                "homes": len(self.homes),
                "hours": 24.0 * len(examples.date),
                "mean_w": round(float(examples.daily_w.mean()), 1),
                "clock": True,
                "collapsed": False,  # Every day has its own energy and noise, whatever the training did.
                "warnings": [],
                "epochs": self.epochs,
                "losses": thinned(losses),
            },
        )
        return Fitted(appliance, [network], losses)


def _one_weather(weathers: list[DailyWeather], days: Ints, recorded: Ints) -> tuple[Climate, Floats]:
    """The climate, and each day's mean over the homes' weathers. A day without any is a usual one."""
    covered = np.array([weather.covers(days) for weather in weathers])
    means_c = (covered * [weather.on(days) for weather in weathers]).sum(axis=0) / covered.sum(axis=0).clip(1)
    known = covered.sum(axis=0) > 0
    share = known[recorded - days[0]].mean()
    require(
        share >= LEAST_WEATHER,
        f"the weather covers only {share:.0%} of the recorded days; give one for their dates, or none",
    )
    if share < 0.99:
        log.warning(
            "The weather lacks %.0f%% of the recorded days, which count as usual ones", 100 * (1 - share)
        )
    climate = fit_climate(DailyWeather(int(days[0]), tuple(means_c.tolist()), tuple(days[~known].tolist())))
    return climate, np.where(known, means_c, draw_temperature(replace(climate, sd_c=0), 0, days))
