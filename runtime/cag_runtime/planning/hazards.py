"""When the wish to use an appliance comes. Times are wall-clock milliseconds since 1970."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.draws import derive, uniform
from cag_runtime.model.schedules import Habit
from cag_runtime.planning.activity import ActiveHazard
from cag_runtime.planning.calendar import DAY_MS, HOUR_MS, SATURDAY, weekdays
from cag_runtime.planning.chains import Calendar
from cag_runtime.planning.spans import NEVER

# The habits' weeks lie on one line, and their summed hazards on another, with room between them.
WEEKS_APART_MS, SUMS_APART = 8 * DAY_MS, 2


class Hazards:
    """Each habit's hazard, summed from Monday's midnight on, as a share of its week's."""

    def __init__(self, habits: Sequence[Habit]) -> None:
        borders_ms, sums, at_midnight, weekly = [], [], [], []
        for number, habit in enumerate(habits):
            of_day_ms = habit.borders_s * 1000
            of_week_ms = np.append(np.arange(7)[:, None] * DAY_MS + of_day_ms[:-1], 7 * DAY_MS)
            by_weekday = habit.hazard[(np.arange(7) >= SATURDAY).astype(int)]
            summed = np.r_[0, (by_weekday * np.diff(of_day_ms) / HOUR_MS).cumsum()]
            weekly.append(max(summed[-1], 1e-30))
            borders_ms.append(of_week_ms + number * WEEKS_APART_MS)
            sums.append(summed / weekly[-1] + number * SUMS_APART)
            at_midnight.append(sums[-1][:: habit.hazard.shape[1]])
        self.borders_ms, self.sums = np.concatenate(borders_ms), np.concatenate(sums)
        self.at_midnight, self.weekly = np.array(at_midnight), np.array(weekly)[:, None]
        self.daily = np.diff(self.at_midnight) * self.weekly  # (habits, 7): the wishes at a rate of 1.

    def by_step(self, habit: int, steps: int) -> Floats:
        """(2, steps): one habit's hazard over even steps of a working day, and of a day at the weekend."""
        borders_ms = np.linspace(0, DAY_MS, steps + 1) + np.array([[0], [SATURDAY * DAY_MS]])
        return np.asarray(np.diff(np.interp(borders_ms + habit * WEEKS_APART_MS, self.borders_ms, self.sums)))


class Wishes:
    """A Poisson process through each day of a calendar, given that it brings at least one wish."""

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
        habit, weekday = calendar.schedule[:, None], weekdays(calendar.days)
        # These are all (profiles, days). All but the midnights lie on the line of the summed hazards.
        self._midnights_ms = habit * WEEKS_APART_MS + weekday * DAY_MS
        self._before = hazards.at_midnight[habit, weekday]
        self._daily = (hazards.at_midnight[habit, weekday + 1] - self._before).clip(1e-30)
        self._spacing = 1 / np.maximum(rates * hazards.weekly[calendar.schedule], 1e-30)  # After the first.
        any_chance = -np.expm1(-rates * hazards.daily[habit, weekday])
        draws = uniform(derive(derive(keys, NEVER)[:, None], calendar.days))
        first = self._before - np.log1p(-draws * any_chance) * self._spacing
        self._first = np.where(any_chance > 0, first, np.inf)

    def next(self, cell: Ints, now: Ints, draws: Floats) -> tuple[Ints, Bools]:
        """The next wish after `now`, as `walker.Waiting` describes."""
        midnight, hazards, active = _rounded_down(now, DAY_MS), self._hazards, self._active
        time = now - midnight
        if active:  # The day has as many wishes as ever, at other times.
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
        """The summed hazard at the next wish, from that of now."""
        first = self._first.take(cell)
        return np.where(summed < first, first, summed - np.log(draws) * self._spacing.take(cell))


def _rounded_down(times: Ints, step: int) -> Ints:
    """NumPy divides several times faster than it takes a remainder."""
    rounded: Ints = times // step * step
    return rounded
