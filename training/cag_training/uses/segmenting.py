"""Cutting uses into segments, at the places where their level or their roughness changes."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from cag_runtime.arrays import Bools, Floats, Ints, totals, unroll
from cag_runtime.rendering.joins import SIDE
from cag_training.homes.diary import start_days
from cag_training.recording import Recording, Stretch
from cag_training.uses.edges import kept_edges, sharpen
from cag_training.uses.finding import Usage
from cag_training.uses.mending import Use, kept_uses
from cag_training.uses.rhythm import STEPWISE_S, runs
from cag_training.uses.witnesses import homes_of, witnesses_of

FLOOR = 0.08  # Of the peak: below it, a change counts by its watts and not by its ratio.
METER_W = 0.5  # A plug meter's own flicker, which is no change in a small appliance.
LEAST_JUMP = 0.1  # Of the level, for a switching edge to show in the step that it falls in.
SLIGHT = 0.01  # A step below this share of the level is no switching edge.
# Longer uses of a cycle, and all of a steady load, are chained from pieces of about this length,
PIECE_S = {"cycle": 9000, "steady": 3600}
FEWEST_PIECES = 24  # or shorter ones, where a short recording would leave too few to choose from.
LONGEST_PIECE_S = 6 * 3600
SPIKE_STEPS = 3  # A spike or a dip lasts no longer than this.
TEXTURE_SPIKES, TEXTURE_GAP = 5, 40  # So many spikes, each within so many steps of the last, are a texture.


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
    # (segments, 2): the share of its own level in its first step and its last, where those are on an edge.
    edges: Floats
    rare: Bools  # Per segment: whether too few witnesses were at its level.
    uses: list[Use]
    sizes: Ints  # Per use: its number of segments.
    witnesses: Ints  # Per use.

    @property
    def owners(self) -> Ints:
        """The use of each segment."""
        return unroll(self.sizes)[0]

    @property
    def lengths(self) -> Ints:
        return totals(self.owners, self.segments.lengths).astype(np.int64)

    def select(self, kept: Bools) -> "CutUses":
        theirs, lengths = kept[self.owners], self.segments.lengths
        watts = self.segments.watts[theirs.repeat(lengths)]
        segments = Segments(watts, lengths[theirs].cumsum() - lengths[theirs], lengths[theirs])
        uses = kept_uses(self.uses, kept.tolist())
        return CutUses(
            segments,
            self.smooth[theirs],
            self.edges[theirs],
            self.rare[theirs],
            uses,
            self.sizes[kept],
            self.witnesses[kept],
        )


def log_levels(watts: Floats) -> Floats:
    """Watts on the scale on which changes are judged: relative, except far below the appliance's peak."""
    peak = float(np.quantile(watts, 0.995)) if len(watts) else 0
    return np.log(watts.astype(np.float64) + max(FLOOR * peak, 1e-3))


@dataclass(frozen=True)
class EdgeCutter:
    resolution: float = 0.01  # Relative changes smaller than this are left to the generators.
    penalty: float = 10.0  # The log-likelihood that a cut must gain.
    longest: int | None = None  # Steps. Without it, a segment lasts as long as nothing changes.

    def __call__(self, recording: Recording, usage: Usage) -> CutUses:
        uses = usage.uses
        watts = np.concatenate([use.watts for use in uses] or [np.zeros(0, np.float32)])
        use_starts = np.cumsum([0, *(use.length for use in uses)])[:-1]
        least_jump_w = LEAST_JUMP * np.exp(log_levels(watts))
        sharpened = sharpen(watts, use_starts, usage.idle_w, least_jump_w)
        starts = changes = self._change_points(
            log_levels(sharpened.watts), use_starts, watts > usage.on_above_w
        )
        if usage.rhythm in PIECE_S:
            piece_s = PIECE_S[usage.rhythm]
            if usage.rhythm == "steady":  # One that holds its level for hours has no use for short pieces.
                held = np.diff(starts, append=len(watts))
                piece_s = np.clip(
                    np.median(held.repeat(held)) * recording.period_s / 2, piece_s, LONGEST_PIECE_S
                )
            piece = int(max(min(piece_s / recording.period_s, recording.steps / FEWEST_PIECES), 1))
            piece = 1 if usage.rhythm == "steady" and recording.period_s >= STEPWISE_S else piece
            uses = [
                p for use, at in zip(uses, use_starts, strict=True) for p in _pieces(use, starts, at, piece)
            ]
            use_starts = np.cumsum([0, *(use.length for use in uses)])[:-1]
            starts = np.union1d(starts, use_starts)
        if self.longest:
            borders = pairwise([*starts.tolist(), len(watts)])
            starts = np.array([at for a, b in borders for at in range(a, b, self.longest)], np.int64)
        kept, lengths = kept_edges(sharpened, starts, use_starts), np.diff(starts, append=len(watts))
        segments = Segments(np.where(kept, sharpened.watts, watts), starts, lengths)
        jumps = np.abs(segments.watts[starts] - segments.watts[starts - 1]) > least_jump_w[starts]
        opens = np.isin(starts, use_starts) & (usage.rhythm != "steady")
        ends = np.column_stack([starts, starts + lengths - 1])
        on_edge = kept[ends] & np.column_stack([jumps | opens, np.roll(opens, -1)])
        edges = np.where(on_edge, sharpened.shares[ends], np.nan)
        smooth = _no_edge(segments) | ~np.isin(starts, changes)
        firsts = starts.searchsorted(use_starts)
        adjoining = np.array([False, *(use.followed and not use.gap for use in uses)])[:-1]
        smooth[firsts] = np.where(adjoining, smooth[firsts], [use.cut_start for use in uses])
        if (witnesses := homes_of(recording, [use.start for use in uses])) is None:
            witnesses = witnesses_of(start_days(recording, uses) if usage.clock else None, len(uses))
        sizes = np.diff(firsts, append=len(starts))
        return CutUses(segments, smooth, edges, np.zeros(len(starts), bool), uses, sizes, witnesses)

    def _change_points(self, levels: Floats, forced: Ints, on: Bools) -> Ints:
        """Merge neighbours from single samples upwards, while one Gaussian fits both nearly as well.

        Spikes within a texture count as its noise. Each round merges every pair that is cheaper than
        the pairs on either side of it.
        """
        starts = np.arange(len(levels))
        resolution = max(self.resolution, min(METER_W / np.exp(levels.max(initial=0)), 5 * self.resolution))
        kept = np.zeros(len(levels), bool)
        kept[forced] = True
        centred = levels - levels[:1]
        sums, squares = np.r_[0, centred.cumsum()], np.r_[0, (centred**2).cumsum()]

        floors = np.r_[0, (resolution**2 + _texture(levels, resolution, forced, on)).cumsum()]

        def cost(low: Ints, high: Ints) -> Floats:
            n = high - low
            variance = (squares[high] - squares[low]) / n - ((sums[high] - sums[low]) / n) ** 2
            costs: Floats = n / 2 * np.log(variance.clip(0) + (floors[high] - floors[low]) / n)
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


def _texture(levels: Floats, resolution: float, use_starts: Ints, on: Bools) -> Floats:
    """Per step: the variance of the spikes around it, if they come thick and fast; and 0 elsewhere."""
    spikes = levels - median_filter(levels, 2 * SPIKE_STEPS + 1, mode="nearest") if len(levels) else levels
    # Pulses with standby between them are switching, which programs keep exact.
    running = median_filter(on, 4 * SPIKE_STEPS + 1, mode="nearest") if len(levels) else on
    starts, stops = runs((np.abs(spikes) > 3 * resolution) & running)
    use = use_starts.searchsorted(starts, side="right")
    close = (starts[1:] - stops[:-1] <= TEXTURE_GAP) & (use[1:] == use[:-1])
    variances = np.zeros(len(levels))
    for first, last in zip(*runs(close), strict=True):
        if last - first + 1 >= TEXTURE_SPIKES:
            zone = slice(starts[first], stops[last])
            variances[zone] = uniform_filter1d(spikes[zone] ** 2, 2 * TEXTURE_GAP + 1).clip(0)
    return variances


def _pieces(use: Use, starts: Ints, offset: int, piece: int) -> list[Use]:
    """Split a long use at borders of its segments, or within one where none is near."""
    watts, cuts = use.watts, [0]
    while len(watts) - cuts[-1] >= 2 * piece:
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
