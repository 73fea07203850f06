"""Smooth joins: where a recording had no edge between two segments, its model has none either."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.planning.spans import Segments, Span
from cag_runtime.rendering.tape import Tape

SIDE = 4  # Steps on each side of a join that show how much the level moves by itself.
RAMP = 32  # The most steps on each side over which a jump is taken out.
LARGEST_BEND = 0.2  # Of the level. A larger jump is a switching edge after all.
MARGIN = RAMP + SIDE  # Steps beyond each end of a span that can decide how its segments are bent.

_STEPS = np.arange(RAMP)
_RAMPS = (1 - _STEPS / np.arange(RAMP + 1).clip(1)[:, None]).clip(0).astype(np.float32)  # By their length.
_WITHIN = np.minimum(_STEPS, np.arange(RAMP + 1)[:, None] - 1)
# For the side before a join and the side after it: a ramp's steps away from it, and the share of its jump.
_AWAY, _HALVES = np.array([-1 - _WITHIN, _WITHIN]), np.array([[0.5], [-0.5]], np.float32)


def needed_steps(segments: Segments, span: Span) -> tuple[Ints, Ints]:
    """The first step and the end of what is to be generated of each segment.

    That is its part of the span, and a whole ramp on each side of every join within the `MARGIN`.
    """
    start, stop = segments.start, segments.stop
    begin = np.where(start > span.lo - MARGIN, start, np.maximum(np.minimum(stop - RAMP, span.lo), start))
    end = np.where(stop < span.hi + MARGIN, stop, np.minimum(np.maximum(start + RAMP, span.hi), stop))
    return begin, end


def _jumps(around: Floats) -> Floats:
    """For (2 * SIDE, joins) values: the step between the two halves, or 0 if it is lost among their own."""
    steps = around[1:] - around[:-1]
    across = steps[SIDE - 1].copy()
    steps[SIDE - 1] = 0
    slope = (around[-1] - around[0] - across) / (len(steps) - 1)
    return np.where(np.abs(across) > 1.5 * np.abs(steps).max(axis=0), across - slope, 0)


def blend(tape: Tape, generated: Bools, top_w: Floats) -> None:
    """Bend both segments at each smooth join, so that they meet halfway, within 0 and `top_w`.

    `generated` and `top_w` are by cluster.
    """
    watts, segments = tape.watts, tape.segments
    if not segments.smooth.any():
        return
    steps = segments.stop - segments.start
    usable = generated.take(segments.cluster) & (steps >= SIDE)
    before = (segments.smooth[1:] & usable[1:] & usable[:-1] & segments.meeting()).nonzero()[0]
    if not len(before):
        return
    sides = before + np.arange(2)[:, None]  # (2, joins): the two segments, and where the join is on each.
    places, top_w = tape.zero.take(sides) + tape.end.take(before), top_w.take(segments.cluster.take(before))
    jump = _jumps(watts.take(places.repeat(SIDE, axis=0) + np.arange(-SIDE, SIDE)[:, None]))
    bent = ((jump != 0) & (np.abs(jump) < LARGEST_BEND * (watts.take(places[1]) + 0.1 * top_w))).nonzero()[0]
    sides, places, jump = sides.take(bent, axis=1), places.take(bent, axis=1), jump.take(bent)
    lengths = np.minimum(steps.take(sides), RAMP)
    bends = _RAMPS.take(lengths, axis=0) * (jump * _HALVES)[..., None]
    # A ramp is 0 beyond its segment, and there it stays on the segment's last step.
    where = places[..., None] + _AWAY[np.arange(2)[:, None], lengths]
    np.add.at(watts, where.ravel(), bends.ravel())
    bent_w, top_w = watts.take(where), top_w.take(bent)[:, None]
    if bent_w.min(initial=0) < 0 or (bent_w > top_w).any():
        watts[where] = bent_w.clip(0, top_w)
