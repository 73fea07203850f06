"""Switching edges: steps that hold some of the level before and some of the level after."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.rendering.edges import SHORTEST

LEAST_SHARE = 0.05  # Of its jump, by which an edge differs from both levels. Less may be their noise.
FLANK = 0.25  # On both sides of an edge, the next step changes by less than this share of its jump.


@dataclass(frozen=True)
class Sharpened:
    watts: Floats  # With each edge's step at the full level of the segment that it will belong to.
    shares: Floats  # Per step: how much of that level it really held. 1 where there is no edge.


def sharpen(watts: Floats, use_starts: Ints, standby_w: float, least_jump_w: Floats) -> Sharpened:
    """An edge belongs to what follows it, except at the end of a use. `least_jump_w` is per step."""
    use = use_starts.searchsorted(np.arange(len(watts)), side="right")

    def shifted(steps: int) -> Floats:
        return np.where(np.roll(use, -steps) == use, np.roll(watts, -steps), np.float32(standby_w))

    before, after = shifted(-1), shifted(1)
    jump = after - before
    flanks = np.maximum(np.abs(before - shifted(-2)), np.abs(shifted(2) - after))
    nearer = np.minimum((watts - before) * np.sign(jump), (after - watts) * np.sign(jump))
    edge: Bools = (
        (np.abs(jump) > least_jump_w)
        & (flanks < FLANK * np.abs(jump))
        & (nearer > np.maximum(flanks / 2, LEAST_SHARE * np.abs(jump)))
    )
    edge[1:] &= ~edge[:-1]
    ends = np.isin(np.arange(len(watts)) + 1, np.append(use_starts, len(watts)))
    own, other = np.where(ends, before, after), np.where(ends, after, before)
    shares = np.divide(watts - other, own - other, out=np.ones(len(watts)), where=edge)
    return Sharpened(np.where(edge, own, watts), shares)


def kept_edges(sharpened: Sharpened, starts: Ints, use_starts: Ints) -> Bools:
    """Per step: whether it is an edge that rendering will make again, once segments begin at `starts`."""
    stops = np.append(starts, len(sharpened.watts))[1:]
    long = stops - starts >= SHORTEST
    kept = np.zeros(len(sharpened.watts), bool)
    kept[starts[long]] = True
    kept[stops[long & np.isin(stops, np.append(use_starts, len(kept)))] - 1] = True
    return kept
