"""Arrivals: when someone would use an appliance. Times are wall-clock milliseconds since 1970."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys, firsts_of
from cag_runtime.clock import DAY_MS, HOUR_MS, SATURDAY, weekdays
from cag_runtime.draws import derive, uniform
from cag_runtime.homes.climate import time_of_year
from cag_runtime.model.schedules import Habit
from cag_runtime.planning.activity import ActiveHazard
from cag_runtime.planning.chains import Calendar
from cag_runtime.planning.plans import NEVER

# The habits' weeks lie on one line, and their summed hazards on another, with room between them.
WEEKS_APART_MS, SUMS_APART = 8 * DAY_MS, 2


class Hazards:
    """A week of each habit in each season: the hazard summed from Monday, as a share of the week's."""

    def __init__(self, habits: Sequence[Habit]) -> None:
        self._seasons = np.array([len(habit.hazard) // 2 for habit in habits])
        self._first_weeks = firsts_of(self._seasons)
        weeks = [(x.borders_s, hazard) for x in habits for hazard in np.split(x.hazard, len(x.hazard) // 2)]
        borders_ms, sums, at_midnight, weekly = [], [], [], []
        for number, (borders_s, hazard) in enumerate(weeks):
            of_day_ms = borders_s * 1000
            of_week_ms = np.append(np.arange(7)[:, None] * DAY_MS + of_day_ms[:-1], 7 * DAY_MS)
            by_weekday = hazard[(np.arange(7) >= SATURDAY).astype(int)]
            summed = np.r_[0, (by_weekday * np.diff(of_day_ms) / HOUR_MS).cumsum()]
            weekly.append(max(summed[-1], 1e-30))
            borders_ms.append(of_week_ms + number * WEEKS_APART_MS)
            sums.append(summed / weekly[-1] + number * SUMS_APART)
            at_midnight.append(sums[-1][:: hazard.shape[1]])
        self.borders_ms, self.sums = np.concatenate(borders_ms), np.concatenate(sums)
        self.at_midnight, self.weekly = np.array(at_midnight), np.array(weekly)
        self.daily = (
            np.diff(self.at_midnight) * self.weekly[:, None]
        )  # (weeks, 7): the arrivals at a rate of 1.

    def weeks(self, habits: Ints, days: Ints) -> Ints:
        """(profiles, days): the week that holds on each day, for the number of each profile's habit."""
        season = (time_of_year(days) * self._seasons[habits, None]).astype(np.int64)
        return np.asarray(self._first_weeks[habits, None] + season)

    def by_step(self, habit: int, steps: int) -> Floats:
        """(2, steps): one habit's mean hazard over even steps of a working day, and of a weekend day."""
        borders_ms = np.linspace(0, DAY_MS, steps + 1) + np.array([[0], [SATURDAY * DAY_MS]])
        weeks = self._first_weeks[habit] + np.arange(self._seasons[habit])[:, None, None]
        sums = np.interp(borders_ms + weeks * WEEKS_APART_MS, self.borders_ms, self.sums)
        return np.asarray(np.diff(sums).mean(axis=0))


class Arrivals:
    """A Poisson process through each day of a calendar, given that it brings at least one arrival."""

    def __init__(
        self,
        hazards: Hazards,
        calendar: Calendar,
        rates: Floats,
        keys: Keys,
        step_ms: int,
        active: ActiveHazard | None,
    ) -> None:
        """`rates` is (profiles, days): the factor on the hazard. Each profile has a key."""
        self._hazards, self._step_ms, self._active = hazards, step_ms, active
        week, weekday = hazards.weeks(calendar.schedule, calendar.days), weekdays(calendar.days)
        # These are all (profiles, days). All but the midnights lie on the line of the summed hazards.
        self._midnights_ms = week * WEEKS_APART_MS + weekday * DAY_MS
        self._before = hazards.at_midnight[week, weekday]
        self._daily = (hazards.at_midnight[week, weekday + 1] - self._before).clip(1e-30)
        self._spacing = 1 / np.maximum(rates * hazards.weekly[week], 1e-30)  # After the first.
        any_chance = -np.expm1(-rates * hazards.daily[week, weekday])
        draws = uniform(derive(derive(keys, NEVER)[:, None], calendar.days))
        first = self._before - np.log1p(-draws * any_chance) * self._spacing
        self._first = np.where(any_chance > 0, first, np.inf)

    def next(self, cell: Ints, now: Ints, draws: Floats) -> tuple[Ints, Bools]:
        """The next arrival after `now`, as `blocks.Waiting` describes."""
        midnight, hazards, active = _rounded_down(now, DAY_MS), self._hazards, self._active
        time = now - midnight
        if active:  # The day has as many arrivals as ever, at other times.
            before, daily = self._before.take(cell), self._daily.take(cell)
            due = self._due(cell, before + daily * active.share_by(cell, time), draws)
            start, opens = active.time_of(cell, (due - before) / daily)
        else:
            in_week_ms = self._midnights_ms.take(cell)
            due = self._due(cell, np.interp(in_week_ms + time, hazards.borders_ms, hazards.sums), draws)
            start = np.interp(due, hazards.sums, hazards.borders_ms).astype(np.int64) - in_week_ms
            opens = start < DAY_MS
        return midnight + np.where(
            opens, np.maximum(_rounded_down(start, self._step_ms), time), DAY_MS
        ), opens

    def _due(self, cell: Ints, summed: Floats, draws: Floats) -> Floats:
        """The summed hazard at the next arrival, from that of now."""
        first = self._first.take(cell)
        return np.where(summed < first, first, summed - np.log(draws) * self._spacing.take(cell))


def _rounded_down(times: Ints, step: int) -> Ints:
    """NumPy divides several times faster than it takes a remainder."""
    rounded: Ints = times // step * step
    return rounded
