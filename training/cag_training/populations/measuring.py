"""The few numbers by which one home's appliance is compared with another's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather
from cag_training.diary import HOURS, Diary
from cag_training.homes.effects import FEWEST_WEATHER_DAYS, MOST_UNEXPLAINED
from cag_training.recording import Recording
from cag_training.uses.finding import Usage
from cag_training.uses.rhythm import Rhythm

ROUTINE_BLUR_H = 1.5  # A few weeks give a ragged mean day, whose spikes say nothing about the home.


@dataclass(frozen=True, eq=False)
class Measures:
    rhythm: Rhythm
    power_w: float  # Half of the energy is drawn above this. For a steady load, its mean.
    fill: float  # The mean power of its uses over `power_w`: 1 for a heater, and far less for a washer.
    length: float  # The mean steps of a use.
    length_sd: float  # Of their logarithms.
    rate: float  # For a cycle, one over the mean gap. Else uses per step, counting each by its energy.
    routine: Floats  # Each hour's share of the energy of a day. Even shares, without a clock.


def measure(recording: Recording, usage: Usage) -> Measures | None:
    """None if it was never on."""
    if not usage.found or not recording.watts.any():
        return None
    watts = np.sort(np.concatenate([use.watts for use in usage.found]))
    energy = watts.cumsum(dtype=float)
    middle_w, mean_w = float(watts[energy.searchsorted(energy[-1] / 2)]), energy[-1] / len(watts)
    routine, fill = _routine(recording, usage), mean_w / middle_w
    if usage.rhythm == "steady":
        return Measures("steady", mean_w, fill, 1, 0, 1, routine)
    lengths = np.array([use.length for use in usage.found])
    if usage.rhythm == "cycle":
        rate = len(lengths) / max(recording.steps - len(watts), 1)
    else:
        rate = energy[-1] / middle_w / lengths.mean() / recording.steps
    return Measures(usage.rhythm, middle_w, fill, lengths.mean(), np.log(lengths).std(), rate, routine)


def _routine(recording: Recording, usage: Usage) -> Floats:
    hourly_w = np.zeros(HOURS)
    if usage.clock:
        diary = Diary.of(recording)
        above_w = (diary.mean_w - usage.idle_w).clip(0) * diary.recorded
        hourly_w = above_w.sum(axis=0) / diary.recorded.sum(axis=0).clip(1e-9)
    blurred: Floats = gaussian_filter1d(hourly_w, ROUTINE_BLUR_H, mode="wrap") + 1e-9
    return np.asarray(blurred / blurred.sum())


class WeatherResponse(NamedTuple):
    spread_c: float = 0.0  # The standard deviation of the temperature on its recorded days.
    follows: bool = False  # Whether that explains most of how its days differ.


def weather_response(recording: Recording, weather: DailyWeather | None) -> WeatherResponse:
    if not weather or recording.origin_s is None:
        return WeatherResponse()
    diary = Diary.of(recording)
    temperature_c = weather.on(diary.days)
    if len(diary.days) < FEWEST_WEATHER_DAYS / 2 or not (np.ptp(diary.daily_w) and np.ptp(temperature_c)):
        return WeatherResponse()
    unexplained = 1 - np.corrcoef(diary.daily_w, temperature_c)[0, 1] ** 2
    return WeatherResponse(float(temperature_c.std()), bool(unexplained < MOST_UNEXPLAINED))


@dataclass(frozen=True, eq=False)
class Owner:
    """One home's own appliance."""

    home: int
    weight: float  # From `home_weights`.
    recording: Recording
    weather: DailyWeather | None
    away_days: Ints
    measures: Measures
    response: WeatherResponse
    # Once it is sorted into a make:
    pooled: bool = True  # Whether the make is learned from it. Otherwise it adds only its traits.
    shift_h: float = 0.0  # How much later than the make's its routine runs.
