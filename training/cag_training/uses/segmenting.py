"""Cutting uses into segments, at the places where their level or their roughness changes."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, firsts_of, totals, unroll
from cag_training.recording import Recording, Stretch
from cag_training.uses.change_points import change_points, texture_variances
from cag_training.uses.edges import sharpen
from cag_training.uses.finding import Usage
from cag_training.uses.mending import Use, kept_uses
from cag_training.uses.occasions import occasions_of
from cag_training.uses.rhythm import STEPWISE_S

FLOOR = 0.08  # Of the peak: below it, a change counts by its watts and not by its ratio.
METER_W = 0.5  # A plug meter's own flicker, which is no change in a small appliance.
# Long uses are cut into pieces, which the schedule chains. By rhythm: the least and the most seconds in one.
PIECE_S = {"cycle": (9000, 9000), "steady": (3600, 6 * 3600)}
FEWEST_PIECES = 24  # They are shorter where the recording would give fewer than this to choose from.


@dataclass(frozen=True)
class SegmentedWatts:
    """An array of watts, and where its segments lie."""

    watts: Floats
    starts: Ints
    lengths: Ints

    @classmethod
    def end_to_end(cls, watts: Floats, lengths: Ints) -> "SegmentedWatts":
        return cls(watts, firsts_of(lengths), lengths)

    def __getitem__(self, index: int) -> Floats:
        return self.watts[self.starts[index] : self.starts[index] + self.lengths[index]]

    def __len__(self) -> int:
        return len(self.starts)

    def select(self, which: Bools) -> "SegmentedWatts":
        """Of segments that lie end to end."""
        return self.end_to_end(self.watts[which.repeat(self.lengths)], self.lengths[which])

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
        means: Floats = SegmentedWatts(changes, self.starts, counts).sums(changes) / counts.clip(1)
        return means


@dataclass(frozen=True)
class CutUses:
    """The segments of all uses, end to end."""

    segments: SegmentedWatts
    # (segments, 2): the share of its own level in its first step and its last, where those are on an edge.
    edges: Floats
    rare: Bools  # Per segment: whether too few occasions were at its level.
    uses: list[Use]
    sizes: Ints  # Per use: its number of segments.
    occasions: Ints  # Per use.

    @property
    def owners(self) -> Ints:
        """The use of each segment."""
        return unroll(self.sizes)[0]

    @property
    def lengths(self) -> Ints:
        return totals(self.owners, self.segments.lengths).astype(np.int64)

    @property
    def energy(self) -> float:
        return float(self.segments.watts.sum(dtype=float))

    @property
    def running_on(self) -> Bools:
        """Per use: whether it is a piece that the next one follows without a gap."""
        return np.array([use.gap == 0 for use in self.uses], bool)

    def select(self, kept: Bools) -> "CutUses":
        theirs = kept[self.owners]
        return CutUses(
            self.segments.select(theirs),
            self.edges[theirs],
            self.rare[theirs],
            kept_uses(self.uses, kept.tolist()),
            self.sizes[kept],
            self.occasions[kept],
        )


def log_levels(watts: Floats) -> Floats:
    """Watts on the scale on which changes are judged: relative, except far below the appliance's peak."""
    peak = float(np.quantile(watts, 0.995)) if len(watts) else 0
    return np.log(watts.astype(np.float64) + max(FLOOR * peak, 1e-3))


@dataclass(frozen=True)
class EdgeCutter:
    resolution: float = 0.01  # Relative changes smaller than this are left to the generators.
    penalty: float = 14.0  # The log-likelihood that a cut must gain.
    longest: int | None = None  # Steps. Without it, a segment lasts as long as nothing changes.

    def __call__(self, recording: Recording, usage: Usage) -> CutUses:
        uses = usage.uses
        watts = np.concatenate([np.zeros(0, np.float32), *(use.watts for use in uses)])
        edges = sharpen(watts, _use_starts(uses), usage.idle_w, scale_w=np.exp(log_levels(watts)))
        on, levels = watts > usage.on_above_w, log_levels(edges.watts)
        starts = self._changes(levels, _use_starts(uses), on, recording.period_s)

        if usage.rhythm in PIECE_S:
            steps = _piece_steps(recording, usage, np.diff(starts, append=len(watts)))
            uses = _in_pieces(uses, starts, steps)
            starts = np.union1d(starts, _use_starts(uses))
        if self.longest:
            borders = pairwise([*starts, len(watts)])
            starts = np.array([at for a, b in borders for at in range(a, b, self.longest)], np.int64)

        opens_use = np.isin(starts, _use_starts(uses))
        watts, shares = edges.at_borders(starts, opens_use, switches=usage.rhythm != "steady")
        cut = CutUses(
            segments=SegmentedWatts(watts, starts, np.diff(starts, append=len(watts))),
            edges=shares,
            rare=np.zeros(len(starts), bool),
            uses=uses,
            sizes=np.diff(np.flatnonzero(opens_use), append=len(starts)),
            occasions=occasions_of(recording, uses, usage.clock),
        )
        # Where a long use was cut into pieces, nothing switched, unless the cut fell on an edge.
        shares[opens_use & np.roll(cut.running_on, 1)[cut.owners] & (shares[:, 0] == 1), 0] = np.nan
        shares[cut.running_on[cut.owners], 1] = np.nan
        return cut

    def _changes(self, levels: Floats, use_starts: Ints, on: Bools, period_s: float) -> Ints:
        if not len(levels):
            return use_starts
        flicker = METER_W / np.exp(levels.max())
        resolution = float(np.clip(flicker, self.resolution, 5 * self.resolution))
        noise = resolution**2 + texture_variances(levels, 3 * resolution, period_s, use_starts, on)
        return change_points(levels, noise, use_starts, self.penalty)


def _use_starts(uses: list[Use]) -> Ints:
    """Where each begins when they lie end to end."""
    return np.cumsum([0, *(use.length for use in uses)])[:-1]


def _piece_steps(recording: Recording, usage: Usage, segment_lengths: Ints) -> int:
    """About half of the time for which the load usually holds a level, within the limits for its rhythm."""
    if not len(segment_lengths) or (usage.rhythm == "steady" and recording.period_s >= STEPWISE_S):
        return 1
    held_s = np.median(segment_lengths.repeat(segment_lengths)) * recording.period_s
    steps = np.clip(held_s / 2, *PIECE_S[usage.rhythm]) / recording.period_s
    return max(int(min(steps, recording.steps / FEWEST_PIECES)), 1)


def _in_pieces(uses: list[Use], starts: Ints, steps: int) -> list[Use]:
    """Long uses become pieces of about so many steps, cut where a segment starts if one does nearby."""
    pieces = []
    for use, offset in zip(uses, _use_starts(uses), strict=True):
        watts, cuts = use.watts, [0]
        while len(watts) - cuts[-1] >= 2 * steps:
            aim = offset + cuts[-1] + steps
            near = starts[slice(*starts.searchsorted([aim - steps // 2, aim + steps // 2]))]
            cuts.append(int((near[np.abs(near - aim).argmin()] if len(near) else aim) - offset))
        for start, stop in pairwise([*cuts, len(watts)]):
            parts = (Stretch(use.start + start, watts[start:stop]),)
            piece = replace(use, parts=parts, cut_start=use.cut_start or start > 0)
            pieces.append(piece if stop == len(watts) else replace(piece, gap=0, cut_end=True, followed=True))
    return pieces
