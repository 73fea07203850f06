"""Counter-based randomness: every draw is a hash of what it is for, so none depends on another."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from cag_runtime.arrays import Floats, Ints, Keys, firsts_of
from cag_runtime.model.schema import MOST_QUANTILES

_GOLDEN = 0x9E3779B97F4A7C15
# Arrays of no dimension, which NumPy takes up faster than numbers.
_word = partial(np.array, dtype=np.uint64)
_ROUNDS = (_word(30), _word(0xBF58476D1CE4E5B9)), (_word(27), _word(0x94D049BB133111EB))
_LAST_SHIFT = _word(31)

DRAW_BITS = 16  # A key holds four draws.
GUIDE_SLOTS = 128  # For each row of `RaggedChoices`.
FEW_ROWS = 200  # Up to so many, NumPy's calls take longer than their values, so it pays to make few calls.
MOST_TURNS_AT_ONCE = 16


def turns_at_once(rows: int) -> int:
    """For rows that draw at every turn until they end. Few draw ahead, since each NumPy call counts."""
    return min(FEW_ROWS * MOST_TURNS_AT_ONCE // rows + 1, MOST_TURNS_AT_ONCE)


@lru_cache(maxsize=1024)
def root(*purpose: int | str) -> Keys:
    """One key, shaped (1,), for a seed and the names of what it is used for."""
    return np.frombuffer(hashlib.blake2b(json.dumps(purpose).encode(), digest_size=8).digest(), "<u8")


def advance(keys: Keys, counters: Ints | int, stride: int = 1) -> Keys:
    """The states of SplitMix64 generators, `counters` strides after the seeds `keys`; the two broadcast."""
    increment = _word(_GOLDEN * stride % 2**64).view(np.int64)  # Signed, as the counters are.
    states: Keys = keys + np.multiply(counters, increment).view(np.uint64)
    return states


def mix(states: Keys) -> Keys:
    """SplitMix64's output for each state, in place."""
    shifted = np.empty_like(states)
    for shift, factor in _ROUNDS:
        states ^= np.right_shift(states, shift, out=shifted)
        states *= factor
    states ^= np.right_shift(states, _LAST_SHIFT, out=shifted)
    return states


def derive(keys: Keys, counters: Ints | int) -> Keys:
    """New keys, each as good as independent of its parent and of that parent's other counters."""
    return mix(advance(keys, counters))


def uniforms(keys: Keys) -> Floats:
    """Four independent draws per key, along a new first axis. They lie in (0, 1)."""
    return _as_shares(keys[..., None].view(np.uint16).transpose(keys.ndim, *range(keys.ndim)))


def uniform(keys: Keys, which: int = 0) -> Floats:
    """One of the four `uniforms`."""
    return _as_shares(keys[..., None].view(np.uint16)[..., which])


def _as_shares(draws: NDArray[np.uint16]) -> Floats:
    values = draws.astype(np.float64, order="C")
    values += 0.5
    values *= 2.0**-DRAW_BITS
    return values


def normal(keys: Keys) -> Floats:
    """One standard normal per key, by Box and Muller."""
    halves = keys[..., None].view(np.uint32).astype(np.float32)  # NumPy's float32 cosine is 30 times as fast.
    radius = np.sqrt(-2 * np.log((halves[..., 1] + 0.5) * 2.0**-32))
    return np.asarray(radius * np.cos(halves[..., 0] * (2 * np.pi / 2**32)), np.float64)


class Choices:
    """Rows of weights, from which many draws are made at once, each from a row of its own.

    The rows of several tables are numbered in a row. The tables may differ in width.
    """

    def __init__(self, *tables: Floats) -> None:
        sums = [(table.reshape(-1, table.shape[-1]) + 1e-300).cumsum(axis=1) for table in tables]
        self._edges = np.ones((sum(map(len, sums)), max(x.shape[1] for x in sums)), np.float32)
        for first, totals in zip(firsts_of([len(x) for x in sums]), sums, strict=True):
            self._edges[first : first + len(totals), : totals.shape[1]] = totals / totals[:, -1:]

    def draw(self, rows: Ints, uniform: Floats, factors: Floats | None = None) -> Ints:
        """Each draw may have a row of `factors` on its weights."""
        edges, marks = self._edges.take(rows, axis=0), uniform[:, None]
        if factors is None:
            marks = marks.astype(np.float32)
        else:
            edges = (np.diff(edges, prepend=0) * factors).cumsum(axis=1)
            marks = marks * edges[:, -1:]
        # Comparing whole rows is several times faster than a binary search, whose branches all surprise.
        return np.asarray((edges >= marks).argmax(axis=1))


class RaggedChoices:
    """Like `Choices`, for rows of differing lengths."""

    def __init__(self, rows: Ints, weights: Floats, outcomes: Ints) -> None:
        """Each choice has a row, a weight and an outcome. Every row up to the last needs some weight."""
        order = rows.argsort(kind="stable")
        shares = weights[order] / np.bincount(rows, weights)[rows[order]]
        # Row r's draws lie on one line from r to r + 1, and each choice takes those up to its end.
        ends = np.rint(shares.cumsum() * 2**DRAW_BITS) / 2**DRAW_BITS
        possible = np.diff(ends, prepend=0) > 0
        self._ends, self._outcomes = ends[possible], outcomes[order][possible]

    @cached_property
    def _guide(self) -> Ints:
        """For each even slot of the line: the first choice that reaches into it."""
        slots = np.diff(np.ceil(self._ends * GUIDE_SLOTS), prepend=0).astype(np.intp)
        return np.arange(len(slots), dtype=np.int32).repeat(slots)

    def draw(self, rows: Ints, uniform: Floats) -> Ints:
        """Most of many draws are settled by a guide table (Chen and Asau, 1974), and the rest by a search."""
        place = rows + uniform
        if len(place) <= FEW_ROWS:
            return np.asarray(self._outcomes[self._ends.searchsorted(place)])
        chosen = self._guide.take((place * GUIDE_SLOTS).astype(np.intp)).astype(np.intp)
        beyond = (self._ends.take(chosen) < place).nonzero()[0]
        chosen[beyond] = self._ends.searchsorted(place[beyond])
        return np.asarray(self._outcomes.take(chosen))


class Distributions:
    """Distributions given by their quantiles, from which many draws are made at once."""

    def __init__(self, quantiles: Sequence[Floats]) -> None:
        table, sizes = np.empty((len(quantiles), MOST_QUANTILES)), np.array([len(x) for x in quantiles])
        for size in set(sizes.tolist()):
            rows = (sizes == size).nonzero()[0]
            table[rows] = np.array([quantiles[row] for row in rows]) @ _refining(size)
        self._lows, self._rises = table[:, :-1].ravel(), np.diff(table).ravel()
        self.means: Floats = (table[:, :-1] + table[:, 1:]).mean(axis=1) / 2

    def draw(self, rows: Ints, uniform: Floats) -> Floats:
        return self.at(rows + uniform)

    def at(self, places: Floats) -> Floats:
        """A place is the number of a distribution, plus a share from 0 to just under 1."""
        places = places * (MOST_QUANTILES - 1)
        knots = places.astype(np.intp)
        places -= knots
        places *= self._rises.take(knots)
        places += self._lows.take(knots)
        return places

    def steps(self, rows: Ints, uniform: Floats, factors: Floats | float = 1.0) -> Ints:
        """Draws, scaled and then rounded to whole numbers."""
        return np.asarray(np.rint(self.draw(rows, uniform) * factors).astype(np.int64))


@lru_cache
def _refining(size: int) -> Floats:
    """(size, MOST_QUANTILES): the weights that join so many knots by straight lines."""
    return (1 - np.abs(np.linspace(0, size - 1, MOST_QUANTILES) - np.arange(size)[:, None])).clip(0)
