"""Choosing the windows of a comparison's rows that a score looks at."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from cag_runtime.arrays import Floats, Ints
from cag_training.evaluation.comparison import WINDOW_STEPS, Comparison
from cag_training.evaluation.measures import Runs
from cag_training.windows import side_by_side

FEWEST_STEPS = 8  # A shorter window has no shape to speak of.
LONGEST_S = 2 * 3600  # A longer one shows more of the schedule than of the appliance.
MOST_SEARCHED = 2**23  # Values, which bounds the working memory.


def window_steps(comparison: Comparison) -> int:
    """The length of the windows that the detector looks at."""
    wanted = np.clip(LONGEST_S // comparison.period_s, FEWEST_STEPS, WINDOW_STEPS)
    return max(min(int(wanted), comparison.unbroken_steps // 2), FEWEST_STEPS)


def all_windows(rows: Floats, steps: int) -> Floats:
    """(windows, steps), side by side."""
    recorded = ~np.isnan(rows)
    return side_by_side(np.split(rows[recorded], Runs.of(recorded).lengths.cumsum()), steps)


def busy_rows(rows: Floats, above_w: float, rng: np.random.Generator) -> Ints:
    """The rows that pass `above_w`, in random order; of very many, only some."""
    busy = np.flatnonzero((rows > above_w).any(axis=1))
    return rng.permutation(busy)[: max(1, MOST_SEARCHED // rows.shape[1])]


def busy_windows(
    rows: Floats, steps: int, above_w: float, count: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """(count, steps) windows that pass `above_w` and hold no gap, and the row of each; or none."""
    searched = busy_rows(rows, above_w, rng)
    some = rows[searched]
    marks = (some > above_w) + 2 * np.isnan(some).view(np.uint8)  # 0 idle, 1 busy, 2 missing.
    ahead = maximum_filter1d(marks, steps, axis=1, mode="constant", cval=2, origin=-(steps // 2))
    starts = np.flatnonzero(ahead == 1)
    row, column = np.divmod(rng.choice(starts, count if len(starts) else 0), rows.shape[1])
    return some[row[:, None], column[:, None] + np.arange(steps)].astype(float), searched[row]
