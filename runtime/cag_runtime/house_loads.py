"""The loads that have no uses: a whole house, and what a library's appliances leave of one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.clock import DAY_MS
from cag_runtime.draws import derive
from cag_runtime.engine import Model
from cag_runtime.errors import require
from cag_runtime.homes.houses import DrawnHouses
from cag_runtime.homes.span import Span
from cag_runtime.housing import Housing
from cag_runtime.loads import Load
from cag_runtime.model.appliances import Appliance, RestOfHouse, WholeHouse
from cag_runtime.model.house import DAY_START_S
from cag_runtime.names import UNMETERED
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Owners, Units
from cag_runtime.rendering.detail import Detailer
from cag_runtime.rendering.houses import render_houses

MOST_TAKEN = 0.85  # By appliances, of a house's base and of its watts above that. Homes have other things.
# An appliance that is in use cannot start, so its energy grows with about this power of its rate.
RESPONSE = 0.8


def appliances_of(library: Model) -> list[str]:
    """All but its own rest of the mains, which a house's replaces."""
    return [name for name, x in library.manifest.appliances.items() if name != UNMETERED and x.makes]


@dataclass(frozen=True)
class HouseLoad(Load):
    """A `WholeHouse`."""

    @cached_property
    def batch_group(self) -> Hashable:
        return self.model, self.housing, self.appliance, self.instance  # Each is rendered by itself.

    def houses(self, span: Span) -> DrawnHouses:
        assert isinstance(self.learned, WholeHouse)
        return DrawnHouses(self.learned.house, self.keys(span, "house"))

    def traits(self, span: Span) -> dict[str, Floats]:
        return self.houses(span).traits() | super().traits(span)

    def plan(self, owners: Sequence[Owners], span: Span) -> list[PlannedUses]:
        return [PlannedUses.none()] * len(owners)

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        session = self.model.sessions(self.appliance)[0]
        render_houses(self.houses(units.span), session, self.home, units.span, out)


@dataclass(frozen=True)
class Residual(HouseLoad):
    """A `RestOfHouse`: its house's watts, less what the library's appliances are expected to draw of them.

    It never looks at what they really draw, so it stays the same whatever is done to them.
    """

    housing: Housing = field(kw_only=True)

    @cached_property
    def _detailer(self) -> Detailer:
        assert isinstance(self.learned, RestOfHouse)
        width, left = divmod(DAY_MS // self.housing.house.steps, self.period_ms)
        require(not left, f"the period of {self.appliance} must divide that of its houses")
        return Detailer(self.learned.detail, width)

    def traits(self, span: Span) -> dict[str, Floats]:
        return {f"house_{name}": values for name, values in self.housing.houses(span).traits().items()}

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        span, width = units.span, self._detailer.width
        first_step = span.clock.origin // self.period_ms
        lo, hi = span.lo + first_step, span.hi + first_step  # Counted from 1970, as the coarse steps are.
        clock = replace(span.clock, step=width * self.period_ms, origin=0)
        coarse = replace(span, lo=lo // width - 1, hi=-(-hi // width) + 1, clock=clock)
        keys = span.keys(self.appliance, self.instance, "detail")[:, None]
        fine = self._detailer.refine(*self._left_w(coarse), derive(keys, np.arange(coarse.lo, coarse.hi)))
        out[:] = fine[:, lo % width : lo % width + hi - lo]

    def _left_w(self, span: Span) -> tuple[Floats, Floats]:
        """What the library leaves of the houses' base, and of their watts above it, at the houses' period."""
        housing, houses, watts = self.housing, self.housing.houses(span), span.empty()
        render_houses(houses, housing.session, housing.outdoors, span, watts)
        day = (span.clock.wall_times(np.arange(span.lo, span.hi)) - DAY_START_S * 1000) // DAY_MS
        days = np.arange(day.min(), day.max() + 1)

        steady_w, by_hand_w = _expected_w(housing.library, span)
        of_base_w = np.minimum(steady_w, MOST_TAKEN * houses.base_w)
        habits_w = by_hand_w * housing.demand(span, days) ** RESPONSE * ~houses.is_away(days)
        above_base_w = housing.above_base_w(houses, span, days)
        taken = np.minimum((steady_w - of_base_w + habits_w) / above_base_w, MOST_TAKEN)
        base_w = np.minimum(watts, houses.base_w)
        return base_w * (1 - of_base_w / houses.base_w), (watts - base_w) * (1 - taken[:, day - days[0]])


def _expected_w(library: Model, span: Span) -> Floats:
    """(2, profiles, 1): the mean watts of what runs by itself, and of what people start."""
    total_w = np.zeros((2, span.n, 1))
    for load in (Load(library, name) for name in appliances_of(library)):
        for owners in load.owners(span):
            make, own = load.learned.makes[load.place_of(owners)], owners.parameters
            power, busier = (own.power, own.length * own.rate) if own else (1, 1)
            in_use_w = max(make.training.get("mean_w", 0) - _standby_w(make), 0) * power
            total_w[0, owners.rows, 0] += _standby_w(make) * power
            if make.by_hand or make.following:
                total_w[1, owners.rows, 0] += in_use_w * busier
            else:
                total_w[0, owners.rows, 0] += in_use_w * busier**RESPONSE
    return total_w


def _standby_w(make: Appliance) -> float:
    if not make.standby:
        return 0
    levels_w = [np.median(make.clusters[cluster].scaler_w) for cluster in make.standby.clusters]
    return float(np.average(levels_w, weights=make.standby.shares))
