"""Trying a schedule out on the recording's own days, to compare what it plans with what was recorded."""

from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.clock import DAY_MS, Clock
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.days import DayKinds
from cag_runtime.homes.home import Home
from cag_runtime.homes.span import Span
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle, Days, Habit
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.times import DAY_S
from cag_training.diary import HOURS, Diary, covers_a_year
from cag_training.homes.setting import Setting
from cag_training.recording import Recording

FOLDED_DAYS = 14  # Without seasons or weather, all recorded days are laid over so many.
CLOCKLESS_DAYS = 4
MOST_PLANNED_DAYS = 40_000
MOST_PROFILES = 8000


@dataclass(frozen=True)
class Trial:
    """The days at home that were recorded, hour by hour."""

    first_day: int
    recorded: Floats  # (days, 24): how many times each hour was.
    real_w: Floats  # (days, 24): the mean power in it.
    step_ms: int
    weather: DailyWeather | None = None

    @classmethod
    def of(cls, recording: Recording, day_model: Days | None, setting: Setting) -> "Trial":
        """`day_model` is None for a recording with no clock.

        It is then spread evenly over days of its own length.
        """
        if day_model is None:
            cells = np.ones((CLOCKLESS_DAYS, HOURS))
            return cls(0, cells, cells * recording.watts.mean(dtype=float), max(DAY_MS // recording.steps, 1))
        diary = Diary.of(recording)
        day = diary.days - diary.days[0]
        if day_model.effects is None and not covers_a_year(diary.days):
            day %= FOLDED_DAYS
        at_home = diary.recorded * ~np.isin(diary.days, setting.away_days)[:, None]
        recorded, energy = np.zeros((2, max(day.max() + 1, FOLDED_DAYS), HOURS))
        np.add.at(recorded, day, at_home)
        np.add.at(energy, day, at_home * diary.mean_w)
        step_ms = round(recording.period_s * 1000)
        return cls(int(diary.days[0]), recorded, energy / recorded.clip(1e-9), step_ms, setting.weather)

    @property
    def days(self) -> Ints:
        return self.first_day + np.arange(len(self.recorded))

    @property
    def temperature_c(self) -> Floats | None:
        return self.weather.on(self.days) if self.weather else None

    def whole_year(self) -> "Trial":
        """One that counts every hour of 52 weeks alike, and has no recording to compare with."""
        return Trial(self.first_day, np.ones((364, HOURS)), np.zeros((364, HOURS)), self.step_ms)

    def span(self, seed: int, profiles: int) -> Span:
        clock = Clock(self.step_ms, self.first_day * DAY_MS, None)
        return Span(seed, 0, profiles, 0, len(self.recorded) * DAY_MS // self.step_ms, clock, self.weather)

    def plan(
        self, schedule: Habit | Cycle, programs: tuple[Program, ...], seed: int, profiles: int
    ) -> PlannedUses:
        span = self.span(seed, profiles)
        schedule = replace(schedule, days=_forgetful(schedule.days))
        planner = (
            HabitPlanner([schedule], [programs])
            if isinstance(schedule, Habit)
            else CyclePlanner([schedule], [programs])
        )
        return planner.plan(span, span.keys("trial"), np.zeros(profiles, np.int64), Home())

    def kinds(self, days: Days, seed: int, profiles: int) -> Ints:
        """(profiles, days): the kinds of day in the plan with this seed."""
        first = np.zeros(profiles, np.int64)
        return DayKinds([_forgetful(days)]).draw(first, Home(), self.span(seed, profiles), self.days)

    def profiles_for(self, uses: int, per_day: float) -> int:
        """How many profiles hold about so many uses."""
        days = min(uses / max(per_day, 1e-9), MOST_PLANNED_DAYS)
        return int(np.clip(np.ceil(days / len(self.recorded)), 1, MOST_PROFILES))

    def hours(self, steps: Ints) -> Floats:
        return steps * (self.step_ms / 1000 / DAY_S * HOURS)

    def weights(self, steps: Ints) -> Floats:
        """How often the hour of each step was recorded; 0 before the first."""
        weights: Floats = self.recorded.take(self.hours(steps).astype(np.int64), mode="clip") * (steps >= 0)
        return weights

    def hourly_w(self, start: Ints, stop: Ints, watts: Floats) -> Floats:
        """(days, 24): the mean power in each hour, of all these blocks of steady watts together."""
        size = self.recorded.size
        edges, rises = self.hours(np.r_[start, stop]).clip(0, size), np.r_[watts, -watts]
        after = np.ceil(edges).astype(np.int64)
        energy = totals(after, rises, size + 1).cumsum() * np.arange(size + 1)
        energy -= totals(after, rises * edges, size + 1).cumsum()
        return np.asarray(np.diff(energy).reshape(self.recorded.shape))

    def mean_day(self, hourly_w: Floats) -> Floats:
        """What each hour of the day adds to the mean power, over the hours that were recorded."""
        parts: Floats = (hourly_w * self.recorded).sum(axis=0) / self.recorded.sum()
        return parts


def _forgetful(days: Days) -> Days:
    """Days that forget each other have the same totals, and reach them with far less chance."""
    return replace(days, memory=np.array([1.0, 0, 0]))
