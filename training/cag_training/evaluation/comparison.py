"""Real and generated data in one shape: rows of watts, with NaN wherever nothing was recorded.

A row is a local day or, without a clock, a piece of a stretch. The model generates the recording several
times over, in rounds. Each has its dates, its weather and its gaps, so whatever these do to a measure,
they do to both sides.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.request import check_memory
from cag_runtime.times import DAY_S
from cag_training.evaluation.generating import Source, recorded_steps
from cag_training.homes.diary import has_clock, local_days
from cag_training.recording import Recording, Stretch
from cag_training.windows import stretch_quantile

WINDOW_STEPS = 436  # The paper's L, and the longest window that any score looks at.
FEWEST_PIECES = 4  # Of a recording with no clock, so that it can be compared with itself.
FEWEST_STARTS = 10  # Fewer switch-ons say nothing about how long runs last.


@dataclass(frozen=True)
class Comparison:
    recording: Recording
    real: Floats  # (rows, steps)
    generated: Floats  # (rounds * rows, steps)
    clock: bool  # Whether the rows are days.

    @property
    def period_s(self) -> float:
        return self.recording.period_s

    @cached_property
    def range_w(self) -> tuple[float, float]:
        """The resting level and the peak, but for outliers."""
        rest, peak = np.quantile(self.recording.watts, [0.02, 0.9995])
        return float(rest), float(peak)

    @property
    def grain_w(self) -> float:
        """Changes below this may be a meter's rounding, which is no property of the appliance."""
        return max(1.0, 0.005 * self.range_w[1])

    @cached_property
    def on_above_w(self) -> float:
        """Well clear of standby. It owes nothing to the fit, so that all recipes are judged alike."""
        rest, peak = self.range_w
        least = min(5.0, (float(self.recording.watts.max()) - rest) / 4)  # Less for a 2 W charger.
        return rest + max(least, 0.03 * (peak - rest), 4 * rest)

    @cached_property
    def ever_on(self) -> bool:
        return bool((self.real > self.on_above_w).any())

    @cached_property
    def switches(self) -> bool:
        """Whether there are enough on-runs to compare."""
        on = self.real > self.on_above_w
        return bool(on[:, 0].sum() + (on[:, 1:] > on[:, :-1]).sum() >= FEWEST_STARTS)

    @property
    def busy_above_w(self) -> float:
        """Where to look for shapes: while it is on or, if it hardly switches, everywhere."""
        return self.on_above_w if self.switches else -1.0

    @property
    def unbroken_steps(self) -> int:
        """A length of window that most of the recording can hold."""
        return min(stretch_quantile(self.recording, 0.5), self.real.shape[1])

    def rounds(self) -> Iterator[Recording]:
        """Each round, as if it had been recorded."""
        stretches = self.recording.stretches
        places = places_in_rows(self.recording, self.real.shape[1], self.clock)
        cuts = np.cumsum([len(stretch.watts) for stretch in stretches])[:-1]
        for rows in self.generated.reshape(-1, self.real.size):
            parts = map(Stretch, [stretch.start for stretch in stretches], np.split(rows[places], cuts))
            yield replace(self.recording, stretches=tuple(parts))


def compare(source: Source, recording: Recording, like: Comparison | None = None) -> Comparison:
    """Generate the source's days, and no less than twice the recording. Rows are as long as in `like`."""
    day_steps, timed = math.ceil(DAY_S / recording.period_s), recording.origin_s is not None
    if like:
        clock, steps = like.clock and timed, like.real.shape[1]
    else:
        clock = timed and recording.period_s <= 3600 and (source.sampler.has_clock or has_clock(recording))
        steps = day_steps if clock else piece_steps(recording)

    places = places_in_rows(recording, steps, clock)
    real = np.full((places.max() // steps + 1, steps), np.nan, np.float32)
    real.flat[places] = recording.watts
    rounds = max(2, math.ceil(source.days * day_steps / real.size))
    check_memory(3 * rounds * real.size, "ask for fewer --days")
    if timed:
        generated = np.full((rounds, real.size), np.nan, np.float32)
        generated[:, places] = source.at_times_of(recording, rounds)
    else:
        generated = source.pieces(rounds * len(real), steps, recording.period_s).reshape(rounds, -1)
        generated[:, np.isnan(real.ravel())] = np.nan
    return Comparison(recording, real, generated.reshape(-1, steps), clock)


def piece_steps(recording: Recording) -> int:
    """The length of the rows of a recording with no clock."""
    day_steps = math.ceil(DAY_S / recording.period_s)
    longest = min(max(day_steps, WINDOW_STEPS), math.ceil(recording.steps / FEWEST_PIECES))
    return min(stretch_quantile(recording, 0.5), longest)


def day_and_slot(recording: Recording, steps: Ints) -> tuple[Ints, Ints]:
    """Each step's local day since 1970, and its place in that. The hour that autumn repeats comes twice."""
    day, time = np.divmod(local_days(recording, steps), 1)
    slots = math.ceil(DAY_S / recording.period_s)
    return day.astype(np.int64), (time * DAY_S / recording.period_s).astype(np.int64).clip(max=slots - 1)


def places_in_rows(recording: Recording, steps: int, clock: bool) -> Ints:
    """Where each sample lies in the flattened rows. A stretch is cut into pieces from its end."""
    if clock:
        day, slot = day_and_slot(recording, recorded_steps(recording))
        return np.unique(day, return_inverse=True)[1] * steps + slot
    lengths = np.array([len(stretch.watts) for stretch in recording.stretches])
    places: Ints = np.arange(lengths.sum()) + (-lengths % steps).cumsum().repeat(lengths)
    return places
