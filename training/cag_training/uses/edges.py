"""Switching edges: steps that hold some of the level before and some of the level after."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.model.generators import SHORTEST_WITH_EDGES

LEAST_JUMP = 0.1  # Of the level, for a switching edge to show in the step that it falls in.
LEAST_SHARE = 0.05  # Of its jump, by which an edge differs from both levels. Less may be their noise.
FLANK = 0.25  # On both sides of an edge, the next step changes by less than this share of its jump.


@dataclass(frozen=True)
class Sharpened:
    """Uses, end to end. Each array has a value per step."""

    recorded: Floats
    watts: Floats  # With each edge's step at the full level of the segment that it will belong to.
    shares: Floats  # How much of that level it really held. 1 where there is no edge.
    least_jump_w: Floats

    def at_borders(self, starts: Ints, opens_use: Bools, switches: bool) -> tuple[Floats, Floats]:
        """The watts with only those edges sharp that rendering makes again, and `CutUses.edges`.

        `starts` and `opens_use` are per segment. A load that never `switches` has no edges around its uses.
        """
        lasts = np.append(starts, len(self.watts))[1:] - 1
        long, closes_use = lasts - starts + 1 >= SHORTEST_WITH_EDGES, np.roll(opens_use, -1)
        remade = np.r_[starts[long], lasts[long & closes_use]]
        watts = self.recorded.copy()
        watts[remade] = self.watts[remade]
        jumps = np.abs(watts[starts] - watts[starts - 1]) > self.least_jump_w[starts]
        opening = np.where(long & (jumps | (opens_use & switches)), self.shares[starts], np.nan)
        closing = np.where(long & closes_use & switches, self.shares[lasts], np.nan)
        return watts, np.column_stack([opening, closing])


def sharpen(watts: Floats, use_starts: Ints, standby_w: float, scale_w: Floats) -> Sharpened:
    """An edge belongs to what follows it, except at the end of a use. `scale_w` is each step's level."""
    use = use_starts.searchsorted(np.arange(len(watts)), side="right")

    def shifted(steps: int) -> Floats:
        return np.where(np.roll(use, -steps) == use, np.roll(watts, -steps), np.float32(standby_w))

    before, after = shifted(-1), shifted(1)
    jump = after - before
    # In a use of three steps, the far flank of each edge is the other edge, and says nothing.
    three = np.bincount(use)[use] == 3
    flanks = np.maximum(np.abs(before - shifted(-2)), np.abs(shifted(2) - after)) * ~three
    opens, ends = np.diff(use, prepend=-1) != 0, np.diff(use, append=-1) != 0
    least = LEAST_SHARE * np.abs(jump)  # Next to standby, being in the use shows that it is no noise.
    edge: Bools = (
        (np.abs(jump) > LEAST_JUMP * scale_w)
        & (flanks < FLANK * np.abs(jump))
        & ((watts - before) * np.sign(jump) > np.maximum(flanks / 2, least * ~opens))
        & ((after - watts) * np.sign(jump) > np.maximum(flanks / 2, least * ~ends))
    )
    edge[1:] &= ~edge[:-1] | ends[:-1]  # Of two in a row within a use, the first counts.
    own, other = np.where(ends, before, after), np.where(ends, after, before)
    shares = np.divide(watts - other, own - other, out=np.ones(len(watts)), where=edge)
    return Sharpened(watts, np.where(edge, own, watts), shares, LEAST_JUMP * scale_w)
