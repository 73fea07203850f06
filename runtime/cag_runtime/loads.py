"""A load: one appliance of a model or a scenario, and which homes own it."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.daily_windows import DailyWindow
from cag_runtime.draws import normal, uniform
from cag_runtime.engine import Model
from cag_runtime.errors import require
from cag_runtime.homes.home import Home
from cag_runtime.homes.parameters import HomeParameters, draw_makes, draw_parameters, owning_chances
from cag_runtime.homes.resizing import Resizing
from cag_runtime.homes.span import Span
from cag_runtime.housing import Housing
from cag_runtime.model.appliances import LARGEST_FACTOR, MAKE_TRAITS, Learned, Population
from cag_runtime.model.schedules import Habit
from cag_runtime.model.schema import Range, to_plain
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Owners, Units
from cag_runtime.rendering.edges import MARGIN


@dataclass(frozen=True)
class Changes:
    """The keys by which a scenario changes an appliance's uses. Each home draws its own from a range."""

    power_w: Range | None = None  # Its rating. A use keeps its energy, so a stronger one is shorter.
    rate: Range | None = None  # The factor on how often it is used.
    stretch: Range | None = None  # The log-spread by which each part of each use is longer or shorter.

    def __post_init__(self) -> None:
        rate, stretch = self.rate or Range(1, 1), self.stretch or Range(0, 0)
        require(
            rate.low >= 1 / LARGEST_FACTOR and rate.high <= LARGEST_FACTOR,
            f"rate must be from {1 / LARGEST_FACTOR} to {LARGEST_FACTOR:g}, as 2 for twice as often",
        )
        require(stretch.low >= 0 and stretch.high <= 1, "stretch must be from 0 to 1, as 0.3 for about 30%")


NO_CHANGES = Changes()


@dataclass(frozen=True)
class Load:
    model: Model
    appliance: str
    instance: int = 0  # Tells apart the several of one appliance in a home.
    parent: "Load | None" = None  # The one that it follows, if it is a follower.
    changes: Changes = NO_CHANGES
    share: float | None = None  # Of the homes that own it. Without it: all, or its population's share.
    spread: float = 0.0  # The relative standard deviation of its power between homes.
    windows: tuple[DailyWindow, ...] = ()  # A scenario's control. Batches know nothing of it.
    one_of: tuple[str, float] | None = None  # A choice that it is in, and the shares that come before it.
    housing: Housing | None = None

    @property
    def learned(self) -> Learned:
        return self.model.manifest.appliances[self.appliance]

    @cached_property
    def population(self) -> Population | None:
        return self.learned if isinstance(self.learned, Population) else None

    @property
    def period_ms(self) -> int:
        return round(self.model.manifest.period_s * 1000)

    @cached_property
    def home(self) -> Home:
        if not self.housing:
            return Home(self.learned.climate, self.learned.away)
        climate = self.housing.outdoors.climate or self.learned.climate
        leader = self.parent or self  # A follower is planned together with its parent.
        if any(isinstance(make.schedule, Habit) and not make.by_hand for make in leader.learned.makes):
            # A timer keeps its hours. It runs on in an empty home, unless it was seen to stop.
            return Home(climate, self.learned.away, housing=self.housing if self.learned.away else None)
        return Home(climate, self.learned.away, housing=self.housing, led=self.model is self.housing.library)

    @property
    def _power_w(self) -> Range | None:
        return self.changes.power_w or self.learned.power_w

    @cached_property
    def batch_group(self) -> Hashable:
        """Loads that have the same can be planned and rendered together."""
        days = json.dumps(to_plain([self.home.climate, self.home.away]))
        has_parameters = bool(self.population or self._power_w or self.changes != NO_CHANGES)
        return self.model, self.housing, bool(self.home.housing), self.home.led, days, has_parameters

    @property
    def models(self) -> tuple[Model, ...]:
        """All that it draws on: its house's first, if it has one."""
        return (self.housing.model, self.housing.library, self.model) if self.housing else (self.model,)

    def settings(self, identity: Callable[[Model], str]) -> tuple[object, ...]:
        """All that decides its watts. Saved streams hold a hash of this, so what is unset adds nothing."""
        share = 1.0 if self.share is None and not self.population else self.share
        parent = self.parent or Load(self.model, self.appliance)
        first = identity(self.model), self.appliance, self.instance, parent.instance, share, self.spread
        windows = [(x.times_ms, x.limit_w, *[x.share] * (x.share != 1)) for x in self.windows]
        changed = [self.changes] * (self.changes != NO_CHANGES)
        return *first, *filter(None, [self.one_of]), *windows, *changed, *map(identity, self.models[:-1])

    def keys(self, span: Span, purpose: str) -> Keys:
        """One key per profile, for a draw that is this load's own."""
        return span.keys(self.appliance, self.instance, purpose)

    def owned(self, span: Span) -> Bools:
        """Per profile."""
        if self.one_of:
            draw = uniform(span.keys("one of", self.one_of[0], "owned")) - self.one_of[1]
            return np.asarray((draw >= 0) & (draw < (self.share or 0)))
        if self.share is None and not self.population:
            return np.ones(span.n, bool)
        # One draw decides for a parent and its followers, so that the monitors go to the desktops.
        draw = uniform((self.parent or self).keys(span, "owned"))
        if self.share is None and self.population:
            return np.asarray(draw < owning_chances(self.population, span))
        return np.asarray(draw < (self.share or 0))

    def owners(self, span: Span) -> Iterator[Owners]:
        """The profiles that own it, by their make."""
        owned, population = self.owned(span), self.population
        places = draw_makes(population, span, self.appliance, self.instance) if population else owned * 0
        for place in np.flatnonzero(np.bincount(places[owned])).tolist():
            yield self._owners_of(place, span, np.flatnonzero(owned & (places == place)))

    def _owners_of(self, place: int, span: Span, rows: Ints) -> Owners:
        """`place` is that of their make among this appliance's."""
        make, theirs, parameters = self.model.first_makes[self.appliance] + place, span.only(rows), None
        if population := self.population:
            parameters = draw_parameters(population.makes[place], theirs, self.appliance, self.instance)
            if self.home.led:  # The house has a routine of its own.
                parameters = parameters._replace(shift_h=parameters.shift_h * 0)
        if self._power_w or self.changes != NO_CHANGES:
            parameters = parameters or HomeParameters.as_recorded(self.keys(theirs, "manner"))
            parameters = self._changed(parameters, make, theirs)
        parent = self.parent._owners_of(0, span, rows) if self.parent else None
        return Owners(rows, make, self.appliance, self.instance, parameters, parent)

    def _changed(self, parameters: HomeParameters, make: int, span: Span) -> HomeParameters:
        """With this load's `changes`, for profiles that all own one make."""
        rate = self._draw(self.changes.rate or Range(1, 1), span, "rate")
        parameters = parameters._replace(rate=parameters.rate * rate)
        if not (self._power_w or self.changes.stretch):
            return parameters
        heaters, boost = self.model.planner.heaters, np.ones(span.n)
        if self._power_w and heaters.rating_w[make]:
            boost = self._draw(self._power_w, span, "power_w") / (heaters.rating_w[make] * parameters.power)
        stretch = self._draw(self.changes.stretch or Range(0, 0), span, "stretch")
        return parameters._replace(resizing=Resizing(heaters, np.full(span.n, make), boost, stretch))

    def _draw(self, values: Range, span: Span, purpose: str) -> Floats:
        return values.at(uniform(self.keys(span, purpose)))

    def place_of(self, owners: Owners) -> int:
        """Of their make, among this appliance's."""
        return owners.make - self.model.first_makes[self.appliance]

    def traits(self, span: Span) -> dict[str, Floats]:
        """The numbers that were drawn for each profile, by name. They are 0 where it owns none."""
        own: dict[str, Floats] = {}
        if self.population:  # The make, counted from 1, and how a home's own differs from that.
            own = {trait: np.zeros(span.n) for trait in ("make", *MAKE_TRAITS)}
            for owners in self.owners(span):
                own["make"][owners.rows] = self.place_of(owners) + 1
                for trait in MAKE_TRAITS:
                    own[trait][owners.rows] = getattr(owners.parameters, trait)
        if self._power_w:
            own["power_w"] = self._draw(self._power_w, span, "power_w") * self.owned(span)
        return own | ({"rating": self.ratings(span)} if self.spread else {})

    def ratings(self, span: Span) -> Floats:
        """Per profile: the factor on its watts, which is 0 in a home that does not own it."""
        sigma = np.sqrt(np.log1p(self.spread**2))
        rating = np.exp(sigma * normal(self.keys(span, "rating")) - sigma**2 / 2)
        factors: Floats = (self.owned(span) * rating).astype(np.float32)
        return factors

    def running_w(self, span: Span) -> Floats:
        """Per profile: what its heater, charger or compressor draws; 0 for a house, or the rest of one."""
        running_w = np.zeros(span.n, np.float32)
        for owners in self.owners(span) if self.learned.makes else ():
            running_w[owners.rows] = self.model.planner.heaters.rating_w[owners.make]
            if own := owners.parameters:
                running_w[owners.rows] *= own.power * (own.resizing.boost if own.resizing else 1)
        return self.ratings(span) * running_w

    def own_steps(self, span: Span) -> Span:
        """The steps of the model's own period that cover `span`."""
        own, asked = self.period_ms, span.clock.step
        if own == asked:
            return span
        clock = replace(span.clock, step=own)
        return replace(span, lo=span.lo * asked // own, hi=-(-span.hi * asked // own), clock=clock)

    def plan(self, owners: Sequence[Owners], span: Span) -> list[PlannedUses]:
        """For each of the owners: the uses that bear on `span`, which is at the model's period."""
        return self.model.planner.uses(owners, span.wider(MARGIN, MARGIN), self.home)

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        """Fill `out`, (units, steps), before any rating. The units may be of any loads of its group."""
        self.model.render(units, uses, out)
