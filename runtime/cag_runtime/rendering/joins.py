"""Smooth joins: where a recording had no edge between two segments, its model has none either."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, copy_runs, take_runs
from cag_runtime.planning.spans import Segments, Span
from cag_runtime.rendering.tape import SPARE, Tape

SIDE = 4  # Steps on each side of a join that show how much the level moves by itself.
RAMP = SPARE  # The most steps on each side over which a jump is taken out.
LARGEST_BEND = 0.2  # Of the level. A larger jump is a switching edge after all.
MARGIN = RAMP + SIDE  # Steps beyond each end of a span that can decide how its segments are bent.

_STEPS = np.arange(RAMP)
_RAMPS = (1 - _STEPS / np.arange(RAMP + 1).clip(1)[:, None]).clip(0).astype(np.float32)  # By their length.
_RISING = np.ascontiguousarray(_RAMPS[:, ::-1])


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
    # Where each join lies on the tape: at the end of one segment, and at the start of the next.
    time, top_w = tape.end.take(before), top_w.take(segments.cluster.take(before))
    ends, starts = tape.zero.take(before) + time, tape.zero.take(before + 1) + time
    around = np.hstack([take_runs(watts, ends - SIDE, SIDE), take_runs(watts, starts, SIDE)]).T.copy()
    jump = _jumps(around)
    bent = ((jump != 0) & (np.abs(jump) < LARGEST_BEND * (around[SIDE] + 0.1 * top_w))).nonzero()[0]
    before, half, top_w = before.take(bent), jump.take(bent)[:, None] / 2, top_w.take(bent)[:, None]

    lengths = np.minimum(steps.take(before), RAMP)
    _bend(watts, ends.take(bent) - RAMP, _RISING.take(lengths, axis=0) * half, RAMP - lengths, lengths, top_w)
    lengths = np.minimum(steps.take(before + 1), RAMP)
    _bend(watts, starts.take(bent), _RAMPS.take(lengths, axis=0) * -half, 0, lengths, top_w)


def _bend(
    watts: Floats, places: Ints, bends: Floats, skipped: Ints | int, lengths: Ints, top_w: Floats
) -> None:
    """Add a row of `bends` from each place on. Only `lengths` of its steps, after those `skipped`, count."""
    bends += take_runs(watts, places, RAMP)
    np.minimum(np.maximum(bends, 0, out=bends), top_w, out=bends)
    copy_runs(bends.ravel(), np.arange(len(places)) * RAMP + skipped, watts, places + skipped, lengths)
