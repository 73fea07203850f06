"""Telling when an appliance is on, and choosing the windows of its days that a score looks at.

Here and in the other modules, `days` is an array of watts shaped (days, slots), with NaN in the gaps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.recording import Recording, runs
from cag_training.windows import PAPER_STEPS, side_by_side, stretch_quantile

FEWEST_STARTS = 10  # Fewer switch-ons say nothing about how long runs last.
FEWEST_STEPS = 8  # A shorter window has no shape to speak of.
LONGEST_WINDOW_S = 2 * 3600  # A longer one shows more of the schedule than of the appliance.
PAUSE_S = 15 * 60  # An episode is a time of activity, with its pauses up to this long.
LONGEST_EPISODE_S = 3 * 3600  # A longer one is cut up, so that its detail still counts.
MOST_EXAMPLES = 3000  # That are searched, learned from or drawn, which bounds the time.
MOST_VALUES = 2**23  # That are searched or tallied at once, which bounds the working memory.


@dataclass(frozen=True)
class Activity:
    """Thresholds from the real recording. They owe nothing to the fit, so all recipes are judged alike."""

    period_s: float
    peak_w: float  # But for outliers.
    on_above_w: float  # Well clear of standby.
    starts: int  # Of real on-runs.
    unbroken_steps: int  # A length of window that most of the recording can hold.

    @classmethod
    def of(cls, recording: Recording, days: Floats) -> "Activity":
        watts = recording.watts
        rest_w, peak_w = np.quantile(watts, [0.02, 0.9995]).tolist()
        least_w = min(5.0, (float(watts.max()) - rest_w) / 4)  # Less for a 2 W charger.
        on_above_w = rest_w + max(least_w, 0.03 * (peak_w - rest_w), 4 * rest_w)
        unbroken_steps = min(stretch_quantile(recording, 0.5), days.shape[1])
        return cls(
            recording.period_s, peak_w, on_above_w, len(day_runs(days > on_above_w)[0]), unbroken_steps
        )

    @property
    def grain_w(self) -> float:
        """Changes below this may be a meter's rounding, which is no property of the appliance."""
        return max(1.0, 0.005 * self.peak_w)

    @property
    def switches(self) -> bool:
        return self.starts >= FEWEST_STARTS

    @property
    def busy_above_w(self) -> float:
        """Where to look for shapes: while it is on or, if it hardly switches, everywhere."""
        return self.on_above_w if self.switches else -1.0

    def busy_windows(self, days: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(count, steps) random windows in which it is busy and that hold no gap; or none."""
        steps = min(int(LONGEST_WINDOW_S // self.period_s), PAPER_STEPS, self.unbroken_steps // 2)
        steps, days = max(steps, FEWEST_STEPS), days[busy_days(days, self.busy_above_w, rng)]
        marks = (days > self.busy_above_w) + 2 * np.isnan(days).view(np.uint8)  # 0 idle, 1 busy, 2 missing.
        highest_ahead = maximum_filter1d(marks, steps, axis=1, mode="constant", cval=2, origin=-(steps // 2))
        starts = np.flatnonzero(highest_ahead == 1)
        day, slot = np.divmod(rng.choice(starts, count if len(starts) else 0), days.shape[1])
        return days[day[:, None], slot[:, None] + np.arange(steps)].astype(float)

    def episodes(self, days: Floats, rng: np.random.Generator) -> Ints:
        """The (day, start, stop) of episodes, in random order. What is never on has pieces of standby."""
        above_w, found = self.on_above_w if self.starts else -1.0, []
        longest = int(LONGEST_EPISODE_S / min(self.period_s, PAUSE_S))  # Coarse data needs as many steps.
        for day in busy_days(days, above_w, rng):
            starts, stops = runs(days[day] > above_w)
            gaps_before = np.r_[0, np.isnan(days[day]).cumsum()]
            unbroken = gaps_before[starts[1:]] == gaps_before[stops[:-1]]
            pauses = np.flatnonzero(unbroken & ((starts[1:] - stops[:-1]) * self.period_s <= PAUSE_S))
            for start, stop in zip(np.delete(starts, pauses + 1), np.delete(stops, pauses), strict=True):
                found += [(day, at, min(at + longest, stop)) for at in range(start, stop - 1, longest)]
        return rng.permutation(np.array(found, np.int64).reshape(-1, 3))


def as_days(watts: Floats) -> Floats:
    """All the days of some homes or rounds, one after another."""
    return watts.reshape(-1, watts.shape[-1])


def day_runs(mask: Bools) -> tuple[Ints, Ints]:
    """The day and the length of each unbroken run of steps on which `mask` holds. Midnight ends a run."""
    starts, stops = runs(np.pad(mask, ((0, 0), (0, 1))).ravel())
    return starts // (mask.shape[1] + 1), stops - starts


def all_windows(days: Floats, steps: int) -> Floats:
    """(windows, steps), side by side."""
    recorded = ~np.isnan(days)
    return side_by_side(np.split(days[recorded], day_runs(recorded)[1].cumsum()), steps)


def busy_days(days: Floats, above_w: float, rng: np.random.Generator) -> Ints:
    """Which days pass `above_w`, in random order; of very many, only some."""
    busy = np.flatnonzero((days > above_w).any(axis=1))
    return rng.permutation(busy)[: max(1, MOST_VALUES // days.shape[1])]
