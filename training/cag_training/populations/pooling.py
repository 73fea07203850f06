"""Pooling homes that are alike into one recording, so that one ordinary fit learns their make.

Their weeks are dealt out over one calendar. Neighbouring weeks come from different homes, so what sets
a home apart is not taken for a season.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import DAY_MS, HOUR_MS, THURSDAY, Clock
from cag_runtime.homes.climate import YEAR_DAYS, DailyWeather
from cag_runtime.times import DAY_S, parse_zone
from cag_training.diary import covers_a_year, has_clock
from cag_training.homes.traits import CROWD
from cag_training.populations.measuring import Owner
from cag_training.recording import Recording, Stretch

MOST_STEPS, MOST_WEEKS = 3_000_000, 1000  # Of one make, which bounds the time and the memory of its fit.
SEASONAL_WEEKS = 16  # Homes that are typically recorded for less cannot tell a season from a home.


class Week(NamedTuple):
    home: int
    number: int  # From the week that holds day 0, a Thursday.
    stretches: list[Stretch]  # With steps counted from its start.


def pool(owners: list[Owner], seed: int) -> tuple[Recording, Ints, DailyWeather | None]:
    """The recording at a common power, its days away and its weather.

    It runs by the homes' wall clocks, which it calls UTC. Weeks are cut on Mondays, at the quietest hour.
    """
    first, period_s = owners[0], owners[0].recording.period_s
    if len(owners) == 1:
        return first.recording, first.away_days, first.weather
    weights, power_w = np.array([(x.weight, x.measures.power_w) for x in owners]).T
    gains = (np.average(power_w, weights=weights) / power_w).astype(np.float32)
    # Two homes cannot hide each other, so they lose nothing by being taken whole.
    shares = weights / weights.max() if len(owners) >= CROWD else np.ones(len(owners))
    if not all(has_clock(owner.recording) for owner in owners):
        return _end_to_end(owners, gains, shares), np.zeros(0, np.int64), None
    cut_h = int(np.mean([owner.measures.routine for owner in owners], axis=0).argmin())
    by_home = [_weeks(home, owner, cut_h) for home, owner in enumerate(owners)]
    weeks = _dealt(by_home, shares, int(np.clip(MOST_STEPS * period_s / (7 * DAY_S), 1, MOST_WEEKS)), seed)
    numbers = np.array([week.number for week in weeks])
    seasonal = np.median([len(x) for x in by_home]) >= SEASONAL_WEEKS and covers_a_year(_days_of(numbers))
    # Otherwise they fill only half of each year, or the fit would take their order for a season.
    places = _in_season(numbers if seasonal else numbers.min() + np.arange(len(weeks)) % int(YEAR_DAYS / 14))

    stretches, homes = [], []
    for place, week in sorted(zip(places.tolist(), weeks, strict=True)):
        begin = round(((place * 7 - THURSDAY) * DAY_S + cut_h * 3600) / period_s)
        stretches += [Stretch(begin + x.start, x.watts * gains[week.home]) for x in week.stretches]
        homes += [week.home] * len(week.stretches)
    recording = Recording(first.recording.name, tuple(stretches), period_s, 0.0, "UTC", tuple(homes))
    own_days, days = (_days_of(x).reshape(-1, 7) for x in (numbers, places))
    theirs = [owners[week.home] for week in weeks]
    away = np.array([np.isin(x, owner.away_days) for x, owner in zip(own_days, theirs, strict=True)])
    return recording, np.sort(days[away]), _moved_weather(theirs, own_days, days)


def _days_of(weeks: Ints) -> Ints:
    return (weeks[:, None] * 7 - THURSDAY + np.arange(7)).ravel()


def _weeks(home: int, owner: Owner, cut_h: int) -> list[Week]:
    recording = owner.recording
    clock = Clock.starting(recording.origin_s or 0, recording.period_s, parse_zone(recording.tz))
    days = clock.days(recording.stretches[0].start, recording.stretches[-1].stop)
    numbers = np.arange(days[0] // 7 - 2, days[-1] // 7 + 3)
    borders = clock.steps((numbers * 7 - THURSDAY) * DAY_MS + round((cut_h + owner.shift_h) * HOUR_MS))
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


def _dealt(by_home: list[list[Week]], shares: Floats, most: int, seed: int) -> list[Week]:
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
        years = int((numbers.min() - number) * 7 / YEAR_DAYS)
        while (place := number + round(years * YEAR_DAYS / 7)) in taken:
            years += 1
        taken[place] = None
    return np.array(list(taken))


def _moved_weather(owners: list[Owner], own_days: Ints, days: Ints) -> DailyWeather | None:
    """Each has a row per week."""
    line = np.arange(days.min(), days.max() + 1)
    means_c = np.full(len(line), np.nan)
    for owner, own, moved in zip(owners, own_days, days, strict=True):
        if owner.weather:
            means_c[moved - line[0]] = np.where(owner.weather.covers(own), owner.weather.on(own), np.nan)
    if not (known := np.isfinite(means_c)).any():
        return None
    bridged = np.interp(line, line[known], means_c[known])
    return DailyWeather(int(line[0]), tuple(bridged.tolist()), tuple(line[~known].tolist()))


def _end_to_end(owners: list[Owner], gains: Floats, shares: Floats) -> Recording:
    stretches, homes, at = [], [], 0
    for home, owner in enumerate(owners):
        end = at + math.ceil(shares[home] * min(MOST_STEPS // len(owners), owner.recording.steps))
        for stretch in owner.recording.stretches:
            if at < end:
                stretches.append(Stretch(at, stretch.watts[: end - at] * gains[home]))
                homes.append(home)
                at = stretches[-1].stop + 1
    return replace(owners[0].recording, stretches=tuple(stretches), origin_s=None, homes=tuple(homes))
