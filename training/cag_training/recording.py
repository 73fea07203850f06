"""Recordings as the pipeline sees them: unbroken stretches of watts on one grid of steps."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.weather import Weather
from cag_runtime.times import parse_zone


@dataclass(frozen=True)
class Stretch:
    """Samples with no gap among them."""

    start: int  # The step of the first sample. Samples taken together have the same step.
    watts: Floats  # (steps,) float32, finite and not negative; each is the mean over its step.

    @property
    def stop(self) -> int:
        return self.start + len(self.watts)


@dataclass(frozen=True)
class Recording:
    """All that was recorded of one appliance."""

    name: str
    stretches: tuple[Stretch, ...]  # At least one, in order, with at least a step between any two.
    period_s: float
    origin_s: float | None  # The Unix time at which step 0 begins; None without timestamps.
    tz: str = "UTC"  # The IANA zone of the home's clock. Times that name no zone are read as UTC.
    homes: tuple[int, ...] = ()  # Where it pools several homes: the number of each stretch's.
    sessions: Floats | None = None  # (n, 2), from a log of sessions: the Unix times of plug-in and plug-out.

    @property
    def watts(self) -> Floats:
        """Every sample, for statistics that ignore their order."""
        return np.concatenate([stretch.watts for stretch in self.stretches])

    @property
    def steps(self) -> int:
        return sum(len(stretch.watts) for stretch in self.stretches)

    @property
    def hours(self) -> float:
        return self.steps * self.period_s / 3600


@dataclass(frozen=True)
class Column:
    """What a column of the data was taken for."""

    meaning: str  # appliance, mains, generation, export, temperature, time, labels or ignore.
    unit: str | None = None  # That its numbers were read in.
    reason: str = ""  # Where its name alone did not decide, or it was left out.


@dataclass(frozen=True)
class Dataset:
    """What was read of one home. All its recordings share one period, origin and zone."""

    appliances: dict[str, Recording]
    mains: Recording | None = None
    notes: list[str] = field(default_factory=list)  # What was read, converted and left out.
    files: list[Path] = field(default_factory=list)  # Every file that was opened.
    columns: dict[str, Column] = field(default_factory=dict)  # Every column of the data, by its header.
    weather: Weather | None = None  # Outdoors. It may have gaps, and cover only a part of the recordings.

    @property
    def daily_weather(self) -> DailyWeather | None:
        zone = parse_zone(next(iter(self.appliances.values())).tz)
        return DailyWeather.of(self.weather, zone) if self.weather else None


def recorded_steps(*recordings: Recording) -> Ints:
    """The rising steps at which any of them has a sample."""
    steps = np.concatenate([np.arange(x.start, x.stop) for own in recordings for x in own.stretches])
    return steps if len(recordings) == 1 else np.sort(pd.unique(steps))


def with_samples(recording: Recording, steps: Ints, watts: Floats) -> Recording:
    """A recording on the same grid that holds these samples, at least one, in place of its own."""
    cuts = np.flatnonzero(np.diff(steps) > 1) + 1
    stretches = map(Stretch, steps[np.append(0, cuts)].tolist(), np.split(watts, cuts))
    return replace(recording, stretches=tuple(stretches))


def runs(mask: Bools) -> tuple[Ints, Ints]:
    """Where each run of True starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
