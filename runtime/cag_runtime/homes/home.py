"""The home that an appliance stands in."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.homes.away import draw_away
from cag_runtime.homes.climate import draw_temperature
from cag_runtime.homes.parameters import HomeParameters
from cag_runtime.homes.span import Span
from cag_runtime.model.homes import Away, Climate
from cag_runtime.model.house import HouseModel


class Dates(NamedTuple):
    """Consecutive local days, counted from 1970, and their weather."""

    days: Ints
    zone: ZoneInfo | None
    temperature_c: Floats | None = None  # Each day's mean outdoors, if there is a weather or a climate.
    climate: Climate | None = None  # In a fit: the one that these temperatures show.


class Occupancy(Protocol):
    """When a home's people are in and busy, as `housing.Housing` tells it from a whole house."""

    @property
    def house(self) -> HouseModel: ...
    def is_away(self, span: Span, days: Ints) -> Bools: ...
    def demand(self, span: Span, days: Ints) -> Floats: ...
    def activity(self, span: Span, days: Ints) -> Floats: ...


@dataclass(frozen=True)
class Home:
    """Its methods take consecutive local days, counted from 1970."""

    climate: Climate | None = None
    away: Away | None = None
    parameters: HomeParameters | None = None  # Of the profiles that are being planned, if they own a make.
    housing: Occupancy | None = None  # Its days away are then the house's.
    led: bool = False  # Whether the house also says how much, and when, habits are used.

    def dates(self, span: Span, days: Ints) -> Dates:
        """In the span's weather, or else in one that is drawn from the climate."""
        if span.weather:
            return Dates(days, span.clock.zone, span.weather.on(days))
        drawn_c = draw_temperature(self.climate, span.seed, days) if self.climate else None
        return Dates(days, span.clock.zone, drawn_c)

    def demand(self, span: Span, days: Ints) -> Floats | None:
        """(profiles, days): the factor on how often a habit is used; None if its own tables hold."""
        if self.housing and self.led:
            return self.housing.demand(span, days) * (self.parameters.rate[:, None] if self.parameters else 1)
        return self.parameters.rate[:, None] * np.ones(len(days)) if self.parameters else None

    def is_away(self, span: Span, days: Ints) -> Bools:
        """(profiles, days)."""
        if self.housing:
            return self.housing.is_away(span, days)
        if not self.away:
            return np.zeros((span.n, len(days)), bool)
        return draw_away(span.keys("away"), days, self.away.share, self.away.days)
