"""One appliance's plan, whatever its kind of schedule."""

import numpy as np

from cag_runtime.draws import root
from cag_runtime.model.manifest import Appliance, Cycle, Habit, Uses, Windows
from cag_runtime.planning.companions import CompanionPlanner
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.segments import Layout
from cag_runtime.planning.spans import PlannedUses, Segments, Span
from cag_runtime.planning.windows import WindowPlanner


class Planner:
    def __init__(self, name: str, appliances: dict[str, Appliance]) -> None:
        self._name, appliance = name, appliances[name]
        schedule, uses = appliance.schedule, appliance.uses
        self._schedule: HabitPlanner | CyclePlanner | WindowPlanner | None = None
        if isinstance(schedule, Windows):
            self._schedule = WindowPlanner(schedule, appliance.clusters)
            each = np.arange(len(appliance.clusters))
            uses = Uses(each * 0 + 1, each * 0.0, each, each * 0 + schedule.length, each[:0])
        elif isinstance(schedule, Habit) and uses:
            self._schedule = HabitPlanner(schedule, uses)
        elif isinstance(schedule, Cycle) and uses:
            self._schedule = CyclePlanner(schedule, uses)
        self._layout = Layout(uses, appliance.clusters) if uses else None
        self._led: tuple[Planner, CompanionPlanner] | None = None
        if (companions := appliance.companions) and uses and (led := appliances[companions.parent].uses):
            self._led = Planner(companions.parent, appliances), CompanionPlanner(companions, uses, led)

    def uses(self, span: Span, instance: int = 0, parent_instance: int = 0) -> PlannedUses:
        """The uses that overlap the span. A parent is planned even if nobody asked for it."""
        if not self._led:
            return self._own(span, instance)
        parent, companions = self._led
        wider = span.wider(companions.reach, 0)
        led = parent.uses(wider, parent_instance)
        salt = root(self._name, instance, "companion")
        return companions.join(self._own(wider, instance), led, salt).within(span)

    def _own(self, span: Span, instance: int) -> PlannedUses:
        if not self._schedule:
            return PlannedUses.none()
        return self._schedule.plan(span, span.keys(self._name, instance, "uses"))

    def segments(self, uses: PlannedUses) -> Segments | None:
        return self._layout.segments(uses) if self._layout and len(uses.start) else None
