"""The kind of each profile's each day: empty, quiet or busy."""

from statistics import NormalDist

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.draws import derive, normal, root
from cag_runtime.model.manifest import Days
from cag_runtime.planning.calendar import Calendar
from cag_runtime.planning.spans import Span


class DayKinds:
    def __init__(self, days: Days) -> None:
        shares = days.by_weekday.cumsum(axis=1)[:, :-1] / days.by_weekday.sum(axis=1, keepdims=True)
        quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])
        self._borders = quantile(shares.clip(1e-15, 1 - 1e-15))
        self._names, self._weights = list(days.shared), np.array([*days.shared.values()])[:, None, None]

    def draw(self, span: Span, calendar: Calendar) -> Ints:
        """(profiles, days). Appliances that weight the same draws tend to be busy on the same days."""
        if not self._borders.size:
            return np.zeros((span.n, len(calendar.days)), np.int64)
        roots = np.array([root(span.seed, name, "day") for name in self._names])
        homes = derive(roots, np.arange(span.first, span.first + span.n))
        busy = (self._weights * normal(derive(homes[..., None], calendar.days))).sum(axis=0)
        kinds: Ints = (busy[..., None] > self._borders[calendar.weekdays]).sum(axis=2)
        return kinds
