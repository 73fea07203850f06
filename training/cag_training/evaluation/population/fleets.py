"""Real and generated homes in one shape: each home's total by day and time, with NaN where it has a gap."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.progress import progress
from cag_runtime.request import check_memory
from cag_runtime.times import DAY_S, parse_zone
from cag_training.evaluation.comparison import day_and_slot
from cag_training.evaluation.generating import Source, recorded_steps
from cag_training.recording import Dataset, Recording

# Homes whose recordings begin and end about this near each other are generated together.
ALIKE_S = 32 * DAY_S
WORKING_COPIES = 4  # Of a fleet, while it is measured.


@dataclass(frozen=True)
class Fleet:
    days: Ints  # Consecutive, since 1970.
    watts: Floats  # (homes, days, slots)
    appliances_w: dict[str, Floats]  # Per home: its mean power, which is 0 where the home lacks it.


@dataclass(frozen=True)
class Meters:
    """What a home's total is made of: its mains, or its plugs."""

    home: Dataset
    parts: tuple[Recording, ...]

    def total(self) -> tuple[Ints, Floats]:
        """The steps at which every part was recorded, and their sum at each."""
        steps, watts = recorded_steps(self.parts[0]), self.parts[0].watts
        for part in self.parts[1:]:
            steps, here, there = np.intersect1d(steps, recorded_steps(part), True, return_indices=True)
            watts = watts[here] + part.watts[there]
        return steps, watts


def real_and_twins(source: Source, homes: list[Meters], rounds: int) -> tuple[Fleet, Fleet]:
    """The real fleet, and `rounds` generated ones in a row. The homes share one period, origin and zone."""
    recording, totals = homes[0].parts[0], [home.total() for home in homes]
    first, stop = min(int(x[0]) for x, _ in totals), max(int(x[-1]) for x, _ in totals) + 1
    day, slot = day_and_slot(recording, np.arange(first, stop))
    days, slots = np.arange(day.min(), day.max() + 1), math.ceil(DAY_S / recording.period_s)
    places = (day - days[0]) * slots + slot
    size = len(days) * slots
    check_memory(WORKING_COPIES * (rounds + 1) * len(homes) * size, "give a longer --period, or fewer homes")

    real = np.full((len(homes), size), np.nan, np.float32)
    for row, (steps, watts) in zip(real, totals, strict=True):
        row[places[steps - first]] = watts
    real_w = {name: np.array([_mean_w(x.home, name) for x in homes]) for name in source.names}

    twins = np.where(np.isnan(real), real, 0)[None].repeat(rounds, axis=0)
    twins_w, profile = {name: np.zeros((rounds, len(homes))) for name in source.names}, 0
    with progress("Generating homes", rounds * len(homes)) as advance:
        for group in _alike(homes, [steps for steps, _ in totals]):
            low = min(int(totals[home][0][0]) for home in group)
            high = max(int(totals[home][0][-1]) for home in group) + 1
            weather, zone = homes[group[0]].home.weather, parse_zone(recording.tz)
            local = replace(source, weather=DailyWeather.of(weather, zone)) if weather else source
            for number in range(rounds):
                request = local.request(recording, low, high, profile, len(group))
                for name in source.names:
                    made = source.sampler.generate(replace(request, appliances=(name,), total=False))[name]
                    for home, row in zip(group, made, strict=True):
                        steps = totals[home][0]
                        twins[number, home, places[steps - first]] += row[steps - low]
                        twins_w[name][number, home] = row[steps - low].mean(dtype=float)
                profile += len(group)
                advance(len(group))
    return (
        Fleet(days, real.reshape(-1, len(days), slots), real_w),
        Fleet(days, twins.reshape(-1, len(days), slots), {name: x.ravel() for name, x in twins_w.items()}),
    )


def _mean_w(home: Dataset, name: str) -> float:
    return float(home.appliances[name].watts.mean(dtype=float)) if name in home.appliances else 0.0


def _alike(homes: list[Meters], steps: list[Ints]) -> list[list[int]]:
    """The homes that have one weather and about one span."""
    groups: dict[object, list[int]] = {}
    for number, (meters, own) in enumerate(zip(homes, steps, strict=True)):
        span = own[[0, -1]] * meters.parts[0].period_s // ALIKE_S
        groups.setdefault((meters.home.weather, *span.tolist()), []).append(number)
    return list(groups.values())
