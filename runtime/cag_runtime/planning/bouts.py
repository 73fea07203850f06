"""Walking the chain: from the start of a bout, which uses follow, and when."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Ints, Keys
from cag_runtime.draws import Choices, derive, uniforms, wobble
from cag_runtime.model.manifest import QUARTERS, Chain, Uses
from cag_runtime.planning.calendar import Calendar

NEVER = 2**40  # The gap, in steps, after the use that closes a bout.
LONGEST_ROUND = 24
ROUND_DRAWS = 512  # Few bouts take long rounds, since then NumPy's calls cost more than the draws.


class Walked(NamedTuple):
    """Uses, by bout and then by time."""

    bout: Ints
    start: Ints
    length: Ints
    next_start: Ints
    use: Ints
    key: Keys

    def lasts(self, bouts: int) -> Ints:
        """Each bout's last use."""
        lasts: Ints = np.bincount(self.bout, minlength=bouts).cumsum() - 1
        return lasts


def use_lengths(uses: Uses) -> Ints:
    return np.add.reduceat(uses.lengths, np.cumsum(uses.sizes) - uses.sizes)


class Walker:
    def __init__(self, chain: Chain, uses: Uses) -> None:
        self._states, self._slots = len(chain.after), chain.by_time.shape[1]
        self._types = Choices(chain.by_time[:, :, None, :] * chain.after)
        self._by_type = np.argsort(chain.types, kind="stable")
        counts = np.bincount(chain.types)
        self._counts, self._firsts = counts.astype(float), (counts.cumsum() - counts).astype(float)
        # These are in the order of `_by_type`.
        lengths = use_lengths(uses)[self._by_type]
        closing = np.isin(chain.types, chain.closing)[self._by_type]
        gaps = chain.gaps[self._by_type]
        length_sd = np.minimum(lengths * uses.length_sd[self._by_type], (lengths - 0.5) / 6**0.5)
        # Per use: its length, and the gap after it. Adding a half lets truncation round.
        self._means = np.array([lengths, np.where(closing, NEVER, gaps)]) + 0.5
        self._sds = np.array([length_sd, gaps * chain.gap_sd[self._by_type]])

    def walk(
        self, calendar: Calendar, kinds: Ints, profile: Ints, start: Ints, limit: Ints, keys: Keys
    ) -> Walked:
        """The uses of each bout that begin before its limit. `kinds` is (profiles, days)."""
        clock = calendar.clock
        # Per profile and UTC quarter: the first of the rows of `_types` that hold then.
        contexts = (kinds * (self._slots * self._states)).astype(np.int32).take(calendar.day_of, axis=1)
        contexts += (calendar.time_of * self._slots // QUARTERS * self._states).astype(np.int32)
        origin = clock.origin + (profile * contexts.shape[1] - calendar.first_quarter) * clock.quarter

        bout, now, state = np.arange(len(start)), start, np.full(len(start), self._states - 1)
        # Per use: its bout, its turn, its start, its length, the gap after it, its pick and its key.
        rounds, done = [np.zeros((7, 0), np.int64)], 0
        while len(bout):
            # A round draws its randomness at once, and drops the bouts that ended only afterwards.
            size = min(max(ROUND_DRAWS // len(bout), done // 2, 1), LONGEST_ROUND)
            table = np.empty((7, size, len(bout)), np.int64)
            table[0], table[1] = bout, np.arange(done, done + size)[:, None]
            table[6] = use_keys = derive(keys, table[1, :, :1])
            draws, more = uniforms(use_keys), uniforms(derive(use_keys, 0))
            wobbles = np.array([wobble(draws[2], draws[3]), wobble(more[0], more[1])])
            for turn in range(size):
                rows = contexts.take((now * clock.step + origin) // clock.quarter, mode="clip")
                state = self._types.draw(rows + state, draws[0, turn])
                pick = (self._firsts[state] + self._counts[state] * draws[1, turn]).astype(np.int64)
                table[2, turn], table[5, turn] = now, pick
                table[3:5, turn] = self._means.take(pick, 1) + self._sds.take(pick, 1) * wobbles[:, turn]
                now = now + table[3, turn] + table[4, turn]
                if not len(going := (now < limit).nonzero()[0]):
                    break
            rounds.append(table.reshape(7, -1).take((table[2, : turn + 1] < limit).ravel().nonzero()[0], 1))
            bout, now, state, keys, origin, limit = [
                x[going] for x in (bout, now, state, keys, origin, limit)
            ]
            done += size

        table = np.concatenate(rounds, axis=1)
        counts = np.bincount(table[0], minlength=len(start))
        order = np.empty(table.shape[1], np.int64)
        order[(counts.cumsum() - counts)[table[0]] + table[1]] = np.arange(len(order))
        bout, _, begins, length, gap, pick, key = table.take(order, axis=1)
        return Walked(bout, begins, length, begins + length + gap, self._by_type[pick], key.view(np.uint64))
