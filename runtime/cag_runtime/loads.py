"""A load: one appliance of a home, as watts at any period and as a list of uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.control.windows import DailyWindow
from cag_runtime.draws import normal, uniforms
from cag_runtime.homes.home import Home
from cag_runtime.homes.houses import Houses
from cag_runtime.homes.housing import Housing
from cag_runtime.homes.makes import draw_makes, draw_manner, owning_chances
from cag_runtime.homes.manner import Manner
from cag_runtime.model.loading import Model
from cag_runtime.model.manifest import MAKE_TRAITS, Appliance
from cag_runtime.planning.spans import PlannedUses, Span
from cag_runtime.rendering.houses import render_houses
from cag_runtime.rendering.periods import resample
from cag_runtime.times import DAY_S

BATCH_VALUES = 4_500_000  # Rendered at once. This bounds the working memory.
BATCH_DAYS = 8192  # Of all its profiles together, which bounds a plan.
BATCH_PROFILES = 1024  # Planning takes memory per profile, however short the span.


class Events(NamedTuple):
    """One load's uses, by profile and then by time, cut at the ends of the profile."""

    profile: Ints
    start_s: Floats  # From the profile's start.
    end_s: Floats
    energy_wh: Floats
    waited_s: Floats  # Under control: by how much its start was put off.

    def joined(self) -> "Events":
        """Uses that touch are one: a long one is planned in parts, and a batch may end within it."""
        opens = np.ones(len(self.profile), bool)
        opens[1:] = (self.start_s[1:] != self.end_s[:-1]) | (self.profile[1:] != self.profile[:-1])
        energy_wh = np.bincount(opens.cumsum() - 1, self.energy_wh).astype(np.float64)
        end_s = self.end_s[np.roll(opens, -1)]
        return Events(self.profile[opens], self.start_s[opens], end_s, energy_wh, self.waited_s[opens])


class Owners(NamedTuple):
    """The profiles of a span that own one make."""

    rows: Ints
    span: Span  # Of them alone.
    make: int
    model: Model  # That holds the make as an ordinary appliance.
    manner: Manner | None
    first_program: int  # The number that the make's first program has in a plan of all makes.


@dataclass(frozen=True)
class Load:
    model: Model
    appliance: str
    instance: int = 0  # Tells apart the several of one appliance in a home.
    parent_instance: int = 0
    share: float | None = None  # Of the homes that own it. Without it: all, or its population's share.
    spread: float = 0.0  # The relative standard deviation of its power between homes.
    windows: tuple[DailyWindow, ...] = ()  # A scenario's control. `watts` and `events` know nothing of it.
    one_of: tuple[str, float] | None = None  # A choice that it is in, and the shares that come before it.
    housing: Housing | None = None

    @property
    def law(self) -> Appliance:
        return self.model.manifest.appliances[self.appliance]

    @property
    def period_ms(self) -> int:
        return round(self.model.manifest.period_s * 1000)

    @property
    def home(self) -> Home:
        if not self.housing:
            return Home(self.law.climate, self.law.away)
        climate = self.housing.outdoors.climate or self.law.climate
        return Home(climate, self.law.away, housing=self.housing, led=self.model is self.housing.library)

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
        if not population:
            for rows in _in_parts(owned, most):
                yield Owners(rows, span.only(rows), 0, self.model, None, 0)
            return
        makes = draw_makes(population, span, self.appliance, self.instance)
        firsts = np.cumsum([0, *(len(make.programs) for make in self.law.makes)]).tolist()
        for make in np.unique(makes[owned]).tolist():
            for rows in _in_parts(owned & (makes == make), most):
                theirs = span.only(rows)
                manner = draw_manner(population.makes[make], theirs, self.appliance, self.instance)
                if self.home.led:  # The house has a routine of its own.
                    manner = manner._replace(shift_h=manner.shift_h * 0)
                yield Owners(rows, theirs, make, self.model.makes(self.appliance)[make], manner, firsts[make])

    def _make_traits(self, span: Span) -> dict[str, Floats]:
        """Each profile's make, counted from 1, and how its own differs from that; 0 where it owns none."""
        table = np.zeros((1 + len(MAKE_TRAITS), span.n))
        for owners in self.owners(span):
            if owners.manner:
                table[0, owners.rows] = owners.make + 1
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
            if houses := self.houses(owners.span):
                peaks_w[owners.rows] = houses.traits()["peak_w"]
            else:
                top_w = owners.model.prepare(self.appliance)[1].top_w
                peaks_w[owners.rows] = top_w * (owners.manner.power if owners.manner else 1)
        return self.ratings(span) * peaks_w

    def minor(self, uses: PlannedUses) -> Bools:
        """Which of its planned uses nobody would call one."""
        return self.model.prepare(self.appliance)[0].minor[uses.program]

    def batches(self, span: Span) -> Iterator[Span]:
        """Parts of `span` that are small enough to plan at once, and to render a profile or more at once."""
        own, asked = self.period_ms, span.clock.step
        values = BATCH_VALUES * own // asked  # Of the span's steps.
        if self.law.house:  # It has no plan.
            return span.split(min(values, BATCH_VALUES), BATCH_PROFILES)
        if span.hi - span.lo <= values:  # At a coarse period, `watts` renders a few profiles at a time.
            values = max(values, BATCH_VALUES)
        return span.split(min(values, BATCH_DAYS * DAY_S * 1000 // asked), BATCH_PROFILES)

    def own_steps(self, span: Span) -> Span:
        """The steps of the model's own period that cover `span`."""
        own, asked = self.period_ms, span.clock.step
        if own == asked:
            return span
        clock = replace(span.clock, step=own)
        return replace(span, lo=span.lo * asked // own, hi=-(-span.hi * asked // own), clock=clock)

    def plan(self, span: Span) -> PlannedUses:
        """The uses of the profiles that own it."""
        plans = []
        for owners in self.owners(self.own_steps(span)):
            home = replace(self.home, manner=owners.manner)
            uses = owners.model.plan(self.appliance, owners.span, home, self.instance, self.parent_instance)
            plans.append(
                uses._replace(profile=owners.rows[uses.profile], program=uses.program + owners.first_program)
            )
        if len(plans) == 1:
            return plans[0]
        uses = PlannedUses._make(map(np.concatenate, zip(PlannedUses.none(), *plans, strict=True)))
        return uses.select(uses.profile.argsort(kind="stable"))

    def watts(self, span: Span, out: Floats | None = None, uses: PlannedUses | None = None) -> Floats:
        """One batch, (profiles, steps): the mean watts over each step of `span`.

        `out` is a contiguous array to fill, and `uses` a plan that covers the span.
        """
        own, uses = self.own_steps(span), self.plan(span) if uses is None else uses
        out, groups = (
            span.empty() if out is None else out,
            list(self.owners(own, BATCH_VALUES // (own.hi - own.lo))),
        )
        if own.n * (own.hi - own.lo) > BATCH_VALUES // 8:
            _keep_working_memory()
        if own is span and len(groups) == 1 and len(groups[0].rows) == span.n:
            return self._render(groups[0], uses, out)
        out[~self.owned(span)] = 0
        for owners in groups:
            places = np.full(span.n, -1)
            places[owners.rows] = np.arange(len(owners.rows))
            theirs = uses._replace(profile=places[uses.profile])
            watts = self._render(owners, theirs.select(theirs.profile >= 0), owners.span.empty())
            out[owners.rows] = watts if own is span else self.resampled(watts, span.only(owners.rows))
        return out

    def resampled(self, watts: Floats, span: Span) -> Floats:
        """The means over the steps of `span`, from `watts` on `own_steps(span)`."""
        return resample(watts, self.period_ms, span)

    def _render(self, owners: Owners, uses: PlannedUses, out: Floats) -> Floats:
        self._render_make(owners, uses, out)
        if self.spread:
            out *= self.ratings(owners.span)[:, None]
        return out

    def _render_make(self, owners: Owners, uses: PlannedUses, out: Floats) -> None:
        if houses := self.houses(owners.span):
            render_houses(
                houses, self.model.prepare(self.appliance)[1].sessions[0], self.home, owners.span, out
            )
            return
        uses = uses._replace(program=uses.program - owners.first_program)
        owners.model.render(self.appliance, owners.span, self.instance, uses, out, owners.manner)

    def events(self, span: Span) -> Events:
        found = []
        for batch in self.batches(self.own_steps(span)):
            watts = self.watts(batch, uses=(uses := self.plan(batch)))
            uses = uses.within(batch)
            uses = uses.select(~self.minor(uses))
            start, stop = uses.start.clip(batch.lo), uses.stop.clip(max=batch.hi)
            sums = np.pad(watts.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))
            energy = sums[uses.profile, stop - batch.lo] - sums[uses.profile, start - batch.lo]
            found.append((uses.profile + batch.first, start, stop, energy))
        profile, start, stop, energy = map(np.concatenate, zip(*found, strict=True))
        period_s = self.period_ms / 1000
        energy_wh, waited_s = energy * period_s / 3600, np.zeros(len(profile))
        return Events(profile, start * period_s, stop * period_s, energy_wh, waited_s).joined()


def _in_parts(chosen: Bools, most: int | None) -> list[Ints]:
    """The numbers of the chosen, in even parts."""
    rows = chosen.nonzero()[0]
    if most is None or len(rows) <= max(most, 1):
        return [rows] if len(rows) else []
    return np.array_split(rows, -(-len(rows) // max(most, 1)))


def _keep_working_memory() -> None:
    """Spare each batch the page faults of new memory.

    glibc keeps free memory of up to twice the largest block under 32 MB that it has seen freed.
    """
    np.empty(31 * 2**20, np.uint8)
