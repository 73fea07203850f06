"""Walking the chain: from the start of a bout, which uses follow, and when."""

from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Ints, Keys
from cag_runtime.draws import Choices, derive, uniforms, wobble
from cag_runtime.manifest import QUARTERS, Chain, Uses
from cag_runtime.planning.calendar import Calendar

NEVER = 2**40  # The gap, in steps, after the use that closes a bout.
LONGEST_ROUND = 16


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
        # These are in the order of `_by_type`. Adding a half lets truncation round.
        lengths = use_lengths(uses)[self._by_type]
        closing = np.isin(chain.types, chain.closing)[self._by_type]
        gaps = chain.gaps[self._by_type]
        self._length = lengths + 0.5
        self._length_sd = np.minimum(lengths * uses.length_sd[self._by_type], (lengths - 0.5) / 6**0.5)
        self._gap = np.where(closing, NEVER, gaps) + 0.5
        self._gap_sd = gaps * chain.gap_sd[self._by_type]

    def walk(
        self, calendar: Calendar, kinds: Ints, profile: Ints, start: Ints, limit: Ints, keys: Keys
    ) -> Walked:
        """The uses of each bout that begin before its limit. `kinds` is (profiles, days)."""
        clock = calendar.clock
        slots = calendar.time_of * self._slots // QUARTERS
        contexts = ((kinds * self._slots)[:, calendar.day_of] + slots) * self._states
        origin = clock.origin + (profile * contexts.shape[1] - calendar.first_quarter) * clock.quarter
        contexts = contexts.ravel()

        bout, now, state = np.arange(len(start)), start, np.full(len(start), self._states - 1)
        rounds, done, size = [], 0, 1
        counts = np.zeros(len(start), np.int64)
        while len(bout):
            # A round draws its randomness at once, and drops the bouts that ended only afterwards.
            use_keys = derive(keys, np.arange(done, done + size)[:, None])
            which_type, which_use, *length_draws = uniforms(use_keys)
            longer, later = wobble(*length_draws), wobble(*uniforms(derive(use_keys, 0))[:2])
            times = np.empty((size + 1, len(bout)), np.int64)
            lengths, picks = np.empty((2, size, len(bout)), np.int64)
            times[0] = now
            for i in range(size):
                rows = contexts.take((times[i] * clock.step + origin) // clock.quarter, mode="clip")
                state = self._types.draw(rows + state, which_type[i])
                picks[i] = self._firsts[state] + self._counts[state] * which_use[i]
                pick = picks[i]
                lengths[i] = self._length[pick] + self._length_sd[pick] * longer[i]
                gap = self._gap[pick] + self._gap_sd[pick] * later[i]
                times[i + 1] = times[i] + lengths[i] + gap.astype(np.int64)
            begun = times[:-1] < limit
            turn, row = begun.nonzero()
            counts[bout] += begun.sum(axis=0)
            columns = (times[:-1], lengths, times[1:], picks, use_keys.view(np.int64))
            rounds.append((bout[row], done + turn, [column[begun] for column in columns]))
            going = np.flatnonzero(times[-1] < limit)
            bout, now, state = bout[going], times[-1][going], state[going]
            keys, origin, limit = keys[going], origin[going], limit[going]
            done += size
            size = min(2 * size, LONGEST_ROUND) if 2 * len(going) > len(times[0]) else size

        table = np.empty((5, counts.sum()), np.int64)
        firsts = counts.cumsum() - counts
        for owners, turns, values in rounds:
            places = firsts[owners] + turns
            for whole, part in zip(table, values, strict=True):
                whole[places] = part
        owner = np.repeat(np.arange(len(counts)), counts)
        return Walked(owner, table[0], table[1], table[2], self._by_type[table[3]], table[4].view(np.uint64))
