"""The kind of each profile's each day, for an appliance: empty, quiet, busy, or away."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints, padded
from cag_runtime.clock import weekdays
from cag_runtime.draws import derive, root
from cag_runtime.homes.climate import log_factors
from cag_runtime.homes.demand import spread_draws
from cag_runtime.homes.home import Home
from cag_runtime.homes.memory import lasting_normal
from cag_runtime.homes.span import Span
from cag_runtime.model.schedules import Days


class DayKinds:
    """Its methods take the `schedule` of each profile, by its number, and consecutive local days.

    They return (profiles, days).
    """

    def __init__(self, models: Sequence[Days]) -> None:
        self._models, self.away = models, np.array([model.kinds - 1 for model in models])
        self._empty, self._noise = np.array([x.empty for x in models]), np.array([[x.noise] for x in models])
        self._borders = padded([model.borders for model in models], np.inf)
        self.scalable = np.array([model.scalable for model in models])
        self._alternation = np.array([[model.alternation] for model in models])
        self._memory = np.array([model.memory for model in models])
        # Each schedule's weights on the daily draws that a home's appliances share; NaN for none.
        self._names = sorted({name for model in models for name in model.shared})
        self._weights = np.array([[x.shared.get(name, np.nan) for name in self._names] for x in models])

    def draw(self, schedule: Ints, home: Home, span: Span, days: Ints, more: Floats | None = None) -> Ints:
        """`more` is the factor on each day's chance not to be empty."""
        draws, added = self._draws(schedule, span, days), self._effects(schedule, home, span, days)
        if more is not None:
            draws = spread_draws(draws, more)
        levels, cells = added + self._noise[schedule] * draws, (schedule[:, None], weekdays(days))
        kinds = 1 + (levels[..., None] > self._borders[cells]).sum(axis=2)
        kinds[added + draws < self._empty[cells]] = 0
        return np.where(home.is_away(span, days), self.away[schedule, None], kinds)

    def empty_below(self, schedule: Ints, home: Home, span: Span, days: Ints) -> Floats:
        """The draw under which a day is empty."""
        added = self._effects(schedule, home, span, days)
        return np.asarray(self._empty[schedule[:, None], weekdays(days)] - added)

    def _effects(self, schedule: Ints, home: Home, span: Span, days: Ints) -> Floats:
        added, temperature_c = np.zeros((span.n, len(days))), home.dates(span, days).temperature_c
        for number in np.unique(schedule).tolist():
            model, theirs = self._models[number], schedule == number
            rates = home.parameters.rate[theirs, None] if home.parameters and model.scalable else 1.0
            added[theirs] = day_shifts(model, days, temperature_c, rates)
        return added

    def _draws(self, schedule: Ints, span: Span, days: Ints) -> Floats:
        """Appliances that weight the same draws tend to be busy on the same days."""
        profile, name = np.isfinite(self._weights[schedule]).nonzero()
        roots = np.concatenate([root(span.seed, each, "day") for each in self._names])
        keys, own = derive(roots[name], span.numbers[profile]), schedule[profile]
        draws = lasting_normal(keys, np.r_[days[0] - 1, days], self._memory[own])
        firsts = profile.searchsorted(np.arange(span.n))
        sums = np.add.reduceat(self._weights[own, name, None] * draws, firsts)
        alternation = self._alternation[schedule]
        return np.asarray((sums[:, 1:] - alternation * sums[:, :-1]) / np.hypot(1, alternation))


def day_shifts(model: Days, days: Ints, temperature_c: Floats | None, scale: Floats | float = 1.0) -> Floats:
    """What the season and the weather add to each day's draw, if its expected energy is scaled so much."""
    if model.effects is None:
        return np.zeros(len(days))
    logs = log_factors(model.effects, days, temperature_c) + np.log(np.maximum(scale, 1e-9))
    return logs if model.shifts is None else np.asarray(np.interp(logs, *model.shifts))
