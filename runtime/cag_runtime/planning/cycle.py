"""Planning an appliance that runs by itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys
from cag_runtime.clock import DAY_MS
from cag_runtime.draws import derive, uniform
from cag_runtime.homes.days import DayKinds
from cag_runtime.homes.home import Home
from cag_runtime.homes.span import Span
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle
from cag_runtime.planning.blocks import BlockPlanner, Blocks, BlockUses
from cag_runtime.planning.chains import Calendar, Chains
from cag_runtime.planning.plans import PlannedUses


class CyclePlanner:
    """Anchors, drawn far apart, cut time into blocks that each begin with a use.

    A block is planned until it passes the next anchor, then stretched or squeezed as a whole, by at
    most half a cycle, so that its next use would start exactly there. No cycle is out of rhythm.
    """

    def __init__(self, cycles: Sequence[Cycle], programs: Sequence[tuple[Program, ...]]) -> None:
        self._chains = Chains([cycle.chain for cycle in cycles], programs, [0] * len(cycles))
        self._kinds, self._block = DayKinds([x.days for x in cycles]), np.array([x.block for x in cycles])
        kinds = np.arange(self._kinds.away.max() + 1)
        self._unplugged = np.array([np.isin(kinds, cycle.unplugged) for cycle in cycles])

    def plan(self, span: Span, keys: Keys, schedule: Ints, home: Home) -> PlannedUses:
        """Each profile has a key, and the number of its cycle."""
        if not home.away:  # It was never seen in an empty home, so it runs on as usual.
            home = replace(home, housing=None)
        profile, begin, end, block_keys = _between_anchors(span, keys, self._block[schedule, None])
        step_ms, wall_begin = span.clock.step, span.clock.wall_times(begin)
        wall_end = wall_begin + (end - begin) * step_ms
        days = np.arange(wall_begin.min() // DAY_MS, wall_end.max() // DAY_MS + 1)
        calendar = Calendar(days, self._kinds.draw(schedule, home, span, days), schedule)
        parameters = home.parameters
        if parameters:  # Where the kinds of day meet the rate, the gaps only keep in step with the uses.
            parameters = parameters._replace(
                rate=np.where(self._kinds.scalable[schedule], 1 / parameters.length, parameters.rate)
            )
        planner = BlockPlanner(self._chains, calendar, step_ms, parameters, arrivals=None)
        uses = planner.plan(Blocks(profile, wall_begin, wall_end, wall_end, block_keys))

        scale = _scales(uses, wall_begin, end - begin, step_ms)
        wall_lo, wall_hi = wall_begin + (np.array([[span.lo], [span.hi]]) - begin) / scale * step_ms
        uses = uses.by_block((uses.free > wall_lo[uses.block]) & (uses.start < wall_hi[uses.block]))
        start, length, stop = _stretched(uses, wall_begin, scale, end - begin, step_ms)
        origin, profile = begin[uses.block], profile[uses.block]
        planned = PlannedUses(
            profile, origin + start, length, origin + stop, uses.program, uses.key, uses.key
        )
        if self._unplugged.any():
            kind = calendar.kinds.take(calendar.cells(profile, uses.start))
            planned = planned.select(~self._unplugged[schedule[profile], kind])
        return planned.within(span)


def _between_anchors(span: Span, keys: Keys, steps: Ints) -> tuple[Ints, Ints, Ints, Keys]:
    """The profile, first step, end and key of each block that overlaps the span. `steps` is (profiles, 1)."""
    first = span.lo // steps - 2
    numbers = first + np.arange((span.hi // steps + 2 - first).max())
    block_keys = derive(derive(keys, 0)[:, None], numbers)
    # Each profile's anchors have an offset of their own, and stray from it by up to half a block.
    offsets = uniform(keys)[:, None] + uniform(block_keys) / 2
    anchors = numbers * steps + (offsets * steps).astype(np.int64)
    begin, end = anchors[:, :-1], anchors[:, 1:]
    needed = (begin < np.minimum(end, span.hi)) & (end > span.lo)
    return needed.nonzero()[0], begin[needed], end[needed], block_keys[:, :-1][needed]


def _scales(uses: BlockUses, wall_begin: Ints, steps: Ints, step_ms: int) -> Floats:
    """Per block: the factor that makes it last for `steps`."""
    ends = np.array([wall_begin, wall_begin])  # It could end before its last use, or after it.
    np.maximum.at(ends[0], uses.block, uses.start)
    np.maximum.at(ends[1], uses.block, uses.free)
    early, late = (ends - wall_begin) // step_ms
    return np.asarray(steps / np.where((steps - early < late - steps) & (early > 0), early, late))


def _stretched(
    uses: BlockUses, wall_begin: Ints, scales: Floats, steps: Ints, step_ms: int
) -> tuple[Ints, Ints, Ints]:
    """Each use's start, length and stop, in steps from its block's anchor, once the block has `steps`."""
    start, free = ((time - wall_begin[uses.block]) // step_ms for time in (uses.start, uses.free))
    scale = scales[uses.block]
    stretched, following = (np.rint(x * scale).astype(np.int64) for x in (start, free))
    no_gap = start + uses.length == free
    length = np.where(
        no_gap, following - stretched, np.maximum(np.rint(uses.length * scale), 1).astype(np.int64)
    )
    return stretched, length, np.minimum(np.minimum(stretched + length, following), steps[uses.block])
