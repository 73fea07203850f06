"""Housing: the whole house that stands behind each profile, and says when its people are in and busy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.draws import derive, root
from cag_runtime.engine import Model
from cag_runtime.errors import CagError
from cag_runtime.homes.home import Home
from cag_runtime.homes.houses import DrawnHouses
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import WholeHouse
from cag_runtime.model.house import DAY_START_S
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.houses import joined_days
from cag_runtime.times import DAY_S

SIZE_EXPONENT = 0.75  # A house of twice the size also has larger things that no library knows.
MOST_DEMAND = 6.0
LEAST_ACTIVITY_W, MOST_ACTIVITY_W = 0.01, 1500  # More than that is a heater, and says no more about people.
# Whether the washer runs today is a part of a house's variance from day to day, which a home must not have
# twice. So a house with appliances keeps only this share of the variance that lasts a day.
CHANCE_LEFT = 0.3
USUAL_HOUSES = 512  # That are drawn to measure the population.

PerProfile = Callable[..., NDArray[Any]]  # A method of `Housing` that gives a row for each profile.


def _per_batch(method: PerProfile) -> PerProfile:
    """Every appliance of a batch asks the same of its houses, so it is worked out once, for them all."""

    @lru_cache(maxsize=4)
    def whole(housing: "Housing", batch: Span, first_day: int, days: int) -> NDArray[Any]:
        return method(housing, batch, np.arange(first_day, first_day + days))

    def part(housing: "Housing", span: Span, days: Ints) -> NDArray[Any]:
        batch = replace(span.among or span, lo=0, hi=0)
        return whole(housing, batch, int(days[0]), len(days)).take(span.numbers - batch.first, axis=0)

    return part


@dataclass(unsafe_hash=True)
class Housing:
    """Its methods take consecutive local days, counted from 1970."""

    model: Model  # Of whole houses.
    library: Model  # The appliances that the houses' watts include.

    def __post_init__(self) -> None:
        (self.name, learned), *others = self.model.manifest.appliances.items()
        if others or not isinstance(learned, WholeHouse):
            raise CagError(
                f"{self.model.manifest.folder} is no model of whole houses, such as london; "
                "`cag-train fit --homes` makes one from homes that have only a mains"
            )
        self.house, self.outdoors = learned.house, Home(learned.climate)

    @property
    def session(self) -> Session:
        return self.model.sessions(self.name)[0]

    def houses(self, span: Span) -> DrawnHouses:
        """They have the traits and the days away that its model gives by itself for these profiles."""
        return DrawnHouses(self.house, span.keys(self.name, 0, "house"), CHANCE_LEFT)

    def above_base_w(self, houses: DrawnHouses, span: Span, days: Ints) -> Floats:
        """(houses, days): each day's mean watts above its house's base."""
        above_w = houses.daily_w(self.outdoors.dates(span, days)) - houses.base_w
        return np.asarray(above_w.clip(LEAST_ACTIVITY_W))

    @_per_batch
    def is_away(self, span: Span, days: Ints) -> Bools:
        """(profiles, days)."""
        return self.houses(span).is_away(days)

    @_per_batch
    def demand(self, span: Span, days: Ints) -> Floats:
        """(profiles, days): the factor on how often habits are used, by the house's size and its day."""
        houses, (usual_w, _) = self.houses(span), self._usual
        own_w = houses.active_w
        demand = (own_w / usual_w) ** SIZE_EXPONENT * self.above_base_w(houses, span, days) / own_w
        return np.asarray(demand.clip(1 / 100, MOST_DEMAND))

    @_per_batch
    def activity(self, span: Span, days: Ints) -> Floats:
        """(profiles, days * steps), from the first midnight: how likely people are to switch something on.

        It is the watts above the house's base, weighted towards the hours that set its routine apart.
        """
        houses, steps = self.houses(span), self.house.steps
        theirs = np.arange(days[0] - 1, days[-1] + 1)  # A house's day begins in the small hours.
        watts = joined_days(houses, self.session, self.outdoors.dates(span, theirs))
        above_w = (watts - houses.base_w.astype(np.float32)).clip(0)
        above_w *= ~houses.is_away(theirs).repeat(steps, axis=1)
        midnight = steps - steps * DAY_START_S // DAY_S
        above_w = above_w[:, midnight : midnight + len(days) * steps].clip(LEAST_ACTIVITY_W, MOST_ACTIVITY_W)
        _, usual_routine = self._usual
        apart = (houses.routine() / usual_routine)[:, (weekdays(days) >= SATURDAY).astype(int)]
        return np.asarray(above_w * apart.reshape(span.n, -1))

    @cached_property
    def _usual(self) -> tuple[float, Floats]:
        """The houses' mean watts above their base, and their mean routine."""
        houses = DrawnHouses(self.house, derive(root("usual"), np.arange(USUAL_HOUSES)))
        return houses.active_w.mean(), houses.routine().mean(axis=0)
