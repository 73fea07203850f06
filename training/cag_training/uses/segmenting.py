"""Cutting uses into segments, at the places where their level or their roughness changes."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.rendering.joins import SIDE
from cag_training.recording import Recording, Stretch
from cag_training.uses.finding import Usage
from cag_training.uses.mending import Use

FLOOR = 0.08  # Of the peak: below it, a change counts by its watts and not by its ratio.
METER_W = 0.5  # A plug meter's own flicker, which is no change in a small appliance.
SLIGHT = 0.01  # A step below this share of the level is no switching edge.
PIECE_S = 9000  # A cycle's longer uses are chained from pieces of about this length,
FEWEST_PIECES = 24  # or shorter ones, where a short recording would leave too few to choose from.


@dataclass(frozen=True)
class Segments:
    """Segments of one array of watts."""

    watts: Floats
    starts: Ints
    lengths: Ints

    def __getitem__(self, index: int) -> Floats:
        return self.watts[self.starts[index] : self.starts[index] + self.lengths[index]]

    def __len__(self) -> int:
        return len(self.starts)

    def select(self, which: Bools | Ints) -> "Segments":
        return Segments(self.watts, self.starts[which], self.lengths[which])

    def sums(self, values: Floats | Bools) -> Floats:
        """Per segment, the sum of `values`, which lie as `watts` do."""
        totals = np.r_[0, values.cumsum(dtype=np.float64)]
        sums: Floats = totals[self.starts + self.lengths] - totals[self.starts]
        return sums

    def means(self, values: Floats | Bools) -> Floats:
        return self.sums(values) / self.lengths

    def mean_changes(self, lag: int) -> Floats:
        """Per segment, the mean size of its change over `lag` steps; 0 if it is too short to have one."""
        changes, counts = np.abs(np.roll(self.watts, -lag) - self.watts), (self.lengths - lag).clip(0)
        means: Floats = Segments(changes, self.starts, counts).sums(changes) / counts.clip(1)
        return means


@dataclass(frozen=True)
class CutUses:
    """The segments of all uses, end to end."""

    segments: Segments
    smooth: Bools  # Per segment: whether it begins with no edge.
    uses: list[Use]
    sizes: Ints  # Per use: its number of segments.


def log_levels(watts: Floats) -> Floats:
    """Watts on the scale on which changes are judged: relative, except far below the appliance's peak."""
    peak = float(np.quantile(watts, 0.995)) if len(watts) else 0
    return np.log(watts.astype(np.float64) + max(FLOOR * peak, 1e-3))


@dataclass(frozen=True)
class EdgeCutter:
    resolution: float = 0.01  # Relative changes smaller than this are left to the generators.
    penalty: float = 7.0  # The log-likelihood that a cut must gain.
    longest: int | None = None  # Steps. Without it, a segment lasts as long as nothing changes.

    def __call__(self, recording: Recording, usage: Usage) -> CutUses:
        uses = usage.uses
        watts = np.concatenate([use.watts for use in uses] or [np.zeros(0, np.float32)])
        use_starts = np.cumsum([0, *(use.length for use in uses)])[:-1]
        starts = changes = self._change_points(log_levels(watts), use_starts)
        if usage.rhythm == "cycle":
            piece = int(max(min(PIECE_S / recording.period_s, recording.steps / FEWEST_PIECES), 4))
            uses = [
                p for use, at in zip(uses, use_starts, strict=True) for p in _pieces(use, starts, at, piece)
            ]
            use_starts = np.cumsum([0, *(use.length for use in uses)])[:-1]
            starts = np.union1d(starts, use_starts)
        if self.longest:
            borders = pairwise([*starts.tolist(), len(watts)])
            starts = np.array([at for a, b in borders for at in range(a, b, self.longest)], np.int64)
        segments = Segments(watts, starts, np.diff(starts, append=len(watts)))
        smooth = _no_edge(segments) | ~np.isin(starts, changes)
        firsts = starts.searchsorted(use_starts)
        adjoining = np.array([False, *(use.followed and not use.gap for use in uses)])[:-1]
        smooth[firsts] = np.where(adjoining, smooth[firsts], [use.cut_start for use in uses])
        return CutUses(segments, smooth, uses, np.diff(firsts, append=len(starts)))

    def _change_points(self, levels: Floats, forced: Ints) -> Ints:
        """Merge neighbours from single samples upwards, while one Gaussian fits both nearly as well.

        Each round merges every pair that is cheaper than the pairs on either side of it.
        """
        starts = np.arange(len(levels))
        resolution = max(self.resolution, min(METER_W / np.exp(levels.max(initial=0)), 5 * self.resolution))
        kept = np.zeros(len(levels), bool)
        kept[forced] = True
        centred = levels - levels[:1]
        sums, squares = np.r_[0, centred.cumsum()], np.r_[0, (centred**2).cumsum()]

        def cost(low: Ints, high: Ints) -> Floats:
            n = high - low
            variance = (squares[high] - squares[low]) / n - ((sums[high] - sums[low]) / n) ** 2
            costs: Floats = n / 2 * np.log1p(variance.clip(0) / resolution**2)
            return costs

        ties = np.random.default_rng(0).random(len(levels)) * 1e-3
        for ceiling in self.penalty * np.array([0.25, 0.5, 0.75, 1]):
            while len(starts) > 1:
                stops = np.r_[starts[1:], len(levels)]
                own = cost(starts, stops)
                price = cost(starts[:-1], stops[1:]) - own[:-1] - own[1:] + ties[starts[1:]]
                price[kept[starts[1:]]] = np.inf
                around = np.r_[np.inf, price, np.inf]
                merged = (price < ceiling) & (price < around[:-2]) & (price <= around[2:])
                if not merged.any():
                    break
                starts = starts[np.r_[True, ~merged]]
        return starts


def _pieces(use: Use, starts: Ints, offset: int, piece: int) -> list[Use]:
    """Split a long use at borders of its segments, or within one where none is near."""
    watts, cuts = use.watts, [0]
    while len(watts) - cuts[-1] > 2 * piece:
        aim = offset + cuts[-1] + piece
        near = starts[slice(*starts.searchsorted([aim - piece // 2, aim + piece // 2]))]
        cuts.append(int(near[np.abs(near - aim).argmin()] if len(near) else aim) - offset)
    pieces = [
        Use((Stretch(use.start + a, watts[a:b]),), 0, use.cut_start or a > 0, True, True)
        for a, b in pairwise([*cuts, len(watts)])
    ]
    return [*pieces[:-1], replace(pieces[-1], gap=use.gap, cut_end=use.cut_end, followed=use.followed)]


def _no_edge(segments: Segments) -> Bools:
    """Whether each segment runs on from the one before, by a step that both could have made themselves."""
    usual = segments.mean_changes(1) * (segments.lengths >= SIDE)
    step = np.abs(segments.watts[segments.starts] - segments.watts[segments.starts - 1])
    slight = step < SLIGHT * segments.watts[segments.starts]
    smooth: Bools = slight | (step < 5 * np.minimum(usual, np.roll(usual, 1)))
    return smooth
