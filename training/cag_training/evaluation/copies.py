"""The copy check: whether generated windows point to one place in the training data.

Any kettle's boil is close to some recorded boil, so closeness proves nothing. A copy is much closer to
one place than to every other, and more so than real windows that the model has never seen.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import oaconvolve

from cag_runtime.arrays import Floats
from cag_training.evaluation.comparison import Comparison
from cag_training.evaluation.measures import CHANCE, SPLITS, Score
from cag_training.evaluation.windows import busy_windows, window_steps
from cag_training.paper.features import normalised

WINDOWS = 120  # Of each side, at each length.
SHORT_STEPS = 32  # Finds copied fragments, which longer windows would miss.
RARE = 0.05  # The share of held-out windows that point to one place as sharply as a copy must.
ROUNDING = 1e-6  # Shapes that differ by less are the same.
BATCH_VALUES = 2**21


def copies_score(comparison: Comparison, holdout: Floats, seed: int) -> Score | None:
    """The share of copies, at the window length that finds more. None where a side has no busy window.

    For real data's own score, half of the held-out rows play the generated ones.
    """
    rng, longest = np.random.default_rng(seed), window_steps(comparison)
    halves = [rng.permutation(len(holdout)) % 2 == 0 for _ in range(SPLITS)]
    model, own = [], []
    for steps in sorted({min(SHORT_STEPS, longest), longest}):
        held, rows = busy_windows(holdout, steps, comparison.busy_above_w, WINDOWS, rng)
        made, _ = busy_windows(comparison.generated, steps, comparison.busy_above_w, WINDOWS, rng)
        if not len(held) or not len(made):
            return None
        fresh, suspect = np.split(_ambiguity(np.vstack([held, made]), comparison.recording.watts), 2)
        model.append(_share(suspect, fresh))
        own.append([_share(fresh[half[rows]], fresh[~half[rows]]) for half in halves])
    found = np.max(own, axis=0)
    found = found[~np.isnan(found)]
    return Score(max(model), *np.quantile(found, [0.5, CHANCE]).tolist()) if len(found) else Score(max(model))


def _share(suspect: Floats, fresh: Floats) -> float:
    return float((suspect < np.quantile(fresh, RARE)).mean()) if len(suspect) and len(fresh) else np.nan


def _ambiguity(windows: Floats, watts: Floats) -> Floats:
    """Per window: the mismatch in shape at the best place in `watts`, over that at the best other place."""
    steps = windows.shape[1]
    # Flat spans match nothing, and are most of a day.
    series = watts[maximum_filter1d(np.diff(watts, prepend=-1) != 0, 2 * steps + 1)].astype(float)
    mean, square = (
        uniform_filter1d(x, steps, origin=-(steps // 2))[: 1 - steps] for x in (series, series**2)
    )
    weights = 1 / np.sqrt(steps * np.maximum(steps * (square - mean**2), 1e-3))
    ratios, size = [], max(1, BATCH_VALUES // len(series))
    for at in range(0, len(windows), size):
        shapes = normalised(windows[at : at + size])
        for matches in oaconvolve(series[None], shapes[:, ::-1], "valid", axes=1):
            matches *= weights  # Now correlations.
            place = matches.argmax()
            best = matches[place]
            matches[max(place - steps, 0) : place + steps] = -1
            ratios.append((max(1 - best, 0) + ROUNDING) / (max(1 - matches.max(), 0) + ROUNDING))
    return np.array(ratios)
