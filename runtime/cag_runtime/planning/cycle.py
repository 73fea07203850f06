"""Planning an appliance that runs by itself."""

import numpy as np

from cag_runtime.arrays import Keys
from cag_runtime.draws import derive, uniforms
from cag_runtime.model.manifest import QUARTERS, Cycle, Uses
from cag_runtime.planning.bouts import Walker
from cag_runtime.planning.calendar import Clock, calendar
from cag_runtime.planning.days import DayKinds
from cag_runtime.planning.spans import PlannedUses, Span


class CyclePlanner:
    """Anchors, drawn far apart and away from midnight, cut time into bouts that each begin with a use.

    A bout is walked until it passes the next anchor, then stretched or squeezed as a whole, by at
    most half a cycle, so that its next use would start exactly there. No cycle is out of rhythm.
    """

    def __init__(self, cycle: Cycle, uses: Uses) -> None:
        self._kinds, self._walker = DayKinds(cycle.days), Walker(cycle.chain, uses)
        self._cycle = cycle

    def plan(self, span: Span, keys: Keys) -> PlannedUses:
        per_day, day_steps = self._cycle.bouts_per_day, self._cycle.day_steps
        days = calendar(Clock.nominal(day_steps) if day_steps else span.clock, span.lo, span.hi, 1)
        kinds = self._kinds.draw(span, days)
        day, turn = np.divmod(np.arange(len(days.days) * per_day), per_day)
        anchor_keys = derive(keys[:, None], days.days[day] * per_day + turn)
        anchors = days.steps(day, (turn + 0.25 + uniforms(anchor_keys)[0] / 2) * (QUARTERS / per_day))
        begin, end = anchors[:, :-1], anchors[:, 1:]
        needed = (begin < np.minimum(end, span.hi)) & (end > span.lo)
        profile, begin, end = needed.nonzero()[0], begin[needed], end[needed]
        uses = self._walker.walk(days, kinds, profile, begin, end, anchor_keys[:, :-1][needed])

        last = uses.lasts(len(begin))
        early, late = uses.start[last], uses.next_start[last]
        reach = np.where((end - early < late - end) & (early > begin), early, late)
        origin, scale = begin[uses.bout], ((end - begin) / (reach - begin))[uses.bout]
        start = origin + np.rint((uses.start - origin) * scale).astype(np.int64)
        following = origin + np.rint((uses.next_start - origin) * scale).astype(np.int64)
        length = np.where(
            uses.start + uses.length == uses.next_start,
            following - start,
            np.rint(uses.length * scale).astype(np.int64).clip(1),
        )
        stop = np.minimum(np.minimum(start + length, following), end[uses.bout])
        planned = PlannedUses(profile[uses.bout], start, length, stop, uses.use, uses.key).within(span)
        if len(self._cycle.unplugged):
            kind = kinds[planned.profile, days.midnights.searchsorted(planned.start, side="right") - 1]
            return planned.select(~np.isin(kind, self._cycle.unplugged))
        return planned
