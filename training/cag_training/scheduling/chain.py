"""Types of use, and what makes each likely: the type before it, the time of day and the kind of day."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.scheduling.shrinkage import shrunk_ratio
from cag_training.uses.clustering import k_means
from cag_training.uses.mending import Use

SLOTS = 12
MOST_TYPES = 40
USES_PER_TYPE = 2
FEWEST_TYPES = 6  # Among very few uses, no two need be alike.
# Per factor of `fit_factors`: the strongest that its prior may be. Each type has few uses, so chance alone
# could explain its times and days; but a night-long use must not start at noon, so those two are believed.
PRIORS = (200, 200, 0.05, 0.2, 200)
DISTANCES = (0.01, 0.03, 0.06, 0.1, 0.15, 0.22, 0.33, 0.5)  # Between two types, as shares of the largest.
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
        return np.array([use.cut_start for use in self.uses] if self.goes_on.any() else self.goes_on)

    @property
    def goes_on(self) -> Bools:
        goes_on: Bools = (self.gaps == 0) & ~self.closing
        return goes_on

    @cached_property
    def features(self) -> Floats:
        """Per use: the logs of its first, last and mean level, its length and its gap; and its energy."""
        rows = []
        for use, gap in zip(self.uses, self.gaps, strict=True):
            watts, edge = use.watts, -(-use.length // 16)
            rows.append([watts[:edge].mean(), watts[-edge:].mean(), watts.mean(), use.length, gap + 1])
        plain = np.array(rows, float)
        return np.column_stack([np.log(plain + 1e-3), plain[:, 2] * plain[:, 3]])


def sort_uses(observed: Observed, seed: int) -> Ints:
    """A type per use. The uses of a type are alike, and so are the gaps after them."""
    features, continuing, goes_on = observed.features, observed.continuing, observed.goes_on
    groups = np.unique(continuing + 2 * goes_on + 4 * observed.closing, return_inverse=True)[1]
    shares = np.sqrt(np.bincount(groups))
    types, used = np.zeros(len(features), np.int64), 0
    for group, share in enumerate(shares / shares.sum()):
        members = groups == group
        # The level at its ends matters where a use is joined to others.
        joined = continuing[members][0], goes_on[members][0]
        weights = np.array([*np.where(joined, 1.5, 0.2), 1, *[0.3 if all(joined) else 1] * 3])
        count = min(round(MOST_TYPES * share), max(members.sum() // USES_PER_TYPE, FEWEST_TYPES))
        scaled = features[members] / (features[members].std(axis=0) + 1e-9) * weights
        types[members] = used + k_means(scaled, count, seed, tries=2)
        used = types.max() + 1
    return types


def _transitions(observed: Observed, types: Ints) -> tuple[Floats, Ints]:
    """Per (type before, type): whether it is possible, and how far apart the two are, as a class.

    The classes let a pair that was never seen be judged by the pairs like it.
    """
    count, features = types.max() + 1, observed.features
    continuing, goes_on = np.zeros((2, count), bool)
    continuing[types], goes_on[types] = observed.continuing, observed.goes_on
    centres = np.array([features[types == number].mean(axis=0) for number in range(count)])
    scaled = centres / (features.std(axis=0) + 1e-9)
    unlike, step = (
        np.linalg.norm(scaled[:, None] - scaled, axis=2),
        np.abs(centres[:, 1, None] - centres[:, 0]),
    )
    distance = np.where(goes_on[:, None], step / (step.max() + 1e-9), unlike / (unlike.max() + 1e-9))
    classes = np.digitize(distance, DISTANCES) + (len(DISTANCES) + 1) * goes_on[:, None] + 1
    allowed = np.where(goes_on[:, None] == continuing, 1, IMPOSSIBLE)
    return np.vstack([allowed, np.ones(count)]), np.vstack([classes, np.zeros(count, np.int64)])


def fit_factors(observed: Observed, types: Ints, kinds: int, slots: int) -> tuple[Floats, Floats]:
    """The chain's `after` and `by_time` tables, by iterative scaling of a log-linear model."""
    count = types.max() + 1
    followed = np.array([use.followed for use in observed.uses]) & ~observed.closing
    follower, opener = np.flatnonzero(followed[:-1]) + 1, np.flatnonzero(observed.opening)
    index = np.r_[follower, opener]
    previous = np.r_[types[follower - 1], np.full(len(opener), count)]
    kind = np.where(observed.kinds < 0, kinds, observed.kinds)[index]
    counts = np.zeros((kinds + 1, slots, count + 1, count))
    # A use that is both a follower and an opener is one piece of evidence, not two.
    weight = 1 / np.bincount(index)[index]
    for shift in (-0.6, -0.2, 0.2, 0.6):  # A use also speaks for the times just before and after its own.
        slot = np.floor(observed.times[index] * slots + shift).astype(int) % slots
        np.add.at(counts, (kind, slot, previous, types[index]), weight / 4)

    allowed, classes = _transitions(observed, types)
    of_kind, of_slot, of_previous, of_type = np.ogrid[tuple(map(slice, counts.shape))]
    # Each factor has a value per group of cells. The first two make up `after`.
    groupings = [
        classes,
        of_previous * count + of_type,
        of_slot * count + of_type,
        of_kind * count + of_type,
        (of_kind * slots + of_slot) * count + of_type,
    ]
    # No step in level is taken that is larger than any that was seen.
    taken = classes[previous, types[index]].max()
    allowed[(classes > taken) & (classes > len(DISTANCES) + 1)] = IMPOSSIBLE
    base, factors = allowed * np.bincount(types), [np.ones(group.shape) for group in groupings]
    for _ in range(3):
        for i, group in enumerate(groupings):
            chances = math.prod(factors, start=base)
            expected = chances / chances.sum(axis=3, keepdims=True) * counts.sum(axis=3, keepdims=True)
            cells = np.broadcast_to(group, counts.shape).ravel()
            seen, unexplained = (np.bincount(cells, x.ravel()) for x in (counts, expected / factors[i]))
            twice = len(index) / counts.sum() if i < 2 else 1
            factors[i] = shrunk_ratio(seen * twice, unexplained * twice, PRIORS[i])[group]
    return base * factors[0] * factors[1][0, 0], (factors[2] * factors[3] * factors[4])[:kinds, :, 0]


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
