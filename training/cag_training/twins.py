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

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather, draw_temperature
from cag_runtime.request import Request, check_memory
from cag_runtime.sampler import Sampler
from cag_runtime.times import DAY_S, parse_zone
from cag_training.diary import has_clock, local_days
from cag_training.recording import Recording, recorded_steps
from cag_training.windows import PAPER_STEPS, stretch_quantile

FEWEST_PIECES = 4  # Of a recording with no clock, so that it can be compared with itself.
WEEK_S = 7 * DAY_S


@dataclass(frozen=True)
class Comparison:
    real: Floats  # (homes, days, slots), with NaN where nothing was recorded.
    generated: Floats  # (rounds, homes, days, slots). Each round has one twin of every home.
    period_s: float
    dates: Ints | None  # (days,) since 1970: those on which some home was recorded. None for pieces.
    temperature_c: Floats  # (days,): the mean outdoors, or NaN where the data has none.


def compare(
    sampler: Sampler,
    names: Sequence[str],
    homes: Sequence[Recording],
    weathers: Sequence[DailyWeather | None],
    rounds: int,
    seed: int,
    like: Comparison | None = None,
    least_days: float = 0,
) -> Comparison:
    """Generate the sum of the appliances `names`, `rounds` times for each home and in its weather.

    There are more rounds if that gives fewer than `least_days` days in all. The homes share one period,
    origin and zone. Their pieces, if any, are as long as the days of `like`.
    """
    first, steps, timed = homes[0], recorded_steps(*homes), homes[0].origin_s is not None
    wants_dates = like.dates is not None if like else len(homes) > 1 or sampler.has_clock or has_clock(first)
    if wants_dates and timed:
        slots, (dates, places) = slots_a_day(first), places_in_days(first, steps)
    else:
        slots = like.real.shape[2] if like else piece_steps(first)
        dates, places = None, places_in_pieces(steps, slots)
    days = int(places.max()) // slots + 1
    rounds = max(rounds, math.ceil(least_days * slots_a_day(first) / (len(homes) * days * slots)))
    # Measuring them takes about two more copies.
    check_memory(3 * (1 + rounds) * len(homes) * days * slots, "give a longer --period, or fewer --days")

    watts = np.full((1 + rounds, len(homes), days * slots), np.nan, np.float32)
    by_weather: dict[DailyWeather | None, list[int]] = {}
    for number, (home, weather) in enumerate(zip(homes, weathers, strict=True)):
        watts[0, number, places[steps.searchsorted(recorded_steps(home))]] = home.watts
        by_weather.setdefault(weather, []).append(number)
    profiles = 0
    for weather, group in by_weather.items():
        own = recorded_steps(*(homes[number] for number in group))
        request = _request(sampler, names, first, int(own[-1]) + 1, weather, seed)
        request = replace(request, first=profiles, n=rounds * len(group))
        twins = _generate(sampler, request, own) if timed else _at_any_time(sampler, request)[:, own]
        watts[1:, np.c_[group], places[steps.searchsorted(own)]] = twins.reshape(rounds, len(group), -1)
        profiles += request.n
    watts[1:, np.isnan(watts[0])] = np.nan
    by_day = watts.reshape(1 + rounds, len(homes), days, slots)
    known_c = [np.where(x.covers(dates), x.on(dates), np.nan) for x in by_weather if x and dates is not None]
    temperature_c = pd.DataFrame(known_c, columns=range(days), dtype=float).mean().to_numpy()
    return Comparison(by_day[0], by_day[1:], first.period_s, dates, temperature_c)


def slots_a_day(recording: Recording) -> int:
    return math.ceil(DAY_S / recording.period_s)


def places_in_days(grid: Recording, steps: Ints) -> tuple[Ints, Ints]:
    """The dates of these steps, and where each step lies in a flattened (days, slots) table.

    Slots follow the wall clock, so the hour that autumn repeats falls into the same ones twice.
    """
    slots, (date, time) = slots_a_day(grid), np.divmod(local_days(grid, steps), 1)
    day, dates = pd.factorize(date.astype(np.int64), sort=True)
    return dates, day * slots + (time * DAY_S / grid.period_s).astype(np.int64).clip(max=slots - 1)


def piece_steps(recording: Recording) -> int:
    """The length of a piece: that of the typical stretch, and no more than about a day."""
    day_steps = max(slots_a_day(recording), PAPER_STEPS)
    return min(stretch_quantile(recording, 0.5), day_steps, math.ceil(recording.steps / FEWEST_PIECES))


def places_in_pieces(steps: Ints, slots: int) -> Ints:
    """Where each step lies in a flattened (pieces, slots) table. Every stretch ends with a piece."""
    lengths = np.diff(np.flatnonzero(np.diff(steps) > 1), prepend=-1, append=len(steps) - 1)
    places: Ints = np.arange(len(steps)) + (-lengths % slots).cumsum().repeat(lengths)
    return places


def _request(
    sampler: Sampler,
    names: Sequence[str],
    grid: Recording,
    steps: int,
    weather: DailyWeather | None,
    seed: int,
) -> Request:
    """For so many steps from step 0 of the grid. Days that the weather lacks get the model's climate."""
    period_s, origin_s, tz = grid.period_s, grid.origin_s, grid.tz
    start = None if origin_s is None else datetime.fromtimestamp(origin_s, parse_zone(tz))
    request = sampler.request(seed=seed, start=start, period=period_s, tz=tz, appliances=names, total=True)
    request = replace(request, steps=steps)
    if not weather or origin_s is None:
        return request
    dates = request.span.clock.days(0, request.steps)
    loads, means_c = [sampler.loads[name] for name in names], weather.on(dates)
    if climate := next(filter(None, (x.model.manifest.appliances[x.appliance].climate for x in loads)), None):
        means_c = np.where(weather.covers(dates), means_c, draw_temperature(climate, seed, dates))
    return replace(request, weather=DailyWeather(int(dates[0]), tuple(means_c.tolist())))


def _generate(sampler: Sampler, request: Request, steps: Ints) -> Floats:
    """(n, len(steps)): the watts at these steps. Gaps of over a week are skipped."""
    parts = []
    for run in np.split(steps, np.flatnonzero(np.diff(steps) * request.period_s > WEEK_S) + 1):
        part = replace(request, offset=int(run[0]), steps=int(run[-1] - run[0]) + 1)
        parts.append(sampler.generate(part)["total"][:, run - run[0]])
    return np.hstack(parts)


def _at_any_time(sampler: Sampler, request: Request) -> Floats:
    """(n, steps) for data that has no timestamps, and so could be from any day of the week and any hour."""
    per_week = math.ceil(WEEK_S / (request.steps * request.period_s)) if sampler.has_clock else 1
    weeks = replace(request, n=math.ceil(request.n / per_week), steps=per_week * request.steps)
    watts = sampler.generate(weeks)["total"].reshape(-1, request.steps)
    return np.random.default_rng(request.seed).permutation(watts)[: request.n]
