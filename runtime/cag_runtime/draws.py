"""Counter-based randomness: every draw is a hash of what it is for, so none depends on another."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from cag_runtime.arrays import Floats, Ints, Keys, unroll
from cag_runtime.model.schema import LAW_KNOTS

# Arrays of no dimension, which NumPy takes up faster than numbers.
_word = partial(np.array, dtype=np.uint64)
_GOLDEN = _word(0x9E3779B97F4A7C15).view(np.int64)  # Signed, as counters are. The bits come out the same.
_ROUNDS = (_word(30), _word(0xBF58476D1CE4E5B9)), (_word(27), _word(0x94D049BB133111EB))
_LAST_SHIFT = _word(31)

GUIDE_SLOTS = 128  # Per row of `RaggedChoices`. A power of two, so that multiplying by it is exact.
GUIDED_DRAWS = 128  # For fewer draws, one search is faster than the guide's several steps.


@lru_cache(maxsize=1024)
def root(*purpose: int | str) -> Keys:
    """One key, shaped (1,), for a seed and the names of what it is used for."""
    return np.frombuffer(hashlib.blake2b(json.dumps(purpose).encode(), digest_size=8).digest(), "<u8")


def advance(keys: Keys, counters: Ints | int) -> Keys:
    """The states of SplitMix64 generators, `counters` steps after the seeds `keys`; the two broadcast."""
    states: Keys = keys + np.multiply(counters, _GOLDEN).view(np.uint64)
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
    """Four independent values in (0, 1) per key, 16 bits each, along a new first axis."""
    return _as_shares(keys[..., None].view(np.uint16).transpose(keys.ndim, *range(keys.ndim)))


def uniform(keys: Keys, which: int = 0) -> Floats:
    """One of the four `uniforms`."""
    return _as_shares(keys[..., None].view(np.uint16)[..., which])


def _as_shares(parts: NDArray[np.uint16]) -> Floats:
    values = parts.astype(np.float64, order="C")
    values += 0.5
    values *= 2.0**-16
    return values


def normal(keys: Keys) -> Floats:
    """One standard normal per key, by Box and Muller."""
    radius = np.sqrt(-2 * np.log(((keys >> np.uint64(32)) + 0.5) / 2**32))
    values: Floats = radius * np.cos((keys & np.uint64(2**32 - 1)) * (2 * np.pi / 2**32))
    return values


class Choices:
    """Rows of weights, from which many draws are made at once, each from a row of its own."""

    def __init__(self, weights: Floats) -> None:
        rows = weights.reshape(-1, weights.shape[-1]) + 1e-300
        totals = rows.cumsum(axis=1)
        self._edges = (totals / totals[:, -1:]).astype(np.float32)

    def draw(self, rows: Ints, uniform: Floats) -> Ints:
        # Comparing whole rows is several times faster than a binary search, whose branches all surprise.
        chosen: Ints = (self._edges.take(rows, axis=0) >= uniform.astype(np.float32)[:, None]).argmax(axis=1)
        return chosen

    def draw_tilted(self, rows: Ints, uniform: Floats, factors: Floats) -> Ints:
        """With each draw's weights multiplied by its own row of `factors`."""
        totals = (np.diff(self._edges.take(rows, axis=0), prepend=0) * factors).cumsum(axis=1)
        chosen: Ints = (totals >= uniform[:, None] * totals[:, -1:]).argmax(axis=1)
        return chosen


class RaggedChoices:
    """Like `Choices`, for rows of differing lengths. A draw is a place in all the rows, laid end to end."""

    def __init__(self, weights: Floats, sizes: Ints) -> None:
        row, totals = unroll(sizes)[0], weights.cumsum()
        ends = totals[sizes.cumsum() - 1]
        before = np.r_[0, ends[:-1]]
        self._edges = row + (totals - before[row]) / (ends - before)[row]  # Row r reaches from r to r + 1.

    @cached_property
    def _guide(self) -> Ints:
        """For each of a row's even slots: the first choice that reaches into it."""
        slots = np.diff((self._edges * GUIDE_SLOTS).astype(np.int64), prepend=-1)
        return np.arange(len(slots), dtype=np.int32).repeat(slots)

    def draw(self, rows: Ints, uniform: Floats) -> Ints:
        """Most of many draws are settled by a guide table (Chen and Asau, 1974), and the rest by a search."""
        place = rows + uniform
        if len(place) < GUIDED_DRAWS:
            return np.asarray(self._edges.searchsorted(place))
        chosen: Ints = self._guide.take((place * GUIDE_SLOTS).astype(np.intp)).astype(np.intp)
        beyond = (self._edges.take(chosen) < place).nonzero()[0]
        chosen[beyond] = self._edges.searchsorted(place.take(beyond))
        return chosen


class Laws:
    """Distributions given by their quantiles, from which many draws are made at once."""

    def __init__(self, laws: Sequence[Floats]) -> None:
        table, sizes = np.empty((len(laws), LAW_KNOTS)), np.array([len(law) for law in laws])
        for size in set(sizes.tolist()):
            rows = (sizes == size).nonzero()[0]
            table[rows] = np.array([laws[row] for row in rows]) @ _refining(size)
        self._lows, self._rises = table[:, :-1].ravel(), np.diff(table).ravel()
        self.means: Floats = (table[:, :-1] + table[:, 1:]).mean(axis=1) / 2

    def draw(self, rows: Ints, uniform: Floats) -> Floats:
        return self.at(rows + uniform)

    def at(self, places: Floats) -> Floats:
        """A place is the number of a law, plus a share from 0 to just under 1."""
        places = places * (LAW_KNOTS - 1)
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
    """(size, LAW_KNOTS): the weights that join so many knots by straight lines."""
    return (1 - np.abs(np.linspace(0, size - 1, LAW_KNOTS) - np.arange(size)[:, None])).clip(0)
