"""Trying a schedule out on the recording's own days, to compare what it plans with what was recorded.

Power here is that above standby.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import DAY_MS, HOUR_MS, Clock
from cag_runtime.homes.days import DayKinds
from cag_runtime.homes.home import Home
from cag_runtime.homes.span import Span
from cag_runtime.model.schedules import Cycle, Days, Habit
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.plans import PlannedUses
from cag_training.diary import HOURS
from cag_training.scheduling.evidence import Evidence

MOST_MADE_UP = 1.25  # The other uses make up for the energy of those left out, by at most this factor.
LARGEST_DAY_SHARE = 0.7  # Of the energy in one hour of the day.


class PlanTotals(NamedTuple):
    """What a plan comes to in the hours that were recorded, or what the recording itself does."""

    energy_wh: Floats  # (days, 24): of one profile, on average.
    counts: Floats  # (kinds of day, programs): the uses.


class Trial:
    """The days at home that were recorded."""

    def __init__(self, evidence: Evidence, day_model: Days, kinds: Ints) -> None:
        """`kinds` are those of the diary's days."""
        self.evidence, recording, setting = evidence, evidence.recording, evidence.setting
        if evidence.usage.clock:
            diary, self._step_ms = evidence.diary, round(recording.period_s * 1000)
            days, mean_w = diary.days, diary.mean_w
            recorded = diary.recorded * ~np.isin(days, setting.away_days)[:, None]
            if day_model.effects is None and not evidence.seasonal:  # Only weekdays count, so gaps can close.
                days = days[0] + np.r_[0, (np.diff(days) - 1) % 7 + 1].cumsum()
        else:  # Any days will do, if each is as long as the recording.
            days, recorded = np.arange(7), np.ones((7, HOURS))
            mean_w, self._step_ms = recording.watts.mean(dtype=float), max(DAY_MS // recording.steps, 1)
        self.days = np.arange(days[0], days[-1] + 1)
        self.temperature_c = setting.weather.on(self.days) if setting.weather else None
        self.recorded, energy_wh = np.zeros((2, len(self.days), HOURS))  # The share of each hour that counts.
        self.recorded[days - days[0]] = recorded
        wanted = min(evidence.kept_energy * MOST_MADE_UP, 1)
        energy_wh[days - days[0]] = recorded * (mean_w - evidence.usage.idle_w) * wanted
        self._uses_per_day = len(evidence.starts) * DAY_MS / self._step_ms / recording.steps

        counts = np.full((day_model.kinds, len(evidence.programs)), 1e-3 / day_model.kinds)
        at_home = ~np.isin(np.floor(evidence.starts), setting.away_days)
        np.add.at(counts, (evidence.kinds_of_uses(kinds), evidence.program_of), at_home)
        self.real = PlanTotals(energy_wh, counts)

    def hourly_lack(self, planned: PlanTotals) -> Floats:
        """Per hour of the day: the logarithm of its recorded share of the energy over the planned.

        It is 0 for an hour whose energy is mostly one day's doing, which a model must not show.
        """
        real, made = (x.energy_wh.sum(axis=0).clip(1e-9) for x in (self.real, planned))
        slight = 0.2 / HOURS  # Hours with next to no energy are never far off.
        lack = np.log((real / real.sum() + slight) / (made / made.sum() + slight)).clip(-0.5, 0.5)
        largest = self.real.energy_wh.max(axis=0)
        common = largest <= np.maximum(LARGEST_DAY_SHARE * real, slight / 2 * real.sum())
        return np.asarray(lack * common * (self.evidence.hourly_slots == HOURS))

    def plan(self, schedule: Habit | Cycle, seed: int, size: int) -> PlanTotals:
        """As many profiles as hold about `size` uses or `size` days, whichever are fewer."""
        profiles = math.ceil(size / max(self._uses_per_day, 1) / len(self.days))
        clock = Clock(self._step_ms, int(self.days[0]) * DAY_MS, None)
        steps = len(self.days) * DAY_MS // self._step_ms
        span = Span(seed, 0, profiles, 0, steps, clock, self.evidence.setting.weather)
        # Days that forget each other have the same totals, and reach them with far less chance.
        schedule = replace(schedule, days=replace(schedule.days, memory=np.array([1.0, 0, 0])))
        first = np.zeros(profiles, np.int64)
        planner: Any = HabitPlanner if isinstance(schedule, Habit) else CyclePlanner
        uses = planner([schedule], [self.evidence.programs]).plan(span, span.keys("trial"), first, Home())
        kinds = DayKinds([schedule.days]).draw(first, Home(), span, self.days)

        day, hour = np.divmod(uses.start.clip(0) * self._step_ms // HOUR_MS, HOURS)
        counts = np.zeros((schedule.days.kinds, len(self.evidence.programs)))
        seen = self.recorded[day, hour] * (uses.start >= 0)
        np.add.at(counts, (kinds[uses.profile, day], uses.program), seen)
        return PlanTotals(self._hourly_w(uses, profiles) * self.recorded, counts)

    def _hourly_w(self, uses: PlannedUses, profiles: int) -> Floats:
        """(days, 24): the profiles' mean power in each hour, with each use at its program's mean."""
        hours = self.recorded.size
        start, stop = (np.array([uses.start, uses.stop]) * self._step_ms / HOUR_MS).clip(0, hours)
        # With the profiles end to end, the energy so far rises along straight lines between these times.
        times = (np.column_stack([start, stop]) + uses.profile[:, None] * hours).ravel()
        so_far = np.r_[0, np.cumsum(self.evidence.program_w[uses.program] * (stop - start))].repeat(2)
        on_the_hour = np.interp(np.arange(profiles * hours + 1), np.r_[0, times], so_far[:-1])
        return np.asarray(np.diff(on_the_hour).reshape(profiles, -1, HOURS).mean(axis=0))
