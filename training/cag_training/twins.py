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
from cag_training.homes.diary import has_clock, local_days
from cag_training.recording import Recording, Stretch
from cag_training.windows import PAPER_STEPS, stretch_lengths, stretch_quantile

FEWEST_PIECES = 4  # Of a recording with no clock, so that it can be compared with itself.
MONTH_S = 32 * DAY_S  # Homes whose recordings begin and end about this near each other are generated at once.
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
    first = homes[0]
    wants_dates = like.dates is not None if like else len(homes) > 1 or sampler.has_clock or has_clock(first)
    if wants_dates and first.origin_s is not None:
        slots, (dates, places) = slots_a_day(first), places_in_days(homes)
    else:
        slots = like.real.shape[2] if like else piece_steps(first)
        dates, places = None, [places_in_pieces(home, slots) for home in homes]
    days = max(int(own.max()) for own in places) // slots + 1
    rounds = max(rounds, math.ceil(least_days * slots_a_day(first) / (len(homes) * days * slots)))
    # Measuring them takes about two more copies.
    check_memory(3 * (1 + rounds) * len(homes) * days * slots, "give a longer --period, or fewer --days")

    watts = np.full((1 + rounds, len(homes), days * slots), np.nan, np.float32)
    for number, home in enumerate(homes):
        watts[0, number, places[number]] = home.watts
    profiles = 0
    for group in _similar_homes(homes, weathers):
        recordings = [homes[number] for number in group]
        request = _request(sampler, names, recordings, weathers[group[0]], seed)
        request = replace(request, first=profiles, n=rounds * len(group))
        for number, twins in zip(group, _twins(sampler, request, recordings), strict=True):
            watts[1:, number, places[number]] = twins
        profiles += request.n
    by_day = watts.reshape(1 + rounds, len(homes), days, slots)
    temperature_c = np.full(days, np.nan) if dates is None else _mean_temperature(weathers, dates)
    return Comparison(by_day[0], by_day[1:], first.period_s, dates, temperature_c)


def slots_a_day(recording: Recording) -> int:
    return math.ceil(DAY_S / recording.period_s)


def recorded_steps(recording: Recording) -> Ints:
    return np.concatenate([np.arange(stretch.start, stretch.stop) for stretch in recording.stretches])


def with_samples(recording: Recording, steps: Ints, watts: Floats) -> Recording:
    """A recording on the same grid that holds these samples, at least one, in place of its own."""
    cuts = np.flatnonzero(np.diff(steps) > 1) + 1
    stretches = map(Stretch, steps[np.append(0, cuts)].tolist(), np.split(watts, cuts))
    return replace(recording, stretches=tuple(stretches))


def places_in_days(homes: Sequence[Recording]) -> tuple[Ints, list[Ints]]:
    """The recorded dates; and per home, where each of its samples lies in a flattened (days, slots) table.

    Slots follow the wall clock, so the hour that autumn repeats falls into the same ones twice.
    """
    slots, dates_of, slots_of = slots_a_day(homes[0]), [], []
    for home in homes:
        date, time = np.divmod(local_days(home, recorded_steps(home)), 1)
        dates_of.append(date.astype(np.int32))
        slots_of.append((time * DAY_S / home.period_s).astype(np.int32).clip(max=slots - 1))
    dates = np.unique(np.concatenate([pd.unique(own) for own in dates_of])).astype(np.int64)
    return dates, [dates.searchsorted(x) * slots + slot for x, slot in zip(dates_of, slots_of, strict=True)]


def piece_steps(recording: Recording) -> int:
    """The length of a piece: that of the typical stretch, and no more than about a day."""
    day_steps = max(slots_a_day(recording), PAPER_STEPS)
    return min(stretch_quantile(recording, 0.5), day_steps, math.ceil(recording.steps / FEWEST_PIECES))


def places_in_pieces(recording: Recording, steps: int) -> Ints:
    """Where each sample lies in a flattened (pieces, steps) table. Every stretch ends with a piece."""
    lengths = stretch_lengths(recording)
    padding = -lengths % steps
    places: Ints = np.arange(lengths.sum()) + padding.cumsum().repeat(lengths)
    return places


def _similar_homes(homes: Sequence[Recording], weathers: Sequence[DailyWeather | None]) -> list[list[int]]:
    """The numbers of the homes, in groups that have one weather and about one span of time."""
    groups: dict[object, list[int]] = {}
    for number, (home, weather) in enumerate(zip(homes, weathers, strict=True)):
        months = [
            step * home.period_s // MONTH_S for step in (home.stretches[0].start, home.stretches[-1].stop)
        ]
        groups.setdefault((weather, *months), []).append(number)
    return list(groups.values())


def _request(
    sampler: Sampler, names: Sequence[str], homes: list[Recording], weather: DailyWeather | None, seed: int
) -> Request:
    """For the steps from 0 to the last recorded one. Days that the weather lacks get the model's climate."""
    period_s, origin_s, tz = homes[0].period_s, homes[0].origin_s, homes[0].tz
    start = None if origin_s is None else datetime.fromtimestamp(origin_s, parse_zone(tz))
    request = sampler.request(seed=seed, start=start, period=period_s, tz=tz, appliances=names, total=True)
    request = replace(request, steps=max(home.stretches[-1].stop for home in homes))
    if not weather or origin_s is None:
        return request
    dates = request.span.clock.days(0, request.steps)
    loads, means_c = [sampler.loads[name] for name in names], weather.on(dates)
    if climate := next(filter(None, (x.model.manifest.appliances[x.appliance].climate for x in loads)), None):
        means_c = np.where(weather.covers(dates), means_c, draw_temperature(climate, seed, dates))
    return replace(request, weather=DailyWeather(int(dates[0]), tuple(means_c.tolist())))


def _twins(sampler: Sampler, request: Request, homes: list[Recording]) -> list[Floats]:
    """Per home, (rounds, samples): a generated value for each recorded one."""
    recorded = recorded_steps(homes[0])
    if len(homes) > 1:
        recorded = np.flatnonzero(np.bincount(np.concatenate([recorded_steps(home) for home in homes])))
    if homes[0].origin_s is None:
        watts = _at_any_time_of_week(sampler, request)[:, recorded]
    else:  # Gaps of over a week are skipped.
        parts = []
        for steps in np.split(recorded, np.flatnonzero(np.diff(recorded) * request.period_s > WEEK_S) + 1):
            part = replace(request, offset=int(steps[0]), steps=int(steps[-1] - steps[0]) + 1)
            parts.append(sampler.generate(part)["total"][:, steps - steps[0]])
        watts = np.hstack(parts)
    return [watts[at :: len(homes), recorded.searchsorted(recorded_steps(x))] for at, x in enumerate(homes)]


def _at_any_time_of_week(sampler: Sampler, request: Request) -> Floats:
    """(n, steps) for data that has no timestamps, and so could be from any day and hour."""
    per_week = math.ceil(WEEK_S / (request.steps * request.period_s)) if sampler.has_clock else 1
    weeks = replace(request, n=math.ceil(request.n / per_week), steps=per_week * request.steps)
    watts = sampler.generate(weeks)["total"].reshape(-1, request.steps)
    return np.random.default_rng(request.seed).permutation(watts)[: request.n]


def _mean_temperature(weathers: Sequence[DailyWeather | None], dates: Ints) -> Floats:
    known = [np.where(x.covers(dates), x.on(dates), np.nan) for x in dict.fromkeys(weathers) if x]
    return pd.DataFrame(known, columns=dates, dtype=float).mean().to_numpy()
