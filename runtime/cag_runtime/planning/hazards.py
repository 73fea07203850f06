"""Arrivals: when someone would use an appliance. Times are wall-clock milliseconds since 1970."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.clock import DAY_MS
from cag_runtime.draws import derive, uniform
from cag_runtime.planning.plans import NEVER

WHOLE = 2**32  # Shares of a day's arrivals are counted in so many parts. It is more than DAY_MS.


class DayShapes:
    """Rows that each tell how a day's arrivals are spread over it.

    The rows lie apart on one line, so that one interpolation serves them all. They lie there in whole
    numbers, so that no result depends on which other rows there are.
    """

    def __init__(self, borders_ms: Floats, amounts: Floats) -> None:
        """`amounts` is (rows, parts), between borders that are each row's own or the same for all."""
        sums = np.hstack([np.zeros((len(amounts), 1)), amounts.cumsum(axis=1, dtype=float)])
        shares = np.rint(sums / sums[:, -1:].clip(1e-30) * WHOLE)
        times, offsets = np.broadcast_to(borders_ms, sums.shape), 2 * WHOLE * np.arange(len(sums))[:, None]
        self._times, self._time_line = times.ravel(), (times + offsets).ravel()
        self._shares, self._share_line = shares.ravel() / WHOLE, (shares + offsets).ravel()

    def share_by(self, row: Ints, time: Ints) -> Floats:
        """The share that comes before each time of day."""
        return np.asarray(np.interp(2 * WHOLE * row + time, self._time_line, self._shares))

    def time_of(self, row: Ints, share: Floats) -> Ints:
        """The inverse, for shares up to 1."""
        place = 2 * WHOLE * row + (share * WHOLE).astype(np.int64)
        return np.interp(place, self._share_line, self._times).astype(np.int64)


class Arrivals:
    """A Poisson process through each day, given that it brings at least one arrival."""

    def __init__(
        self, shapes: DayShapes, rows: Ints, expected: Floats, days: Ints, keys: Keys, step_ms: int
    ) -> None:
        """`rows` of the shapes and the `expected` arrivals are (profiles, days). Each profile has a key."""
        self._shapes, self._rows, self._step_ms = shapes, rows, step_ms
        # These two are in shares of a day's arrivals: the mean wait for a further one, and the first one.
        self._spacing = 1 / np.maximum(expected, 1e-30)
        draws = uniform(derive(derive(keys, NEVER)[:, None], days))
        self._first = np.where(expected > 0, -np.log1p(draws * np.expm1(-expected)) * self._spacing, np.inf)

    def next(self, cell: Ints, now: Ints, draws: Floats) -> tuple[Ints, Bools]:
        """The next arrival after `now` in each `Calendar.cells`, or else midnight; and whether it is one."""
        midnight, row, first = now // DAY_MS * DAY_MS, self._rows.take(cell), self._first.take(cell)
        passed = self._shapes.share_by(row, now - midnight)
        due = np.where(passed < first, first, passed - np.log(draws) * self._spacing.take(cell))
        start = midnight + self._shapes.time_of(row, np.minimum(due, 1)) // self._step_ms * self._step_ms
        return np.where(due < 1, np.maximum(start, now), midnight + DAY_MS), due < 1
