"""Counter-based randomness: every draw is a hash of what it is for, so none depends on another."""

import hashlib
import json
from functools import lru_cache

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)), (np.uint64(27), np.uint64(0x94D049BB133111EB))
_LAST_SHIFT = np.uint64(31)


@lru_cache(maxsize=1024)
def root(*purpose: int | str) -> Keys:
    """One key, shaped (1,), for a seed and the names of what it is used for."""
    return np.frombuffer(hashlib.blake2b(json.dumps(purpose).encode(), digest_size=8).digest(), "<u8")


def advance(keys: Keys, counters: Ints | int) -> Keys:
    """The states of SplitMix64 generators, `counters` steps after the seeds `keys`; the two broadcast."""
    return keys + np.multiply(counters, _GOLDEN, dtype=np.uint64, casting="unsafe")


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
    parts = keys[..., None].view(np.uint16)
    values = parts.transpose(keys.ndim, *range(keys.ndim)).astype(np.float64, order="C")
    values += 0.5
    values /= 65_536
    return values


def normal(keys: Keys) -> Floats:
    """One standard normal per key, by Box and Muller."""
    radius = np.sqrt(-2 * np.log(((keys >> np.uint64(32)) + 0.5) / 2**32))
    values: Floats = radius * np.cos((keys & np.uint64(2**32 - 1)) * (2 * np.pi / 2**32))
    return values


def wobble(first: Floats, second: Floats) -> Floats:
    """Two uniforms as one bounded, triangular value of mean 0 and standard deviation 1."""
    return (first - second) * 6**0.5


class Choices:
    """Rows of weights, from which many draws are made at once, each from a row of its own."""

    def __init__(self, weights: Floats) -> None:
        rows = weights.reshape(-1, weights.shape[-1]) + 1e-300
        totals = rows.cumsum(axis=1)
        self._width = rows.shape[1]
        # Row r covers (r, r + 1], so that one sorted search serves every row.
        self._edges = (totals / totals[:, -1:] + np.arange(len(rows))[:, None]).ravel()

    def draw(self, rows: Ints, uniform: Floats) -> Ints:
        chosen: Ints = self._edges.searchsorted(rows + uniform) - rows * self._width
        return chosen
