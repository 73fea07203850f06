"""The plans of a model's appliances, whatever their kinds of schedule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from cag_runtime.arrays import Ints, firsts_of
from cag_runtime.draws import derive, root
from cag_runtime.homes.home import Home
from cag_runtime.homes.resizing import Heaters
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import Appliance, Learned
from cag_runtime.model.manifest import number_makes
from cag_runtime.model.programs import longest_use
from cag_runtime.model.schedules import Cycle, Habit, Windows
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.following import FollowingPlanner
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.heaters import find_heaters
from cag_runtime.planning.layout import Layout
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Owners, Units
from cag_runtime.planning.windows import WindowPlanner, window_programs

SchedulePlanner = HabitPlanner | CyclePlanner | WindowPlanner


class Planner:
    """The programs of all the makes are numbered in a row, and so are their clusters."""

    def __init__(self, appliances: dict[str, Learned]) -> None:
        self._makes = makes = number_makes(appliances)[0]
        self._programs = programs = [
            window_programs(x.schedule, x.clusters) if isinstance(x.schedule, Windows) else x.programs
            for x in makes
        ]
        self._first_programs = firsts_of([len(own) for own in programs])
        self.minor = np.array([program.minor for own in programs for program in own], bool)  # By program.
        self.layout = Layout(programs, [make.affinity for make in makes]) if any(programs) else None
        self._schedules = _schedule_planners(makes)
        self._followers = {
            number: FollowingPlanner(x.following) for number, x in enumerate(makes) if x.following
        }

    @cached_property
    def heaters(self) -> Heaters:
        """For a model that has some uses."""
        assert self.layout
        return find_heaters(self._makes, self._programs, self.layout)

    def uses(self, owners: Sequence[Owners], span: Span, home: Home) -> list[PlannedUses]:
        """For each of the owners, the uses that overlap the span, and perhaps some earlier ones.

        A parent is planned even if nobody asked for it.
        """
        parents = {place: x.parent for place, x in enumerate(owners) if x.parent}
        look_back = max((self._look_back(owners[place]) for place in parents), default=0)
        plans = self._own([*owners, *parents.values()], span.wider(look_back, 0), home)
        for place, parent_plan in zip(parents, plans[len(owners) :], strict=True):
            theirs = owners[place]
            salt = root(theirs.appliance, theirs.instance, "companion")
            joined = self._followers[theirs.make].join(plans[place], parent_plan, salt, theirs.parameters)
            plans[place] = joined.within(span)
        return [
            plan._replace(program=plan.program + self._first_programs[x.make])
            for x, plan in zip(owners, plans, strict=False)
        ]

    def _look_back(self, followers: Owners) -> int:
        """Whether a follower's own use runs at all depends on the parent at its start, so many steps ago."""
        make, resizing = self._makes[followers.make], followers.parameters and followers.parameters.resizing
        if not make.schedule:
            return 0
        return int(longest_use(make.programs) * (resizing.most_longer if resizing else 1)) + 1

    def _own(self, owners: Sequence[Owners], span: Span, home: Home) -> list[PlannedUses]:
        """The uses that each make's own schedule starts, with the programs counted within the make."""
        plans = [PlannedUses.none()] * len(owners)
        for (planner, numbers), plain in product(self._schedules, (True, False)):
            if places := [
                at for at, x in enumerate(owners) if x.make in numbers and plain is (not x.parameters)
            ]:
                units = Units([owners[place] for place in places], span)
                uses = _shifted(planner, units, units.each([numbers[x.make] for x in units.owners]), home)
                for place, plan in zip(places, units.split(self._sharing_levels(uses, units)), strict=True):
                    plans[place] = plan
        return plans

    def _sharing_levels(self, uses: PlannedUses, units: Units) -> PlannedUses:
        """The uses that start within the same `level_steps` of a unit get one `level_key`."""
        steps = units.each([self._makes[x.make].level_steps for x in units.owners]).take(uses.profile)
        shared = derive(units.keys("level").take(uses.profile), uses.start // steps.clip(1))
        return uses._replace(level_key=np.where(steps > 0, shared, uses.key))


def _shifted(planner: SchedulePlanner, units: Units, schedule: Ints, home: Home) -> PlannedUses:
    """The plan in each unit's parameters, whose routine may run earlier or later than its make's."""
    span, keys, home = units.span, units.keys("uses"), replace(home, parameters=units.parameters)
    if not (units.parameters and units.parameters.shift_h.any()):
        return planner.plan(span, keys, schedule, home)
    shifts = units.parameters.shift_steps(span.clock.step)
    uses = planner.plan(span.wider(shifts.max(initial=0), -shifts.min(initial=0)), keys, schedule, home)
    shift = shifts[uses.profile]
    return uses._replace(start=uses.start + shift, stop=uses.stop + shift).within(span)


def _schedule_planners(makes: Sequence[Appliance]) -> list[tuple[SchedulePlanner, dict[int, int]]]:
    """Schedules that cut time alike share a planner. With each comes its own number for each of its makes."""
    alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    planners: list[tuple[SchedulePlanner, dict[int, int]]] = []
    for number, make in enumerate(makes):
        if isinstance(make.schedule, Windows):
            planners.append((WindowPlanner(make.schedule, make.clusters), {number: 0}))
        elif isinstance(make.schedule, Habit):
            alike[HabitPlanner, make.schedule.chain.slots, make.schedule.block_days].append(number)
        elif isinstance(make.schedule, Cycle):
            alike[CyclePlanner, make.schedule.chain.slots].append(number)
    for (kind, *_), numbers in alike.items():
        planner = kind(
            [makes[number].schedule for number in numbers], [makes[number].programs for number in numbers]
        )
        planners.append((planner, {number: place for place, number in enumerate(numbers)}))
    return planners
