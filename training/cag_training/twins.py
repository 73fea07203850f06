"""Real homes beside generated twins, in one shape: watts by home, day and time of day.

A twin has its home's dates, weather and gaps, so whatever these do to a measure, they do to both sides. One
home is a fleet of one. A recording with no clock is cut into pieces of one length, which stand in for days.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.homes.climate import DailyWeather, draw_temperature
from cag_runtime.request import Request, check_memory
from cag_runtime.sampler import Sampler
from cag_runtime.times import DAY_S, parse_zone
from cag_training.diary import has_clock, local_days
from cag_training.recording import Recording, recorded_steps
from cag_training.uses.occasions import FEWEST_OCCASIONS
from cag_training.windows import PAPER_STEPS, stretch_quantile

# Days to generate for one home, at these periods of the model and in between: more where they cost less.
USUAL_DAYS = {0.001: 0.2, 1: 200, 10: 400, 60: 3000}
# Many homes get so many twins, whose mean is then within about 2% of the model's; or else so many steps.
USUAL_TWINS, MOST_STEPS = 1000, 2**25


@dataclass(frozen=True)
class Comparison:
    real: Floats  # (homes, days, slots), with NaN where nothing was recorded.
    generated: Floats  # (rounds, homes, days, slots). Each round has one twin of every home.
    period_s: float
    dates: Ints | None  # (days,) since 1970: those on which some home was recorded. None for pieces.
    temperature_c: Floats  # (days,): the mean outdoors, or NaN where the data has none.

    def on(self, days: Bools) -> "Comparison":
        dates, temperature_c = None if self.dates is None else self.dates[days], self.temperature_c[days]
        return Comparison(self.real[:, days], self.generated[:, :, days], self.period_s, dates, temperature_c)


@dataclass(frozen=True)
class Pairing:
    """Some appliances of a model, and each home's recording of their sum, on one grid of steps."""

    sampler: Sampler
    names: Sequence[str]
    homes: Sequence[Recording]
    weathers: Sequence[DailyWeather | None]

    def compare(self, days: float | None = None, seed: int = 0, like: Comparison | None = None) -> Comparison:
        """With at least so many generated days, and at least two twins of each home.

        With `like`, there are at least as many twins as it has, and any pieces are as long as its own.
        """
        homes, first, steps = self.homes, self.homes[0], recorded_steps(*self.homes)
        by_date = len(homes) > 1 or self.sampler.has_clock or has_clock(first)
        dates: Ints | None
        if first.origin_s is not None and (like.dates is not None if like else by_date):
            dates, day, slot, slots = places_in_days(first, steps)
        else:
            dates, day, slot, slots = places_in_pieces(first, steps, like.real.shape[2] if like else None)
        shape = len(homes), int(day.max()) + 1, slots
        wanted_steps = (self._usual_days() if days is None else days) * DAY_S / first.period_s
        rounds = max(len(like.generated) if like else 2, math.ceil(wanted_steps / math.prod(shape)))
        # Measuring them takes about two more copies.
        check_memory(3 * (1 + rounds) * math.prod(shape), "give a longer --period, or fewer --days")

        watts, profiles = np.full((1 + rounds, *shape), np.nan, np.float32), 0
        by_weather: dict[DailyWeather | None, list[int]] = {}
        for number, (home, weather) in enumerate(zip(homes, self.weathers, strict=True)):
            at = steps.searchsorted(recorded_steps(home))
            watts[0, number, day[at], slot[at]] = home.watts
            by_weather.setdefault(weather, []).append(number)
        for weather, group in by_weather.items():
            own = recorded_steps(*(homes[number] for number in group))
            request = self._request(int(own[-1]) + 1, weather, seed)
            twins = self._generate(replace(request, first=profiles, n=rounds * len(group)), own)
            at, profiles = steps.searchsorted(own), profiles + len(twins)
            watts[1:, np.c_[group], day[at], slot[at]] = twins.reshape(rounds, len(group), -1)
        watts[1:, np.isnan(watts[0])] = np.nan
        known_c = [
            np.where(x.covers(dates), x.on(dates), np.nan) for x in by_weather if x and dates is not None
        ]
        temperature_c = pd.DataFrame(known_c, columns=range(shape[1]), dtype=float).mean().to_numpy()
        return Comparison(watts[0], watts[1:], first.period_s, dates, temperature_c)

    def _usual_days(self) -> float:
        period_s = self.sampler.period_s
        if len(self.homes) > 1:
            return min(USUAL_TWINS * max(x.hours for x in self.homes) / 24, MOST_STEPS * period_s / DAY_S)
        return float(np.interp(period_s, list(USUAL_DAYS), list(USUAL_DAYS.values())))

    def _request(self, steps: int, weather: DailyWeather | None, seed: int) -> Request:
        """For so many steps from step 0 of the grid. Days that the weather lacks get the model's climate."""
        grid, loads = self.homes[0], [self.sampler.loads[name] for name in self.names]
        start = None if grid.origin_s is None else datetime.fromtimestamp(grid.origin_s, parse_zone(grid.tz))
        request = self.sampler.request(
            seed=seed, start=start, period=grid.period_s, tz=grid.tz, appliances=self.names, total=True
        )
        if not weather or start is None:
            return replace(request, steps=steps)
        dates = request.span.clock.days(0, steps)
        means_c, climates = weather.on(dates), (load.learned.climate for load in loads)
        if climate := next(filter(None, climates), None):
            means_c = np.where(weather.covers(dates), means_c, draw_temperature(climate, seed, dates))
        return replace(request, steps=steps, weather=DailyWeather(int(dates[0]), tuple(means_c.tolist())))

    def _generate(self, request: Request, steps: Ints) -> Floats:
        """(n, len(steps)): the watts at these steps. Gaps of over a week are skipped."""
        week = 7 * DAY_S / request.period_s
        if self.homes[0].origin_s is None and self.sampler.has_clock:  # It could be from any time of a week.
            per_week = math.ceil(week / request.steps)
            weeks = replace(request, n=math.ceil(request.n / per_week), steps=per_week * request.steps)
            watts = self.sampler.generate(weeks)["total"].reshape(-1, request.steps)
            return np.random.default_rng(request.seed).permutation(watts)[: request.n, steps]
        parts = []
        for run in np.split(steps, np.flatnonzero(np.diff(steps) > week) + 1):
            part = replace(request, offset=int(run[0]), steps=int(run[-1] - run[0]) + 1)
            parts.append(self.sampler.generate(part)["total"][:, run - run[0]])
        return np.hstack(parts)


def places_in_days(grid: Recording, steps: Ints) -> tuple[Ints, Ints, Ints, int]:
    """The dates of these steps, each step's day among them and its slot in that day, and the slots a day.

    Slots follow the wall clock, so the hour that autumn repeats falls into the same ones twice.
    """
    slots, (date, time) = math.ceil(DAY_S / grid.period_s), np.divmod(local_days(grid, steps), 1)
    day, dates = pd.factorize(date.astype(np.int64), sort=True)
    return dates, day, (time * DAY_S / grid.period_s).astype(np.int64).clip(max=slots - 1), slots


def places_in_pieces(grid: Recording, steps: Ints, slots: int | None = None) -> tuple[None, Ints, Ints, int]:
    """As `places_in_days`, but for pieces, which have no dates. Every stretch ends with a piece.

    By default, a piece is as long as the typical stretch, up to about a day. Each is an occasion.
    """
    day_steps = max(math.ceil(DAY_S / grid.period_s), PAPER_STEPS)
    slots = slots or min(stretch_quantile(grid, 0.5), day_steps, math.ceil(grid.steps / FEWEST_OCCASIONS))
    lengths = np.diff(np.flatnonzero(np.diff(steps) > 1), prepend=-1, append=len(steps) - 1)
    piece, slot = np.divmod(np.arange(len(steps)) + (-lengths % slots).cumsum().repeat(lengths), slots)
    return None, piece, slot, slots
