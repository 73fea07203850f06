"""A request: which profiles are wanted, with every default filled in and every value checked."""

import math
import operator
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from cag_runtime.clock import Clock
from cag_runtime.errors import CagError, require
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.span import Span
from cag_runtime.times import parse_zone

MOST_PROFILES = 2**40
MOST_JOBS = 1024
LAST_TIME_S = 2.5e11  # In the year 9892. Python's calendar ends soon after.


def whole_number(value: Any, name: str, least: int, most: int = MOST_PROFILES) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise CagError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return operator.index(value)


def check_jobs(jobs: Any) -> int:
    return whole_number(jobs, "jobs", 1, MOST_JOBS)


def check_memory(values: int, way_out: str) -> None:
    """Refuse more float32 values than fit in memory: the system would grant them, and later kill us."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    if 4 * values > memory:
        raise CagError(
            f"this needs {4 * values / 1e9:,.0f} GB of memory, and there are {memory / 1e9:.0f}; {way_out}"
        )


@dataclass(frozen=True)
class Request:
    """Profiles `first` to `first + n`, for `steps` steps from step `offset`.

    `dataclasses.replace` on those four, or on `appliances`, gives a part of the same data.
    """

    appliances: tuple[str, ...]
    seed: int
    first: int
    n: int
    offset: int
    steps: int
    period_s: float
    origin_s: float  # The Unix time of step 0.
    tz: str
    weather: DailyWeather | None = None
    total: bool = False  # Only each profile's total is wanted,
    sum: bool = False  # or only the sum over the profiles, or both.

    def __post_init__(self) -> None:
        whole_number(self.seed, "the seed", 0, 2**63 - 1)
        whole_number(self.first, "first", 0)
        whole_number(self.n, "n", 1)
        require(self.origin_s > -LAST_TIME_S / 100, "the profiles would start before the year 1900")
        end_s = self.origin_s + (self.offset + self.steps) * self.period_s
        require(end_s <= LAST_TIME_S, "the profiles would run past the year 9800; ask for a shorter duration")
        if self.weather:
            self.weather.check_covers(self.span.clock.days(self.offset, self.offset + self.steps))

    @property
    def start(self) -> datetime:
        """The time of step `offset`, in the request's zone."""
        return datetime.fromtimestamp(self.origin_s + self.offset * self.period_s, parse_zone(self.tz))

    @property
    def values(self) -> int:
        return self.n * self.steps * len(self.appliances)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the arrays in the result."""
        return ("total",) if self.total else self.appliances

    @property
    def rows(self) -> int:
        """The number of profiles in the result."""
        return 1 if self.sum else self.n

    @property
    def span(self) -> Span:
        clock = Clock.starting(self.origin_s, self.period_s, parse_zone(self.tz))
        return Span(self.seed, self.first, self.n, self.offset, self.offset + self.steps, clock, self.weather)

    def split(self, rows: int) -> Iterator["Request"]:
        """Parts whose results have at most `rows` profiles times steps, as `Span.split` cuts them."""
        for part in replace(self.span, n=self.rows).split(rows, self.n):
            n = self.n if self.sum else part.n
            yield replace(self, first=part.first, n=n, offset=part.lo, steps=part.hi - part.lo)
