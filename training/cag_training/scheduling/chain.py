"""Types of use, and what makes each likely: the type before it, the time of day and the kind of day."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.clustering import k_means
from cag_training.scheduling.shrinkage import shrunk_ratio
from cag_training.usage import Use

SLOTS = 12
MOST_TYPES = 32
USES_PER_TYPE = 3
IMPOSSIBLE = 1e-9  # Not zero, so that a type that nothing was seen to follow can still be left.


@dataclass(frozen=True)
class Observed:
    """The uses, in order of time, with what the chain is fitted on."""

    uses: list[Use]
    gaps: Ints
    closing: Bools  # Whether it ends its bout.
    opening: Bools  # Whether a bout may begin with it.
    kinds: Ints  # Of its day; -1 if that is not known.
    times: Floats  # Of its start, as a share of the day.

    @property
    def continuing(self) -> Bools:
        """Whether it goes on from the use before, with no gap between them."""
        return np.array([use.cut_start for use in self.uses]) & (self.gaps == 0).any()


def sort_uses(observed: Observed, seed: int) -> Ints:
    """A type per use. The uses of a type are alike, with the gaps after them, and so stand in for each other."""
    rows = []
    for use in observed.uses:
        watts, edge = use.watts, -(-use.length // 8)
        rows.append([use.length, watts.mean(), watts[:edge].mean(), watts[-edge:].mean()])
    plain = np.array(rows, float)
    features = np.log(np.column_stack([plain, observed.gaps * ~observed.closing + 1]) + 1e-3)
    features = np.column_stack([features, plain[:, 0] * plain[:, 1]])  # Energy: large uses get finer types.
    continuing, goes_on = observed.continuing, (observed.gaps == 0) & ~observed.closing
    groups = np.unique(continuing + 2 * goes_on + 4 * observed.closing, return_inverse=True)[1]
    shares = np.sqrt(np.bincount(groups))
    types, used = np.zeros(len(plain), np.int64), 0
    for group, share in enumerate(shares / shares.sum()):
        members = groups == group
        spread = features[members].std(axis=0) + 1e-9
        # The level at its ends matters where a use is joined to others.
        joined = continuing[members][0], goes_on[members][0]
        weights = np.array([0.3 if all(joined) else 1, 1, *np.where(joined, 1.5, 0.2), 1, 1])
        count = min(round(MOST_TYPES * share), -(-members.sum() // USES_PER_TYPE))
        types[members] = used + k_means(features[members] / spread * weights, count, seed, tries=2)
        used = types.max() + 1
    return types


def fit_factors(observed: Observed, types: Ints, kinds: int, slots: int) -> tuple[Floats, Floats]:
    """The chain's `after` and `by_time` tables, by iterative scaling of a log-linear model."""
    count = types.max() + 1
    followed = np.array([use.followed for use in observed.uses]) & ~observed.closing
    follower, opener = np.flatnonzero(followed[:-1]) + 1, np.flatnonzero(observed.opening)
    index = np.r_[follower, opener]
    previous = np.r_[types[follower - 1], np.full(len(opener), count)]
    # A use that is both a follower and an opener is one piece of evidence about its time, not two.
    weight = 1 / np.bincount(index)[index]
    kind = np.where(observed.kinds < 0, kinds, observed.kinds)[index]
    counts = np.zeros((kinds + 1, slots, count + 1, count))
    np.add.at(
        counts, (kind, (observed.times[index] * slots).astype(int) % slots, previous, types[index]), weight
    )

    continuing, goes_on = np.zeros((2, count), bool)
    continuing[types], goes_on[types] = observed.continuing, (observed.gaps == 0) & ~observed.closing
    allowed = np.vstack([np.where(goes_on[:, None] == continuing, 1, IMPOSSIBLE), np.ones(count)])
    base = allowed * np.bincount(types)
    summed_axes = [(0, 1), (0, 2), (1, 2), (2,)]  # Leaving: the type before; the slot; the kind; both.
    factors = [np.ones(1)] * len(summed_axes)
    for _ in range(3):
        for i, axes in enumerate(summed_axes):
            chances = base * np.ones(counts.shape)
            for factor in factors:
                chances *= factor
            expected = chances / chances.sum(axis=3, keepdims=True) * counts.sum(axis=3, keepdims=True)
            seen, unexplained = (x.sum(axis=axes, keepdims=True) for x in (counts, expected / factors[i]))
            scale = len(index) / weight.sum() if axes == (0, 1) else 1
            factors[i] = shrunk_ratio(seen * scale, unexplained * scale)
    by_time = (factors[1] * factors[2] * factors[3])[:kinds, :, 0]
    return base * factors[0][0, 0], by_time


def redraw_sd(values: Ints, types: Ints, most: float) -> Floats:
    """Per value, the relative spread that fills the room between it and its like, and widens nothing much."""
    logs = np.log(values.clip(1))
    members = np.bincount(types)
    within = np.sqrt(np.bincount(types, (logs - (np.bincount(types, logs) / members)[types]) ** 2) / members)
    order = np.sort(logs)
    place = order.searchsorted(logs)
    room = (order[(place + 2).clip(max=len(order) - 1)] - order[(place - 2).clip(0)]) / 4
    spread: Floats = np.clip(np.maximum(room, within[types] / 4), 0.01, most).round(3)
    return spread
