"""One appliance's plan, whatever its kind of schedule."""

import numpy as np

from cag_runtime.draws import root
from cag_runtime.homes.home import Home
from cag_runtime.homes.manner import Manner
from cag_runtime.model.manifest import Appliance
from cag_runtime.model.schedules import Cycle, Habit, Windows
from cag_runtime.planning.calendar import HOUR_MS
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.following import FollowingPlanner
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.layout import Layout
from cag_runtime.planning.spans import PlannedUses, Segments, Span
from cag_runtime.planning.windows import WindowPlanner


class Planner:
    def __init__(self, name: str, appliances: dict[str, Appliance]) -> None:
        self._name, appliance = name, appliances[name]
        schedule, programs = appliance.schedule, appliance.programs
        self._schedule: HabitPlanner | CyclePlanner | WindowPlanner | None = None
        if isinstance(schedule, Windows):
            self._schedule = WindowPlanner(schedule, appliance.clusters)
            programs = self._schedule.programs
        elif isinstance(schedule, Habit):
            self._schedule = HabitPlanner(schedule, programs)
        elif isinstance(schedule, Cycle):
            self._schedule = CyclePlanner(schedule, programs)
        self._layout = Layout(programs, appliance.affinity) if programs else None
        if (
            appliance.population
        ):  # Its makes have planners of their own. Their programs are numbered in a row.
            programs = tuple(program for make in appliance.makes for program in make.programs)
        self.minor = np.array([program.minor for program in programs], bool)  # By program.
        self.longest = max((int(program.length.max()) + 1 for program in programs), default=0)
        self._led: tuple[Planner, FollowingPlanner] | None = None
        if following := appliance.following:
            self._led = Planner(following.parent, appliances), FollowingPlanner(following)

    def uses(self, span: Span, home: Home, instance: int = 0, parent_instance: int = 0) -> PlannedUses:
        """The uses that overlap the span. A parent is planned even if nobody asked for it."""
        if not self._led:
            return self._own(span, home, instance)
        parent, following = self._led
        # Whether an own use runs at all depends on the parent at its start, and an earlier use may end it.
        wider = span.wider(self.longest, 0) if self._schedule else span
        led = parent.uses(wider, home, parent_instance)
        salt = root(self._name, instance, "companion")
        return following.join(self._own(span, home, instance), led, salt).within(span)

    def _own(self, span: Span, home: Home, instance: int) -> PlannedUses:
        if not self._schedule:
            return PlannedUses.none()
        keys = span.keys(self._name, instance, "uses")
        if not (home.manner and home.manner.shift_h.any()):
            return self._schedule.plan(span, keys, home)
        shifts = np.rint(home.manner.shift_h * HOUR_MS / span.clock.step).astype(np.int64)
        uses = self._schedule.plan(span.wider(shifts.max(initial=0), -shifts.min(initial=0)), keys, home)
        shift = shifts[uses.profile]
        return uses._replace(start=uses.start + shift, stop=uses.stop + shift).within(span)

    def segments(self, uses: PlannedUses, span: Span, manner: Manner | None = None) -> Segments | None:
        return self._layout.segments(uses, span, manner) if self._layout and len(uses.start) else None
