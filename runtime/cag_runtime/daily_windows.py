"""A scenario's control: hours of every day in which an appliance is held or limited."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cag_runtime.arrays import Bools
from cag_runtime.clock import DAY_MS
from cag_runtime.draws import uniform
from cag_runtime.errors import CagError, require
from cag_runtime.homes.span import Span
from cag_runtime.times import parse_duration


@dataclass(frozen=True)
class DailyWindow:
    appliance: str  # Its name in the output.
    start: Any = "00:00"  # Text, or TOML's own kind of time.
    end: Any = "24:00"
    limit_w: float | None = None  # Without it, the appliance is held.
    release: str | None = None  # Each home's window ends later by its own share of this duration.
    share: float = 1.0  # Of the homes, that take part.

    def __post_init__(self) -> None:
        _, length_ms, release_ms = self.times_ms
        require(length_ms, "start and end are the same; for the whole day, give neither")
        require(release_ms <= DAY_MS, "release may be a day at most")
        require(self.limit_w is None or self.limit_w >= 0, "limit_w may not be negative")
        require(0 <= self.share <= 1, "share must be from 0 to 1, as 0.6 for 60% of homes")

    @cached_property
    def times_ms(self) -> tuple[int, int, int]:
        """Its start, its length and its release."""
        start, end = _time_of_day_ms(self.start), _time_of_day_ms(self.end)
        release_s = 0 if self.release is None else parse_duration(self.release, "release")
        return start, end - start + DAY_MS * (end < start), round(release_s * 1000)

    def covers(self, span: Span, *load: str | int) -> Bools:
        """(profiles, steps), or one row for all. `load` names the appliance, for the draws of its release."""
        start, length, release = self.times_ms
        since_start = (span.clock.wall_times(np.arange(span.lo, span.hi)) - start) % DAY_MS
        if not release and self.share == 1:
            return np.asarray(since_start[None] < length)
        # One draw for all windows, so that a home on a tariff is on it with all its appliances.
        takes_part = uniform(span.keys("takes part")) < self.share
        lengths = takes_part * (length + release * uniform(span.keys(*load, "release")))
        return np.asarray(since_start < lengths[:, None])


def _time_of_day_ms(value: Any) -> int:
    if found := re.fullmatch(r"(\d\d?):([0-5]\d)(?::([0-5]\d))?", str(value).strip()):
        hours, minutes, seconds = map(int, found.groups("0"))
        if (time_ms := ((hours * 60 + minutes) * 60 + seconds) * 1000) <= DAY_MS:
            return time_ms
    raise CagError(f'{value!r} is not a time of day such as "07:00" or "17:30"')
