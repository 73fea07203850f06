"""The private fit of whole houses: one release of noisy sums, and the public `london` model bent to them."""

import logging
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.errors import require
from cag_runtime.extras import require_extra
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.home import Dates
from cag_runtime.homes.weather import WeatherSource, read_weather
from cag_runtime.model.appliances import WholeHouse
from cag_runtime.names import UNMETERED
from cag_runtime.times import parse_zone
from cag_training.fitted import Fitted, repeatable
from cag_training.homes.loading import read_homes
from cag_training.homes.weights import rough
from cag_training.houses.days import dates_of, house_period_s
from cag_training.houses.job import are_houses, house_appliance
from cag_training.houses.network import HouseDay
from cag_training.keywords import ReadKeywords
from cag_training.privacy import bending, estimating
from cag_training.privacy.basis import PERIOD_S, DateCurves
from cag_training.privacy.release import DELTA, add_noise, mechanism, sum_homes
from cag_training.reading import Data
from cag_training.recipes import Settings
from cag_training.recording import Dataset
from cag_training.storage.run import load_fitted

log = logging.getLogger(__name__)

LONDON = Path(__file__).with_name("london.h5")  # The fit behind the bundled model, from scripts/bundle.py.
PUBLIC = (
    "the time zone",
    "the weather file, with its dates",
    "how the files are read: their layout, units and timestamps",
    "that there were enough homes for this epsilon",
)


def check_private(epsilon: float) -> None:
    require(
        isinstance(epsilon, Real) and 0.01 <= epsilon <= 100,
        f"epsilon must be a number from 0.01 to 100, not {epsilon!r}; 1 to 8 is usual",
    )
    require_extra("privacy", "--epsilon")


def read_private(data: Data, epsilon: float, options: ReadKeywords) -> dict[str, Dataset]:
    """The homes at a fixed period, which the slowest meter must not set. Their own must be short enough."""
    check_private(epsilon)
    homes = read_homes(data, **options)
    period_s = next(x.period_s for home in homes.values() for x in home.appliances.values())
    house_period_s(period_s)
    return homes if period_s == PERIOD_S else read_homes(data, **options | {"period": PERIOD_S})


@dataclass(frozen=True, eq=False)
class PrivateJob:
    exact_sums: Ints  # Private, and all that is kept of the homes.
    dates: Dates
    epsilon: float
    period_s: float = float(PERIOD_S)

    @classmethod
    def of(
        cls, datasets: dict[str, Dataset], settings: Settings, epsilon: float, weather: WeatherSource | None
    ) -> "PrivateJob":
        """`weather` is public. Temperatures in `datasets` may be the homes' own, and are not used."""
        require(are_houses(datasets), "--epsilon fits whole houses; give --homes, and only each home's mains")
        require(settings == Settings(seed=settings.seed), "--epsilon takes no --epochs, recipe or routes")
        if weather is None and any(dataset.weather for dataset in datasets.values()):
            log.warning("A private fit ignores the temperatures in the data; give a public --weather")
        mains = {name: dataset.appliances[UNMETERED] for name, dataset in datasets.items()}
        dates = _public_dates(weather, next(iter(mains.values())).tz)
        return cls(sum_homes(mains, DateCurves(dates), epsilon), dates, float(epsilon))

    def run(self) -> Fitted:
        measurement, noise_sd = mechanism(self.epsilon)
        released = add_noise(self.exact_sums, measurement)

        # From here on, nothing is private.
        london, curves = load_fitted(LONDON), DateCurves(self.dates)
        network = london.networks[0]
        assert isinstance(london.appliance, WholeHouse) and isinstance(network, HouseDay)
        with repeatable(0):
            house = bending.moved_to(london.appliance.house, self.dates)
            london_w = bending.sizes_w(house)
            sizes = estimating.estimate_sizes(released, noise_sd, london_w)
            house = bending.resized(house, london_w, sizes.mean_w)
            londons = bending.measure(house, network, curves, seeds=[0, 1, 2, 3])
            pattern, variances = estimating.estimate_pattern(released, noise_sd, londons, sizes)
            house, misses = bending.bend(house, network, curves, estimating.by_size(sizes), pattern)
        privacy = {
            "epsilon": self.epsilon,
            "delta": DELTA,
            "unit": "one home, with all its readings",
            "public": list(PUBLIC),
            "expected_error": estimating.expected_errors(sizes, variances + misses),
        }
        summary = {"homes": int(rough(sizes.homes)), "mean_w": rough(sizes.mean_w.mean()), "privacy": privacy}
        return Fitted.of(house_appliance(house, network, self.dates, self.dates.days, summary), [network], {})


def _public_dates(source: WeatherSource | None, tz: str) -> Dates:
    """Those of the whole weather file, or else London's year. The homes' own dates are private."""
    zone = parse_zone(tz)
    if source is None:
        return Dates(np.arange("2013", "2014", dtype="datetime64[D]").astype(int), zone)
    weather = read_weather(source, tz)
    require(not weather.typical, "a private fit needs the weather that the homes had, and not a typical year")
    daily = DailyWeather.of(weather, zone)
    days = daily.first_day + np.arange(len(daily.means_c))
    return dates_of(days[daily.covers(days)], [weather], zone)


def report_privacy(fitted: Fitted, spent: bool) -> None:
    """Tell the owner what a private fit cost, and how wrong its noise may have made it."""
    if not (privacy := fitted.appliance.training.get("privacy")):
        return
    cost = f"spent epsilon {privacy['epsilon']:g}" if spent else "was kept from before, and spent nothing"
    log.warning("This private fit %s. Exporting it and sampling it spend nothing more", cost)
    log.warning("A refit spends epsilon again, and the epsilons of all the models that you publish add up")
    errors = ", ".join(f"{name} {error:.1%}" for name, error in privacy["expected_error"].items())
    log.warning("Expect the noise to cause errors of about: %s", errors)
