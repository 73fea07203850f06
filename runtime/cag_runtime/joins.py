"""Smooth joins: where a recording had no edge between two segments, its model has none either."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, unroll
from cag_runtime.planning.spans import Segments, Span

SIDE = 4  # Steps on each side of a join that show how much the level moves by itself.
RAMP = 32  # The most steps on each side over which a jump is taken out.
MARGIN = 2 * RAMP  # Steps at each end of a rendering that only serve its neighbours.


def jumps(around: Floats) -> Floats:
    """For rows of 2 * SIDE values: the step between the two halves, or 0 if it is lost among their own."""
    steps = np.diff(around.astype(np.float64), axis=1)
    own = np.delete(steps, SIDE - 1, axis=1)
    jump: Floats = steps[:, SIDE - 1] - own.sum(axis=1) / own.shape[1]
    jump[np.abs(steps[:, SIDE - 1]) <= 1.5 * np.abs(own).max(axis=1)] = 0
    return jump


def blend(watts: Floats, span: Span, segments: Segments, generated: Bools) -> None:
    """Bend both segments at each smooth join, so that they meet halfway."""
    start, stop = segments.start, segments.stop
    usable = generated & (segments.length >= SIDE)
    after = (segments.smooth[1:] & usable[1:] & usable[:-1]).nonzero()[0] + 1
    if not len(after):
        return
    join = start[after]
    meeting = (stop[after - 1] == join) & (segments.profile[after - 1] == segments.profile[after])
    whole = stop[after] >= np.minimum(join + segments.length[after].clip(max=RAMP), span.hi)  # Not cut short.
    after = after[meeting & whole & (join >= span.lo + SIDE) & (join <= span.hi - SIDE)]
    flat, place = watts.reshape(-1), segments.profile[after] * watts.shape[1] + start[after] - span.lo
    jump = jumps(flat[place[:, None] + np.arange(-SIDE, SIDE)])
    after, place, jump = (column[jump != 0] for column in (after, place, jump))
    for sign, side, room in ((-1, after - 1, start[after] - span.lo), (1, after, span.hi - start[after])):
        length = np.minimum(segments.length[side], RAMP)
        owner, distance = unroll(np.minimum(length, room))
        where = place[owner] + sign * distance - (sign < 0)
        flat[where] = (flat[where] - sign * jump[owner] / 2 * (1 - distance / length[owner])).clip(0)
