"""Real and generated data in one shape: rows of watts, with NaN wherever nothing was recorded.

A row is a local day or, without a clock, a piece of a stretch. Each generated row has the weekday and
the gaps of a real one, so whatever these do to a measure, they do to both sides.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.planning.calendar import THURSDAY
from cag_runtime.request import Request, check_memory
from cag_runtime.sampler import Sampler
from cag_runtime.times import DAY_S
from cag_training.homes.diary import has_clock, local_days
from cag_training.recording import Recording
from cag_training.windows import stretch_quantile

WINDOW_STEPS = 436  # The paper's L, and the longest window that any score looks at.
FEWEST_PIECES = 4  # Of a recording with no clock, so that it can be compared with itself.
FEWEST_STARTS = 10  # Fewer switch-ons say nothing about how long runs last.
# Days to generate by default, at these periods of the model and in between: more where they cost less.
DEFAULT_DAYS = {0.001: 0.2, 1: 200, 10: 400, 60: 3000}


@dataclass(frozen=True)
class Comparison:
    recording: Recording
    real: Floats  # (rows, steps)
    generated: Floats  # (a multiple of rows, steps)
    holdout: Floats | None  # (other rows, steps)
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


def compare(
    sampler: Sampler, name: str, recording: Recording, holdout: Recording | None, days: int | None, seed: int
) -> Comparison:
    """Generate at least `days` days of the appliance `name`, and no less than twice the recording."""
    day_steps = math.ceil(DAY_S / recording.period_s)
    timed = recording.origin_s is not None and recording.period_s <= 3600
    clock = timed and (sampler.has_clock or has_clock(recording))
    longest = min(max(day_steps, WINDOW_STEPS), math.ceil(recording.steps / FEWEST_PIECES))
    steps = day_steps if clock else min(stretch_quantile(recording, 0.5), longest)

    real, weekdays = _days(recording, steps) if clock else (_pieces(recording, steps), None)
    wanted = days or np.interp(sampler.period_s, list(DEFAULT_DAYS), list(DEFAULT_DAYS.values()))
    rounds = max(2, math.ceil(wanted * day_steps / real.size))

    check_memory(2 * rounds * real.size, "ask for fewer --days")
    period_s = recording.period_s
    request = sampler.request(1, steps * period_s, seed=seed, period=period_s, appliances=[name])
    if weekdays is None:
        generated = _generate_pieces(sampler, request, rounds * len(real)).reshape(rounds, *real.shape)
    else:
        generated = _generate_days(sampler, request, weekdays, rounds)
    generated[:, np.isnan(real)] = np.nan

    held = None
    if holdout:
        held = _days(holdout, steps)[0] if clock and holdout.origin_s is not None else _pieces(holdout, steps)
    return Comparison(recording, real, generated.reshape(-1, steps), held, clock)


def _generate_days(sampler: Sampler, monday: Request, weekdays: Ints, rounds: int) -> Floats:
    """(rounds, weekdays, steps), every day from a profile of its own."""
    generated, first = np.empty((rounds, len(weekdays), monday.steps), np.float32), 0
    for weekday, count in enumerate(np.bincount(weekdays).tolist()):
        if count:
            day = replace(monday, first=first, n=rounds * count, origin_s=monday.origin_s + weekday * DAY_S)
            (watts,) = sampler.generate(day).values()
            generated[:, weekdays == weekday] = watts.reshape(rounds, count, -1)
            first += day.n
    return generated


def _generate_pieces(sampler: Sampler, piece: Request, count: int) -> Floats:
    """(count, steps). A model with a clock gives them from all through the week, as the data could be."""
    each = math.ceil(7 * DAY_S / (piece.steps * piece.period_s)) if sampler.has_clock else 1
    (watts,) = sampler.generate(replace(piece, n=math.ceil(count / each), steps=each * piece.steps)).values()
    return np.random.default_rng(piece.seed).permutation(watts.reshape(-1, piece.steps))[:count]


def _days(recording: Recording, steps: int) -> tuple[Floats, Ints]:
    """The rows, and their weekdays. Of the hour that autumn repeats, one pass is kept."""
    recorded = np.concatenate([np.arange(stretch.start, stretch.stop) for stretch in recording.stretches])
    day, time = np.divmod(local_days(recording, recorded), 1)
    days, row = np.unique(day.astype(np.int64), return_inverse=True)
    rows = np.full((len(days), steps), np.nan, np.float32)
    rows[row, (time * DAY_S / recording.period_s).astype(np.int64)] = recording.watts
    return rows, (days + THURSDAY) % 7


def _pieces(recording: Recording, steps: int) -> Floats:
    padded = [
        np.pad(s.watts, (-len(s.watts) % steps, 0), constant_values=np.nan) for s in recording.stretches
    ]
    return np.concatenate(padded).reshape(-1, steps)
