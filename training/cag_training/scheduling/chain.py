"""What makes each type of use likely: the type before it, the time of day, and the kind of day.

The three factors multiply. Each is the ratio of the uses seen to those that the others expect, smoothed
over neighbouring rows and drawn towards 1, by as much as predicts the days left out best.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.model.schedules import Chain, UseType
from cag_training.diary import HOURS
from cag_training.uses.occasions import FOLDS

SWEEPS = 24
CHOOSING_SWEEPS = (0, 1, 4)  # Those in which each factor's smoothing is chosen anew.
STRENGTHS = (0.003, 0.03, 0.3, 1, 3, 10, 100)  # Of the pull towards 1, in uses.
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


@dataclass
class _Factor:
    rows: Ints  # Per use. The last row is for those of which it is not known.
    kernels: list[Floats]  # Ways to smooth over the rows, each (rows, rows).
    table: Floats  # (rows + 1, types)
    choice: tuple[int, float] = (0, 1.0)  # A kernel, and a strength.
    gain: float = 0.0  # The log-likelihood that it adds on the uses left out, as of the last choice.

    @classmethod
    def of(cls, rows: Ints, kernels: list[Floats], types: int) -> "_Factor":
        size = len(kernels[0])
        return cls(np.where(rows < 0, size, rows), kernels, np.ones((size + 1, types)))

    def refit(self, observed: Observed, chances: Floats, choose: bool) -> None:
        """`chances` is (uses, types), under all factors."""
        size, count = self.table.shape
        cell = (observed.occasions % FOLDS * size + self.rows) * count
        cells = FOLDS * size * count
        seen = np.bincount(cell + observed.types, minlength=cells)
        expected = totals((cell[:, None] + np.arange(count)).ravel(), chances.ravel(), cells)
        seen = seen.reshape(FOLDS, size, count)[:, :-1]
        expected = expected.reshape(FOLDS, size, count)[:, :-1] / self.table[:-1]
        if choose:
            choices = product(range(len(self.kernels)), STRENGTHS)
            self.choice = max(choices, key=lambda choice: self._held_out_score(seen, expected, choice))
            self.gain = self._held_out_score(seen, expected, self.choice)
        self.table[:-1] = self._ratio(seen.sum(axis=0), expected.sum(axis=0), self.choice)

    def _ratio(self, seen: Floats | Ints, expected: Floats, choice: tuple[int, float]) -> Floats:
        kernel, strength = self.kernels[choice[0]], choice[1]
        ratio: Floats = (kernel @ seen + strength) / (kernel @ expected + strength)
        return ratio

    def _held_out_score(self, seen: Ints, expected: Floats, choice: tuple[int, float]) -> float:
        ratio = self._ratio(seen.sum(axis=0) - seen, expected.sum(axis=0) - expected, choice)
        shares = (expected * ratio).sum(axis=2, keepdims=True) / (expected.sum(axis=2, keepdims=True) + 1e-12)
        return float((seen * np.log(ratio / (shares + 1e-12))).sum())


def fit_chain(
    observed: Observed, types: tuple[UseType, ...], traits: Floats, kinds: int, slots: int
) -> Chain:
    """`traits` is (types, features): types that are near each other there tend to be followed alike."""
    count = len(types)
    slot = observed.weekend * slots + (observed.times * slots).astype(np.int64)
    factors = [
        _Factor.of(rows, kernels, count)
        for rows, kernels in (
            (slot, _time_kernels(slots)),
            (observed.kinds, kind_kernels(kinds)),
            (observed.previous, _type_kernels(traits)),
        )
    ]
    usual = seen = np.bincount(observed.types, minlength=count) + 1e-9
    for sweep in range(SWEEPS):
        for factor in [*factors, None]:
            chances = usual * np.prod([x.table[x.rows] for x in factors], axis=0)
            chances /= chances.sum(axis=1, keepdims=True)
            if factor:
                factor.refit(observed, chances, sweep in CHOOSING_SWEEPS)
        usual = usual * seen / chances.sum(axis=0)  # Each type stays as common as it was.
    by_time, by_kind, after = (factor.table[:-1] for factor in factors)
    openings, is_cycle = None, not any(x.closes for x in types)
    if is_cycle and kinds > 3:
        of_kind = np.zeros((kinds + 1, count))
        np.add.at(of_kind, (observed.kinds, observed.types), 1)
        openings = (kind_kernels(kinds)[1] ** 4 @ of_kind[:-1] + seen / seen.sum()) / (
            by_kind * by_time.mean(axis=0)
        )
    if is_cycle and (away := observed.kinds == kinds - 1).any():
        # Smoothing would lend an empty home the showers and the cooking of other days.
        by_kind[-1, ~np.isin(np.arange(count), observed.types[away])] *= NEVER_AWAY
    by_season = None if observed.months is None else _by_season(observed, chances, min(slots, HOURS))
    after = after * usual / usual.sum()
    return Chain(types, after, by_time.reshape(2, slots, count), by_kind, openings, by_season)


def _by_season(observed: Observed, chances: Floats, slots: int) -> Floats | None:
    """What the other factors' `chances` miss in each month and hour, if that is worth a table."""
    assert observed.months is not None
    kernels = [np.kron(_around(12, x), _around(slots, y)) for x in (0.7, 1.5) for y in (0.01, 0.7, 1.5)]
    rows = observed.months * slots + (observed.times * slots).astype(np.int64)
    factor = _Factor.of(rows, kernels, chances.shape[1])
    for sweep in range(3):
        tilted = chances * factor.table[rows]
        factor.refit(observed, tilted / tilted.sum(axis=1, keepdims=True), choose=not sweep)
    worth = factor.gain > LEAST_SEASONAL_GAIN * len(rows)
    return factor.table[:-1].reshape(12, slots, -1) if worth else None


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
