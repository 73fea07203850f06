"""What makes each type of use likely: the type before it, the time of day, the kind of day and the season.

The factors multiply. Each is the ratio of the uses seen to those that the others expect, smoothed over
neighbouring rows and drawn towards 1, by as much as predicts the days left out best.
"""

import math

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.climate import time_of_year
from cag_runtime.model.schedules import Chain, Days, UseType
from cag_training.diary import HOURS
from cag_training.homes.effects import LEAST_FACTOR
from cag_training.scheduling.evidence import Evidence
from cag_training.uses.occasions import FOLDS

SWEEPS = 8
STRENGTHS = np.array([0.003, 0.03, 0.3, 1, 3, 10, 100])  # Of the pull towards 1, in uses.
LEAST_SEASONAL_GAIN = 0.02  # In log-likelihood per use. A table of seasons is large.
WIDTHS_H = (0.01, 0.5, 1, 2, 4)  # Of the smoothing over the time of day.


class Factor:
    def __init__(self, types: Ints, occasions: Ints, rows: Ints, kernels: list[Floats]) -> None:
        """Each use has a row, or -1 if that is not known. `kernels` are ways to smooth, each (rows, rows)."""
        self._kernels, self.table = np.array(kernels), np.ones((len(kernels[0]), types.max() + 1))
        self._folds, self._rows = occasions % FOLDS, rows
        self._seen = self._sums(np.eye(types.max() + 1)[types])
        self.gain = 0.0  # The log-likelihood that it adds on the uses left out.

    def _sums(self, chances: Floats) -> Floats:
        """(folds, rows, types), from (uses, types)."""
        sums = np.zeros((FOLDS, *self.table.shape))
        np.add.at(sums, (self._folds, self._rows), chances * (self._rows[:, None] >= 0))
        return sums

    def of_uses(self) -> Floats:
        """(uses, types)."""
        return np.where(self._rows[:, None] < 0, 1, self.table[self._rows])

    def refit(self, chances: Floats) -> None:
        """`chances` is (uses, types), under all factors."""
        expected = self._sums(chances) / self.table
        smooth_seen, smooth_expected = (self._kernels[:, None] @ x for x in (self._seen, expected))
        # Each is (strengths, kernels, folds, rows, types), from the other folds.
        pulls = STRENGTHS[:, None, None, None, None]
        others = [x.sum(axis=1, keepdims=True) - x + pulls for x in (smooth_seen, smooth_expected)]
        ratios = others[0] / others[1]
        means = (expected * ratios).sum(axis=-1) / (expected.sum(axis=-1) + 1e-12)
        gains = np.tensordot(np.log(ratios / (means[..., None] + 1e-12)), self._seen, axes=3)
        # The types share the best setting. One that keeps time as a timer does may do clearly better with its
        # own, by its Poisson log-likelihood.
        by_type = (self._seen * np.log(ratios) - expected * ratios).sum(axis=(2, 3)).reshape(gains.size, -1)
        by_type[gains.argmax()] += np.log(self._seen.sum() + 1)
        strength, kernel = np.unravel_index(by_type.argmax(axis=0), gains.shape)
        seen, due = (np.choose(kernel, x.sum(axis=1)) for x in (smooth_seen, smooth_expected))
        self.table, self.gain = (seen + STRENGTHS[strength]) / (due + STRENGTHS[strength]), float(gains.max())


def fit_factors(types: Ints, factors: list[Factor]) -> Floats:
    """Refit them in turn. Returns the weight of each type by itself, which keeps it as common as it was."""
    usual = seen = np.bincount(types) / len(types)
    for factor in [*factors, None] * SWEEPS:
        chances = usual * math.prod(x.of_uses() for x in factors)
        chances /= chances.sum(axis=1, keepdims=True)
        if factor:
            factor.refit(chances)
        else:
            usual = usual * seen / chances.mean(axis=0)
    return usual


def fit_chain(evidence: Evidence, closes: Bools, day_model: Days, kinds: Ints, slots: int) -> Chain:
    """`closes` is per use, and `kinds` per day of the diary."""
    pairs, types = np.unique(evidence.program_of * 2 + closes, return_inverse=True)
    count, is_cycle, kinds = len(pairs), not closes.any(), evidence.kinds_of_uses(kinds)
    days, times = np.floor(evidence.starts).astype(np.int64), evidence.starts % 1
    # After a gap in the recording, a habit's use opens a session. For a cycle's, the last is not known.
    followed, unknown = [use.followed for use in evidence.cut.uses], -1 if is_cycle else count
    previous = np.r_[unknown, np.where(closes, count, np.where(followed, types, unknown))[:-1]]

    def factor(rows: Ints, kernels: list[Floats]) -> Factor:
        return Factor(types, evidence.cut.occasions, rows, kernels)

    by_time = factor(
        ((weekdays(days) >= SATURDAY) * slots + times * slots).astype(np.int64), time_kernels(slots)
    )
    by_kind, after = factor(kinds, kind_kernels(day_model.kinds)), factor(previous, [np.eye(count + 1)])
    usual, seasons = fit_factors(types, [by_time, by_kind, after]), None
    if is_cycle and evidence.seasonal:  # A habit's hours move with its hazard.
        hours = min(slots, HOURS)
        kernels = [np.kron(_around(12, x), _around(hours, y)) for x in (0.7, 1.5) for y in (0.01, 0.7, 1.5)]
        by_season = factor((time_of_year(days) * 12 // 1 * hours + times * hours).astype(np.int64), kernels)
        chances = usual * by_time.of_uses() * by_kind.of_uses() * after.of_uses()
        by_season.refit(chances / chances.sum(axis=1, keepdims=True))
        if by_season.gain > LEAST_SEASONAL_GAIN * len(types):
            seasons = by_season.table.reshape(12, hours, count)
    if is_cycle and (away := kinds == day_model.kinds - 1).any():
        # Smoothing would lend an empty home the showers and the cooking of other days.
        by_kind.table[-1, ~np.isin(np.arange(count), types[away])] *= LEAST_FACTOR
    use_types = tuple(UseType(np.array([pair // 2]), bool(pair % 2)) for pair in pairs.tolist())
    by_slot = by_time.table.reshape(2, slots, count)
    return Chain(use_types, after.table * usual, by_slot, by_kind.table, by_season=seasons)


def _around(count: int, width: float) -> Floats:
    """(count, count): a bell around each of so many places on a circle."""
    places = np.arange(count)
    return _bell((places[:, None] - places + count / 2) % count - count / 2, width)


def _bell(distances: Floats, width: float) -> Floats:
    return np.exp(-((distances / width) ** 2) / 2)


def time_kernels(slots: int) -> list[Floats]:
    weekends = [[[1, x], [x, 1]] for x in (1, 0.2, 0)]  # How much each learns from the other.
    return [np.kron(shared, _around(slots, x * slots / HOURS)) for shared in weekends for x in WIDTHS_H]


def kind_kernels(kinds: int) -> list[Floats]:
    """Days away are a little like the quietest ones, and so are the empty ones that a use runs into."""
    places = np.r_[0, np.arange(kinds - 2), -2.0]
    return [_bell(np.abs(places[:, None] - places), width) for width in (0.01, 0.7, 1.5)]
