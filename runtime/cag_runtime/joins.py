"""Smooth joins: where a recording had no edge between two segments, its model has none either."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, unroll
from cag_runtime.planning.spans import Segments, Span

SIDE = 4  # Steps on each side of a join that show how much the level moves by itself.
RAMP = 32  # The most steps on each side over which a jump is taken out.
MARGIN = 2 * RAMP  # Steps at each end of a rendering that only serve its neighbours.


def _jumps(around: Floats) -> Floats:
    """For (2 * SIDE, joins) values: the step between the two halves, or 0 if it is lost among their own."""
    steps = around[1:] - around[:-1]
    across = steps[SIDE - 1].copy()
    steps[SIDE - 1] = 0
    slope = (around[-1] - around[0] - across) / (len(steps) - 1)
    return np.where(np.abs(across) > 1.5 * np.abs(steps).max(axis=0), across - slope, 0)


def blend(watts: Floats, span: Span, segments: Segments, generated: Bools, top_w: float) -> None:
    """Bend both segments at each smooth join, so that they meet halfway, within 0 and `top_w`."""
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
    jump = _jumps(flat.take(place + np.arange(-SIDE, SIDE)[:, None]))
    if not len(bent := jump.nonzero()[0]):
        return
    after, place, jump = after[bent], place[bent], jump[bent]
    for sign, side, room in ((-1, after - 1, start[after] - span.lo), (1, after, span.hi - start[after])):
        length = np.minimum(segments.length[side], RAMP)
        owner, distance = unroll(np.minimum(length, room))
        where = (place - (sign < 0))[owner] + sign * distance
        bend = (sign * jump / 2 / length)[owner] * (length[owner] - distance)
        flat[where] = np.minimum(np.maximum(flat[where] - bend, 0), top_w)
