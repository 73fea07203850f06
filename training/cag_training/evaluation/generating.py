"""Generating what a model gives for a recording's own times and weather."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather, draw_temperature
from cag_runtime.names import find_name
from cag_runtime.request import Request
from cag_runtime.sampler import Sampler
from cag_runtime.times import DAY_S, parse_zone
from cag_training.recording import Dataset, Recording

# Days to generate by default, at these periods of the model and in between: more where they cost less.
DEFAULT_DAYS = {0.001: 0.2, 1: 200, 10: 400, 60: 3000}


def default_days(sampler: Sampler) -> float:
    return float(np.interp(sampler.period_s, list(DEFAULT_DAYS), list(DEFAULT_DAYS.values())))


def recorded_steps(recording: Recording) -> Ints:
    return np.concatenate([np.arange(stretch.start, stretch.stop) for stretch in recording.stretches])


def with_names(home: Dataset, names: Iterable[str]) -> Dataset:
    """With only these appliances of a model, under its names, however the data spells them."""
    matches = {name: find_name(name, home.appliances) for name in names}
    return replace(
        home, appliances={name: home.appliances[x] for name, x in matches.items() if x is not None}
    )


@dataclass(frozen=True)
class Source:
    """What generates: the sum of some of a model's appliances, in the weather of the data."""

    sampler: Sampler
    names: tuple[str, ...]
    weather: DailyWeather | None
    days: float  # To generate, at least.
    seed: int

    def at_times_of(self, recording: Recording, rounds: int) -> Floats:
        """(rounds, samples): a value for each recorded one. After a gap of a day, other profiles go on."""
        steps = recorded_steps(recording)
        parts = np.split(steps, np.flatnonzero(np.diff(steps) * recording.period_s > DAY_S) + 1)
        watts = []
        for number, part in enumerate(parts):
            request = self.request(recording, int(part[0]), int(part[-1]) + 1, number * rounds, rounds)
            watts.append(self.sampler.generate(request)["total"][:, part - part[0]])
        return np.concatenate(watts, axis=1)

    def pieces(self, count: int, steps: int, period_s: float) -> Floats:
        """(count, steps). A model with a clock gives them from all through the week, as the data could be."""
        each = math.ceil(7 * DAY_S / (steps * period_s)) if self.sampler.has_clock else 1
        request = self.sampler.request(
            1, period_s, seed=self.seed, period=period_s, appliances=self.names, total=True
        )
        watts = self.sampler.generate(replace(request, n=math.ceil(count / each), steps=each * steps))[
            "total"
        ]
        return np.random.default_rng(self.seed).permutation(watts.reshape(-1, steps))[:count]

    def request(self, recording: Recording, start: int, stop: int, first: int, n: int) -> Request:
        """For profiles `first` to `first + n`, from step `start` to `stop` of a recording with timestamps."""
        period_s, origin_s = recording.period_s, (recording.origin_s or 0) + start * recording.period_s
        request = self.sampler.request(
            n,
            (stop - start) * period_s,
            seed=self.seed,
            start=datetime.fromtimestamp(origin_s, parse_zone(recording.tz)),
            period=period_s,
            tz=recording.tz,
            appliances=self.names,
            first=first,
            total=True,
        )
        return replace(request, weather=self._weather_on(request.span.clock.days(0, request.steps)))

    def _weather_on(self, days: Ints) -> DailyWeather | None:
        """Days that the data's weather misses get that of the model's climate."""
        if not self.weather:
            return None
        means_c = self.weather.on(days)
        loads = [self.sampler.loads[name] for name in self.names]
        climates = [load.model.manifest.appliances[load.appliance].climate for load in loads]
        if climate := next(filter(None, climates), None):
            means_c = np.where(self.weather.covers(days), means_c, draw_temperature(climate, self.seed, days))
        return DailyWeather(int(days[0]), tuple(means_c.tolist()))
