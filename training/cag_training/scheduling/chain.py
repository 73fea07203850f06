"""What makes each type of use likely: the type before it, the time of day, the kind of day and the season.

The factors multiply. Each is the ratio of the uses seen to those that the others expect, smoothed
over neighbouring rows and drawn towards 1, by as much as predicts the days left out best.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.schedules import Chain, UseType
from cag_training.diary import HOURS
from cag_training.uses.occasions import FOLDS

SWEEPS = 8
STRENGTHS = np.array([0.003, 0.03, 0.3, 1, 3, 10, 100])  # Of the pull towards 1, in uses.
NEVER_AWAY = 0.001  # The factor, on a day away, for a type that no such day had.
LEAST_SEASONAL_GAIN = 0.02  # In log-likelihood per use.
WIDTHS_H = (0.01, 0.5, 1, 2, 4)  # Of the smoothing over the time of day.


@dataclass(frozen=True)
class Observed:
    """The uses that a chain is fitted on. Each field has a value per use."""

    types: Ints
    previous: Ints  # The type before; the number of types where it opens a session; -1 if that is not known.
    times: Floats  # Of its start, as a share of the day.
    weekend: Ints
    kinds: Ints  # Of its day; -1 if that is not known.
    occasions: Ints
    months: Ints | None = None  # Twelfths of the year, if the hours of its types may move with them.


class _Factor:
    def __init__(self, rows: Ints, kernels: list[Floats], types: int) -> None:
        """Each use has a row, or -1 if that is not known. `kernels` are ways to smooth, each (rows, rows)."""
        self._kernels, self.table = np.array(kernels), np.ones((len(kernels[0]), types))
        self._rows, self.gain = rows, 0.0  # The log-likelihood that it adds on the uses left out.

    def of_uses(self) -> Floats:
        """(uses, types)."""
        return np.where(self._rows[:, None] < 0, 1, self.table[self._rows])

    def refit(self, observed: Observed, chances: Floats) -> None:
        """`chances` is (uses, types), under all factors."""
        seen, expected = np.zeros((2, FOLDS, *self.table.shape))
        cells, known = (observed.occasions % FOLDS, self._rows), self._rows >= 0
        np.add.at(seen, (*cells, observed.types), known)
        np.add.at(expected, cells, chances * known[:, None] / self.of_uses())
        smooth_seen, smooth_expected = (self._kernels[:, None] @ x for x in (seen, expected))
        # Each is (strengths, kernels, folds, rows, types), from the other folds.
        pulls = STRENGTHS[:, None, None, None, None]
        others = [x.sum(axis=1, keepdims=True) - x + pulls for x in (smooth_seen, smooth_expected)]
        ratios = others[0] / others[1]
        means = (expected * ratios).sum(axis=-1) / (expected.sum(axis=-1) + 1e-12)
        gains = np.tensordot(np.log(ratios / (means[..., None] + 1e-12)), seen, axes=3)
        strength, kernel = np.unravel_index(gains.argmax(), gains.shape)
        pull, self.gain = STRENGTHS[strength], float(gains.max())
        self.table = (smooth_seen[kernel].sum(axis=0) + pull) / (smooth_expected[kernel].sum(axis=0) + pull)


def fit_chain(
    observed: Observed, types: tuple[UseType, ...], traits: Floats, kinds: int, slots: int
) -> Chain:
    """`traits` is (types, features): types that are near each other there tend to be followed alike."""
    count = len(types)
    slot = observed.weekend * slots + (observed.times * slots).astype(np.int64)
    by_time = _Factor(slot, _time_kernels(slots), count)
    by_kind = _Factor(observed.kinds, kind_kernels(kinds), count)
    after = _Factor(observed.previous, _type_kernels(traits), count)
    usual = seen = np.bincount(observed.types, minlength=count) + 1e-9
    for factor in [by_time, by_kind, after, None] * SWEEPS:
        chances = usual * by_time.of_uses() * by_kind.of_uses() * after.of_uses()
        chances /= chances.sum(axis=1, keepdims=True)
        if factor:
            factor.refit(observed, chances)
        else:  # Each type stays as common as it was.
            usual = usual * seen / chances.sum(axis=0)
    openings, is_cycle = None, not any(x.closes for x in types)
    if is_cycle and kinds > 3:
        of_kind = np.zeros((kinds + 1, count))
        np.add.at(of_kind, (observed.kinds, observed.types), 1)
        openings = (kind_kernels(kinds)[1] ** 4 @ of_kind[:-1] + seen / seen.sum()) / (
            by_kind.table * by_time.table.mean(axis=0)
        )
    if is_cycle and (away := observed.kinds == kinds - 1).any():
        # Smoothing would lend an empty home the showers and the cooking of other days.
        by_kind.table[-1, ~np.isin(np.arange(count), observed.types[away])] *= NEVER_AWAY
    by_season = None if observed.months is None else _by_season(observed, chances, min(slots, HOURS))
    tables = after.table * usual / usual.sum(), by_time.table.reshape(2, slots, count), by_kind.table
    return Chain(types, *tables, openings, by_season)


def _by_season(observed: Observed, chances: Floats, slots: int) -> Floats | None:
    """What the other factors' `chances` miss in each month and hour, if that is worth a table."""
    assert observed.months is not None
    kernels = [np.kron(_around(12, x), _around(slots, y)) for x in (0.7, 1.5) for y in (0.01, 0.7, 1.5)]
    rows = observed.months * slots + (observed.times * slots).astype(np.int64)
    factor = _Factor(rows, kernels, chances.shape[1])
    factor.refit(observed, chances)
    return factor.table.reshape(12, slots, -1) if factor.gain > LEAST_SEASONAL_GAIN * len(rows) else None


def _around(count: int, width: float) -> Floats:
    """(count, count): a bell around each of so many places on a circle."""
    places = np.arange(count)
    return _bell((places[:, None] - places + count / 2) % count - count / 2, width)


def _bell(distances: Floats, width: float) -> Floats:
    return np.exp(-((distances / width) ** 2) / 2)


def _time_kernels(slots: int) -> list[Floats]:
    weekends = ([[1, x], [x, 1]] for x in (1, 0.2, 0))  # How much each learns from the other.
    return [np.kron(shared, _around(slots, x * slots / HOURS)) for shared, x in product(weekends, WIDTHS_H)]


def kind_kernels(kinds: int) -> list[Floats]:
    """Days away are a little like the quietest ones, and so are the empty ones that a use runs into."""
    places = np.r_[0, np.arange(kinds - 2), -2.0]
    return [_bell(np.abs(places[:, None] - places), width) for width in (0.01, 0.7, 1.5)]


def _type_kernels(traits: Floats) -> list[Floats]:
    apart = cdist(traits, traits)
    nearest = np.median(np.sort(apart)[:, min(1, len(apart) - 1)]) + 1e-9
    apart = np.pad(apart, (0, 1), constant_values=1e9)  # Opening a session is like nothing else.
    np.fill_diagonal(apart, 0)
    return [_bell(apart, width * nearest) for width in (0.01, 0.6, 1.2)]
