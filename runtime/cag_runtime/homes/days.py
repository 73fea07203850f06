"""The kind of each profile's each day, for an appliance: empty, quiet, busy, or away."""

from collections.abc import Sequence

import numpy as np

from cag_runtime.arrays import Floats, Ints, firsts_of, padded, unroll
from cag_runtime.clock import weekdays
from cag_runtime.draws import derive, root
from cag_runtime.homes.demand import spread_draws
from cag_runtime.homes.effects import log_factors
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
        # A term is one of the shared draws in one schedule's sum. A schedule's terms lie together.
        self._names = sorted({name for model in models for name in model.shared})
        self._term_names = np.array([self._names.index(name) for model in models for name in model.shared])
        self._term_weights = np.array([[weight] for model in models for weight in model.shared.values()])
        self._term_counts = np.array([len(model.shared) for model in models])
        self._first_terms, self._memory = firsts_of(self._term_counts), np.array([x.memory for x in models])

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
        return np.asarray(
            self._empty[schedule[:, None], weekdays(days)] - self._effects(schedule, home, span, days)
        )

    def _effects(self, schedule: Ints, home: Home, span: Span, days: Ints) -> Floats:
        added, temperature_c = np.zeros((span.n, len(days))), home.temperature(span, days)
        for number in np.unique(schedule).tolist():
            model, theirs = self._models[number], schedule == number
            rates = home.parameters.rate[theirs, None] if home.parameters and model.scalable else 1.0
            added[theirs] = day_shifts(model, days, temperature_c, rates)
        return added

    def _draws(self, schedule: Ints, span: Span, days: Ints) -> Floats:
        """Appliances that weight the same draws tend to be busy on the same days."""
        profile, place = unroll(self._term_counts[schedule])
        term = self._first_terms[schedule][profile] + place
        roots = np.concatenate([root(span.seed, name, "day") for name in self._names])
        keys = derive(roots[self._term_names[term]], span.numbers[profile])
        draws = lasting_normal(keys, np.append(days[0] - 1, days), self._memory[schedule[profile]])
        sums = np.add.reduceat(self._term_weights[term] * draws, (place == 0).nonzero()[0])
        alternation = self._alternation[schedule]
        return np.asarray((sums[:, 1:] - alternation * sums[:, :-1]) / np.hypot(1, alternation))


def day_shifts(model: Days, days: Ints, temperature_c: Floats | None, scale: Floats | float = 1.0) -> Floats:
    """What the season and the weather add to each day's draw, if its expected energy is scaled so much."""
    if model.effects is None:
        return np.zeros(len(days))
    logs = log_factors(model.effects, days, temperature_c) + np.log(np.maximum(scale, 1e-9))
    return logs if model.shifts is None else np.asarray(np.interp(logs, *model.shifts))
