"""Resizing uses: what `power_w` and `stretch` do to their lengths and their watts.

A *heater* is whatever draws an appliance's full power, be it a charger or a compressor. A *part* of a use is
a run of segments in which the heater stays on, or stays off.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.draws import derive, normal, uniform
from cag_runtime.model.generators import SHORTEST_WITH_EDGES

FOR_RESIZING = -(2**41)  # Keeps these draws apart from a use's others.
LARGEST_DRAW = 3  # In standard deviations, so that a stretched use has a longest length.


class Heaters(NamedTuple):
    """Each table has a row for each make of a model. Programs and clusters are counted within their make."""

    rating_w: Floats
    edge_steps: Floats  # What a habit's use lacks of its length, as it begins and ends within steps.
    heats: Bools  # By cluster: whether the heater is on,
    top_w: Floats  # and the most that it draws.
    time_share: Floats  # By program: the share of a use for which the heater is on,
    parts: Floats  # and the number of equal parts whose lengths would average out as its own do.


class Resizing(NamedTuple):
    """Each array has a value per profile. The methods take the profile of each use or segment."""

    heaters: Heaters
    make: Ints
    boost: Floats  # The factor on the heater's watts, which then runs for so many times less.
    stretch: Floats  # The standard deviation of the logarithm of each part's length.

    @classmethod
    def chain(cls, resizings: Sequence["Resizing | None"], sizes: Sequence[int]) -> "Resizing":
        """Of so many profiles each. Those that have none get one that changes nothing."""
        heaters = next(x.heaters for x in resizings if x)
        rows = [
            x[1:] if x else (np.zeros(size, np.int64), np.ones(size), np.zeros(size))
            for x, size in zip(resizings, sizes, strict=True)
        ]
        return cls._make([heaters, *map(np.concatenate, zip(*rows, strict=True))])

    @property
    def most_longer(self) -> float:
        """No use is resized to more than so many times its length."""
        return float((np.exp(LARGEST_DRAW * self.stretch) / self.boost.clip(max=1)).max())

    def length(self, profile: Ints, program: Ints, length: Ints, keys: Keys) -> Ints:
        """The new length of each use. The time that it really runs for is scaled, and its edges are not."""
        factor, edges = self.of_uses(profile, program, keys), self.heaters.edge_steps[self.make[profile]]
        running = (length - edges * (length >= SHORTEST_WITH_EDGES)) * factor
        steps = np.where(factor == 1, length, running + edges * (running + edges >= SHORTEST_WITH_EDGES))
        return np.maximum(whole_steps(steps, keys), 1)

    def gap(self, profile: Ints, program: Ints, length: Ints, gap: Ints, keys: Keys) -> Ints:
        """The new gap after each use of a cycle, which needs the same energy whatever its rating.

        It rests for the time that it saves, and longer where it ran for a whole step and needed only a part.
        """
        needed = length * self.by_rating(profile, program)
        return whole_steps(np.maximum((length + gap) / needed.clip(max=1) - needed.clip(1), 0), keys)

    def by_rating(self, profile: Ints, program: Ints) -> Floats:
        """The factor on the length of a use that keeps its energy."""
        share = self.heaters.time_share[self.make[profile], program]
        return np.asarray(1 + share * (1 / self.boost[profile] - 1))

    def of_uses(self, profile: Ints, program: Ints, keys: Keys) -> Floats:
        """The factor on the length of each use. That of many parts is stretched less than each of them is."""
        spread = self.stretch[profile] / np.sqrt(self.heaters.parts[self.make[profile], program])
        return self.by_rating(profile, program) * _log_normal(derive(keys, FOR_RESIZING), spread)

    def of_segments(self, profile: Ints, cluster: Ints, use_keys: Keys, turn: Ints) -> Floats:
        """The factor on the length of each segment, beside the others of its use. They come in order."""
        heats = self.heaters.heats[self.make[profile], cluster]
        part_keys = derive(use_keys, FOR_RESIZING + 2 + number_parts(heats, turn))
        return _log_normal(part_keys, self.stretch[profile]) / np.where(heats, self.boost[profile], 1)

    def of_watts(self, profile: Ints, cluster: Ints) -> Floats:
        """The factor on the watts of each segment. All but the heater stay, unless they exceed its rating."""
        make, boost = self.make[profile], self.boost[profile]
        within_rating = boost * self.heaters.rating_w[make] / self.heaters.top_w[make, cluster].clip(1)
        return np.where(self.heaters.heats[make, cluster], boost, within_rating.clip(boost.clip(max=1), 1))


def number_parts(heats: Bools, turn: Ints) -> Ints:
    """For segments in order, each with its number in its use: the number of its part in that use."""
    switches = np.cumsum(heats != np.roll(heats, 1))
    return np.asarray(switches - switches[np.arange(len(turn)) - turn])


def whole_steps(steps: Floats, use_keys: Keys) -> Ints:
    """Rounded up or down by chance. That keeps the mean energy of what lasts only a few steps."""
    return np.asarray(steps + uniform(derive(use_keys, FOR_RESIZING + 1)), np.int64)


def _log_normal(keys: Keys, spread: Floats) -> Floats:
    """Factors whose mean is 1."""
    return np.asarray(np.exp(spread * normal(keys).clip(-LARGEST_DRAW, LARGEST_DRAW) - spread**2 / 2))
