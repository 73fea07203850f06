"""A load: one appliance of a model or a scenario, and which homes own it in what manner."""

import json
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.control.windows import DailyWindow
from cag_runtime.draws import normal, uniforms
from cag_runtime.homes.home import Home
from cag_runtime.homes.houses import Houses
from cag_runtime.homes.housing import Housing
from cag_runtime.homes.makes import draw_makes, draw_manner, owning_chances
from cag_runtime.model.loading import Model
from cag_runtime.model.manifest import MAKE_TRAITS, Appliance
from cag_runtime.model.schema import to_plain
from cag_runtime.planning.spans import PlannedUses, Span
from cag_runtime.planning.units import Owners, Units
from cag_runtime.rendering.houses import render_houses
from cag_runtime.rendering.periods import resample


@dataclass(frozen=True)
class Load:
    model: Model
    appliance: str
    instance: int = 0  # Tells apart the several of one appliance in a home.
    parent_instance: int = 0
    share: float | None = None  # Of the homes that own it. Without it: all, or its population's share.
    spread: float = 0.0  # The relative standard deviation of its power between homes.
    windows: tuple[DailyWindow, ...] = ()  # A scenario's control. A `Batch` knows nothing of it.
    one_of: tuple[str, float] | None = None  # A choice that it is in, and the shares that come before it.
    housing: Housing | None = None

    @property
    def law(self) -> Appliance:
        return self.model.manifest.appliances[self.appliance]

    @property
    def period_ms(self) -> int:
        return round(self.model.manifest.period_s * 1000)

    @cached_property
    def home(self) -> Home:
        if not self.housing:
            return Home(self.law.climate, self.law.away)
        climate = self.housing.outdoors.climate or self.law.climate
        return Home(climate, self.law.away, housing=self.housing, led=self.model is self.housing.library)

    @cached_property
    def company(self) -> Hashable:
        """Loads that have the same can be planned and rendered together."""
        if self.law.house or self.law.detail:  # These have no plan, and are rendered each by itself.
            return self.model, self.housing, self.appliance, self.instance
        days = json.dumps([law and to_plain(law) for law in (self.home.climate, self.home.away)])
        return self.model, self.housing, days, bool(self.law.population)

    @property
    def models(self) -> tuple[Model, ...]:
        """All that it draws on: its house's first, if it has one."""
        return (self.housing.model, self.housing.library, self.model) if self.housing else (self.model,)

    def settings(self, identity: Callable[[Model], str]) -> tuple[object, ...]:
        """All that decides its watts. Saved streams hold a hash of this, so what is unset adds nothing."""
        share = 1.0 if self.share is None and not self.law.population else self.share
        first = identity(self.model), self.appliance, self.instance, self.parent_instance, share, self.spread
        windows = [(window.times_ms, window.limit_w) for window in self.windows]
        return *first, *filter(None, [self.one_of]), *windows, *map(identity, self.models[:-1])

    def owned(self, span: Span) -> Bools:
        """Per profile."""
        if self.share is None and not self.law.population:
            return np.ones(span.n, bool)
        # One draw decides for a parent and its followers, so that the monitors go to the desktops.
        following = self.law.following
        leader = (following.parent, self.parent_instance) if following else (self.appliance, self.instance)
        purpose, before = (("one of", self.one_of[0]), self.one_of[1]) if self.one_of else (leader, 0)
        draw = uniforms(span.keys(*purpose, "owned"))[0] - before
        if self.share is None and self.law.population:
            return np.asarray(draw < owning_chances(self.law.population, span))
        return np.asarray((draw >= 0) & (draw < (self.share or 0)))

    def owners(self, span: Span, most: int | None = None) -> Iterator[Owners]:
        """The profiles that own it, by their make, and at `most` so many together."""
        owned, population = self.owned(span), self.law.population
        first_make, names = self.model.first_makes[self.appliance], (self.appliance, self.instance)
        if not population:
            for rows in _in_parts(owned, most):
                yield Owners(rows, first_make, *names, self.parent_instance)
            return
        makes = draw_makes(population, span, *names)
        for make in np.unique(makes[owned]).tolist():
            for rows in _in_parts(owned & (makes == make), most):
                manner = draw_manner(population.makes[make], span.only(rows), *names)
                if self.home.led:  # The house has a routine of its own.
                    manner = manner._replace(shift_h=manner.shift_h * 0)
                yield Owners(rows, first_make + make, *names, manner=manner)

    def place_of(self, owners: Owners) -> int:
        """Of their make, among this appliance's."""
        return owners.make - self.model.first_makes[self.appliance]

    def _make_traits(self, span: Span) -> dict[str, Floats]:
        """Each profile's make, counted from 1, and how its own differs from that; 0 where it owns none."""
        table = np.zeros((1 + len(MAKE_TRAITS), span.n))
        for owners in self.owners(span):
            if owners.manner:
                table[0, owners.rows] = self.place_of(owners) + 1
                table[1:, owners.rows] = [getattr(owners.manner, trait) for trait in MAKE_TRAITS]
        return dict(zip(("make", *MAKE_TRAITS), table, strict=True)) if self.law.population else {}

    def houses(self, span: Span) -> Houses | None:
        """The profiles' houses, if it is a population of whole houses."""
        law = self.law.house
        return Houses(law, span.keys(self.appliance, self.instance, "house")) if law else None

    def traits(self, span: Span) -> dict[str, Floats]:
        """The numbers that were drawn for each profile, by name."""
        houses = self.houses(span)
        own = houses.traits() if houses else self._make_traits(span)
        return own | ({"rating": self.ratings(span)} if self.spread else {})

    def ratings(self, span: Span) -> Floats:
        """Per profile: the factor on its watts, which is 0 in a home that does not own it."""
        sigma = np.sqrt(np.log1p(self.spread**2))
        rating = np.exp(sigma * normal(span.keys(self.appliance, self.instance, "rating")) - sigma**2 / 2)
        factors: Floats = (self.owned(span) * rating).astype(np.float32)
        return factors

    def peaks_w(self, span: Span) -> Floats:
        """Per profile: the most that it can draw."""
        peaks_w = np.zeros(span.n, np.float32)
        for owners in self.owners(span):
            if houses := self.houses(span.only(owners.rows)):
                peaks_w[owners.rows] = houses.traits()["peak_w"]
            else:
                top_w = self.law.makes[self.place_of(owners)].top_w
                peaks_w[owners.rows] = top_w * (owners.manner.power if owners.manner else 1)
        return self.ratings(span) * peaks_w

    def minor(self, uses: PlannedUses) -> Bools:
        """Which of its planned uses nobody would call one."""
        return self.model.planner.minor[uses.program]

    def own_steps(self, span: Span) -> Span:
        """The steps of the model's own period that cover `span`."""
        own, asked = self.period_ms, span.clock.step
        if own == asked:
            return span
        clock = replace(span.clock, step=own)
        return replace(span, lo=span.lo * asked // own, hi=-(-span.hi * asked // own), clock=clock)

    def resampled(self, watts: Floats, span: Span) -> Floats:
        """The means over the steps of `span`, from `watts` on `own_steps(span)`."""
        return resample(watts, self.period_ms, span)

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        """Fill `out`, (units, steps), before any rating. The units may be of any loads of its `company`."""
        if houses := self.houses(units.span):
            render_houses(houses, self.model.session(self.appliance), self.home, units.span, out)
        else:
            self.model.render(units, uses, out)


def _in_parts(chosen: Bools, most: int | None) -> list[Ints]:
    """The numbers of the chosen, in even parts."""
    rows = chosen.nonzero()[0]
    if most is None or len(rows) <= max(most, 1):
        return [rows] if len(rows) else []
    return np.array_split(rows, -(-len(rows) // max(most, 1)))
