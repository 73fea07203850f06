"""Pooling homes that are alike into one recording, so that one ordinary fit learns their make.

Their weeks are dealt out over one calendar. Neighbouring weeks come from different homes, so what sets
a home apart is not taken for a season.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import DAY_MS, HOUR_MS, Clock
from cag_runtime.homes.climate import YEAR_DAYS, DailyWeather
from cag_runtime.times import DAY_S, parse_zone
from cag_training.diary import covers_a_year, has_clock
from cag_training.recording import Recording, Stretch

MOST_STEPS, MOST_WEEKS = 3_000_000, 1000  # Of one make, which bounds the time and the memory of its fit.
MONDAY = 4  # The first, in days since 1970.
YEAR_WEEKS = YEAR_DAYS / 7
SEASONAL_WEEKS = 16  # Homes that are typically recorded for less cannot tell a season from a home.


@dataclass(frozen=True)
class Member:
    recording: Recording
    gain: float  # The factor that brings it to the common power.
    shift_h: float  # How much later than the common routine its own runs.
    away_days: Ints
    weather: DailyWeather | None
    weight: float  # The share of its weeks that is taken.


class Pool(NamedTuple):
    recording: Recording  # By the homes' wall clocks, which it calls UTC.
    away_days: Ints
    weather: DailyWeather | None


class Week(NamedTuple):
    home: int
    number: int
    stretches: list[Stretch]  # With steps counted from its start.


def pool(members: list[Member], routine: Floats, seed: int) -> Pool:
    """Weeks are cut on Mondays, at the quietest hour of `routine`."""
    first = members[0]
    if len(members) == 1:
        return Pool(first.recording, first.away_days, first.weather)
    if not all(has_clock(member.recording) for member in members):
        return Pool(_end_to_end(members), np.zeros(0, np.int64), None)
    period_s, cut_h = first.recording.period_s, int(routine.argmin())
    by_home = [_weeks(home, member, cut_h) for home, member in enumerate(members)]
    weeks = _dealt(
        by_home,
        [x.weight for x in members],
        int(np.clip(MOST_STEPS * period_s / (7 * DAY_S), 1, MOST_WEEKS)),
        seed,
    )
    numbers = np.array([week.number for week in weeks])
    seasonal = np.median([len(x) for x in by_home]) >= SEASONAL_WEEKS and covers_a_year(_days_of(numbers))
    places = _in_season(numbers) if seasonal else numbers.min() + np.arange(len(weeks))

    stretches, homes = [], []
    for place, week in sorted(zip(places.tolist(), weeks, strict=True)):
        begin = round(((place * 7 + MONDAY) * DAY_S + cut_h * 3600) / period_s)
        gain = np.float32(members[week.home].gain)
        stretches += [Stretch(begin + x.start, x.watts * gain) for x in week.stretches]
        homes += [week.home] * len(week.stretches)
    recording = Recording(first.recording.name, tuple(stretches), period_s, 0.0, "UTC", tuple(homes))
    own_days, days = (_days_of(x).reshape(-1, 7) for x in (numbers, places))
    theirs = [members[week.home] for week in weeks]
    away = np.array([np.isin(x, member.away_days) for x, member in zip(own_days, theirs, strict=True)])
    return Pool(recording, np.sort(days[away]), _moved_weather(theirs, own_days, days))


def _days_of(weeks: Ints) -> Ints:
    return (weeks[:, None] * 7 + MONDAY + np.arange(7)).ravel()


def _weeks(home: int, member: Member, cut_h: int) -> list[Week]:
    recording = member.recording
    clock = Clock.starting(recording.origin_s or 0, recording.period_s, parse_zone(recording.tz))
    days = clock.days(recording.stretches[0].start, recording.stretches[-1].stop)
    numbers = np.arange(days[0] // 7 - 2, days[-1] // 7 + 3)
    borders = clock.steps((numbers * 7 + MONDAY) * DAY_MS + round((cut_h + member.shift_h) * HOUR_MS))
    longest = 7 * DAY_MS // clock.step - 1  # A step stays free between two weeks.
    found: dict[int, list[Stretch]] = {}
    for stretch in recording.stretches:
        first, last = borders.searchsorted([stretch.start, stretch.stop - 1], side="right") - 1
        for at in range(first, last + 1):
            begin = int(borders[at])
            lo, hi = max(stretch.start, begin), min(stretch.stop, borders[at + 1], begin + longest)
            if lo < hi:
                watts = stretch.watts[lo - stretch.start : hi - stretch.start]
                found.setdefault(int(numbers[at]), []).append(Stretch(lo - begin, watts))
    return [Week(home, number, stretches) for number, stretches in found.items()]


def _dealt(by_home: list[list[Week]], shares: list[float], most: int, seed: int) -> list[Week]:
    """At most so many weeks, a home at a time in turn. Each home's are spread evenly over its recording."""
    rng, each = np.random.default_rng(seed), max(most // len(by_home), 1)
    turns = []
    for home in rng.permutation(len(by_home))[:most]:
        count = math.ceil(shares[home] * min(each, len(weeks := by_home[home])))
        places = (np.arange(count) + rng.random()) / count
        turns += [(place, weeks[int(place * len(weeks))]) for place in places]
    return [week for _, week in sorted(turns, key=lambda turn: turn[0])]


def _in_season(numbers: Ints) -> Ints:
    """For each week, a free one at the same time of year."""
    taken: dict[int, None] = {}
    for number in numbers.tolist():
        years = int((numbers.min() - number) / YEAR_WEEKS)
        while (place := number + round(years * YEAR_WEEKS)) in taken:
            years += 1
        taken[place] = None
    return np.array(list(taken))


def _moved_weather(members: list[Member], own_days: Ints, days: Ints) -> DailyWeather | None:
    """Each has a row per week."""
    line = np.arange(days.min(), days.max() + 1)
    means_c = np.full(len(line), np.nan)
    for member, own, moved in zip(members, own_days, days, strict=True):
        if member.weather:
            means_c[moved - line[0]] = np.where(member.weather.covers(own), member.weather.on(own), np.nan)
    if not (known := np.isfinite(means_c)).any():
        return None
    bridged = np.interp(line, line[known], means_c[known])
    return DailyWeather(int(line[0]), tuple(bridged.tolist()), tuple(line[~known].tolist()))


def _end_to_end(members: list[Member]) -> Recording:
    stretches, homes, at = [], [], 0
    for home, member in enumerate(members):
        end = at + math.ceil(member.weight * min(MOST_STEPS // len(members), member.recording.steps))
        for stretch in member.recording.stretches:
            if at < end:
                stretches.append(Stretch(at, stretch.watts[: end - at] * np.float32(member.gain)))
                homes.append(home)
                at = stretches[-1].stop + 1
    return replace(members[0].recording, stretches=tuple(stretches), origin_s=None, homes=tuple(homes))
