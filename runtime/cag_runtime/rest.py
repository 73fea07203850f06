"""The rest of a house: its watts, less what its library's appliances are expected to draw of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.clock import DAY_MS
from cag_runtime.draws import derive
from cag_runtime.homes.parameters import by_hand
from cag_runtime.homes.span import Span
from cag_runtime.housing import Housing
from cag_runtime.loader import Model
from cag_runtime.loads import Load
from cag_runtime.model.house import DAY_START_S
from cag_runtime.model.manifest import Appliance
from cag_runtime.model.schedules import Cycle
from cag_runtime.model.schema import require
from cag_runtime.names import UNMETERED
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Owners, Units
from cag_runtime.rendering.detail import Detailer
from cag_runtime.rendering.houses import render_houses
from cag_runtime.times import DAY_S

# The most that appliances take of a house's base, and of its watts above that. Every home has other things.
MOST_OF_BASE, MOST_OF_ACTIVITY = 0.8, 0.85
# An appliance that is in use cannot start, so its energy grows with about this power of the demand.
RESPONSE = 0.8


def appliances_of(library: Model) -> list[str]:
    """All but its own rest of the mains, which a house's replaces."""
    return [name for name in library.manifest.appliances if name != UNMETERED]


@dataclass(frozen=True)
class Residual(Load):
    """It never looks at what the others really draw, so it stays the same whatever is done to them."""

    @property
    def _housing(self) -> Housing:
        assert self.housing
        return self.housing

    @cached_property
    def _detailer(self) -> Detailer:
        assert self.learned.detail
        return Detailer(self.learned.detail, self._width)

    @property
    def _width(self) -> int:
        """Its own steps in one of the house's."""
        width, left = divmod(DAY_S * 1000 // self._housing.house.steps, self.period_ms)
        require(not left, f"the period of {self.appliance} must divide that of its houses")
        return width

    def traits(self, span: Span) -> dict[str, Floats]:
        return {f"house_{name}": values for name, values in self._housing.houses(span).traits().items()}

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        span, housing, width = units.span, self._housing, self._width
        coarse_ms = width * self.period_ms
        first_step = span.clock.origin // self.period_ms
        lo, hi = span.lo + first_step, span.hi + first_step  # Counted from 1970, as the coarse steps are.
        clock = replace(span.clock, step=coarse_ms, origin=0)
        coarse = replace(span, lo=lo // width - 1, hi=-(-hi // width) + 1, clock=clock)
        houses, watts = housing.houses(span), coarse.empty()
        render_houses(houses, housing.session, housing.outdoors, coarse, watts)

        steady_w, by_hand_w = self._expected_w(span)
        of_base_w = np.minimum(steady_w, MOST_OF_BASE * houses.base_w)
        day = (clock.wall_times(np.arange(coarse.lo, coarse.hi)) - DAY_START_S * 1000) // DAY_MS
        days = np.arange(day.min(), day.max() + 1)
        habits_w = by_hand_w * housing.demand(span, days) ** RESPONSE * ~houses.is_away(days)
        taken = ((steady_w - of_base_w + habits_w) / housing.above_base_w(span, days)).clip(
            max=MOST_OF_ACTIVITY
        )
        base_w = np.minimum(watts, houses.base_w)
        above_w = (watts - base_w) * (1 - taken[:, day - days[0]])
        keys = derive(
            span.keys(self.appliance, self.instance, "detail")[:, None], np.arange(coarse.lo, coarse.hi)
        )
        fine = self._detailer.refine(base_w * (1 - of_base_w / houses.base_w), above_w, keys)
        out[:] = fine[:, lo % width : lo % width + hi - lo]

    def _expected_w(self, span: Span) -> Floats:
        """(2, profiles, 1): the mean watts of the library that run by themselves, and of its habits."""
        library, total_w = self._housing.library, np.zeros((2, span.n, 1))
        for load in (Load(library, name) for name in appliances_of(library)):
            for owners in load.owners(span):
                total_w[:, owners.rows, 0] += _make_w(load.learned.makes[load.place_of(owners)], owners)
        return total_w


def _make_w(make: Appliance, owners: Owners) -> Floats:
    """(2, owners), from the make's recorded mean and each owner's parameters."""
    idle_w, ones = 0.0, np.ones(len(owners.rows))
    if make.standby:
        levels = (make.clusters[cluster].scaler_w for cluster in make.standby.clusters)
        idle_w = np.average([np.median(level) for level in levels], weights=make.standby.shares)
    in_use_w = max(make.training.get("mean_w", 0) - idle_w, 0)
    power, busier = (
        (owners.parameters.power, owners.parameters.length * owners.parameters.rate)
        if owners.parameters
        else (ones, ones)
    )
    if by_hand(make) or make.following:
        return np.array([power * idle_w, power * in_use_w * busier])
    duty = _duty(make) if isinstance(make.schedule, Cycle) else 0
    return np.array([power * (idle_w + in_use_w * busier / (1 + duty * (busier - 1))), ones * 0])


def _duty(make: Appliance) -> float:
    """About the share of its time for which a cycle runs."""
    on = sum(program.length.mean() for program in make.programs)
    return float(on / (on + sum(program.gap.mean() for program in make.programs if program.gap is not None)))
