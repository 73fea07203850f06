"""The detector, a classifier two-sample test: can generated examples be told from held-out real ones?

Its score is the area under the ROC curve, where 0.5 is guessing. The examples are windows of one home's
days or, of many homes, whole days and whole homes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from cag_runtime.arrays import Floats
from cag_training.evaluation.activity import FEWEST_STEPS, MOST_EXAMPLES, MOST_VALUES, Activity, as_days
from cag_training.evaluation.tallies import log_watts
from cag_training.measures import Score
from cag_training.twins import Comparison

ROUNDING_W = 4  # Noise of this size hides a smart meter's rounding, which is no property of the home.


def of_windows(
    fitted: Comparison, held: Comparison, activity: Activity, rng: np.random.Generator
) -> dict[str, Score]:
    """`detector`; or nothing, where a side has no busy window."""

    def examples(days: Floats) -> Floats:
        windows = activity.busy_windows(days, MOST_EXAMPLES // 2, rng)
        return _features(windows + activity.grain_w * rng.standard_normal(windows.shape))

    real, *others = map(as_days, (fitted.real, fitted.generated, held.real, held.generated))
    busy = rng.permutation(real[(real > activity.busy_above_w).any(axis=1)])
    return _score("detector", examples, [busy, *others], rng)


def of_homes(fitted: Comparison, held: Comparison, rng: np.random.Generator) -> dict[str, Score]:
    """`days` and `homes`; or nothing, where a day has too few steps to have a shape."""
    if fitted.real.shape[2] < FEWEST_STEPS:
        return {}

    count = MOST_VALUES // fitted.generated[:, :, 0].size + 1  # Days of each home.
    sides = [_days_by_home(x, count, rng) for x in (fitted.real, fitted.generated, held.real, held.generated)]

    def days(homes: list[Floats]) -> Floats:
        return rng.permutation(np.vstack(homes))[: 2 * MOST_EXAMPLES]

    def whole_homes(homes: list[Floats]) -> Floats:
        return np.array([days.mean(axis=0) for days in homes])

    return _score("days", days, sides, rng) | _score("homes", whole_homes, sides, rng)


def _score(
    name: str, examples: Callable[[Any], Floats], sides: list[Any], rng: np.random.Generator
) -> dict[str, Score]:
    """`sides` are real and generated days or homes to learn from, and then those to be tested on.

    For real data's own score, half of the fitted real ones play the generated ones.
    """

    def auc(four: list[Any]) -> float | None:
        if not all(map(len, four)) or not all(map(len, rows := [examples(side) for side in four])):
            return None
        learning, testing = (np.repeat([0, 1], [len(x) for x in pair]) for pair in (rows[:2], rows[2:]))
        seed = int(rng.integers(2**32))
        forest = ExtraTreesClassifier(min_samples_leaf=3, class_weight="balanced", random_state=seed)
        forest.fit(np.vstack(rows[:2]), learning)
        return float(roc_auc_score(testing, forest.predict_proba(np.vstack(rows[2:]))[:, 1]))

    real, held = sides[0], sides[2]
    model, own = auc(sides), auc([real[1::2], real[::4], held, real[2::4]])
    return {} if model is None else {name: Score(model, own, own)}


def _days_by_home(watts: Floats, count: int, rng: np.random.Generator) -> list[Floats]:
    """Per home that has any: the features of up to `count` whole days with some load, and their shapes."""
    found = []
    for days in watts.reshape(-1, *watts.shape[-2:]):
        if len(chosen := rng.permutation(days[days.sum(axis=1) > 0])[:count]):
            logs = log_watts(np.abs(chosen + rng.normal(0, ROUNDING_W, chosen.shape)))
            parts = np.array_split(logs - logs.mean(axis=1, keepdims=True), FEWEST_STEPS, axis=1)
            found.append(np.column_stack([_features(logs), *(part.mean(axis=1) for part in parts)]))
    return found


def _features(windows: Floats) -> Floats:
    """Per window: its levels, its changes, its spectrum by octave, and how it switches."""
    changes = np.diff(windows)
    levels = np.quantile(windows, np.linspace(0, 1, 11), axis=1, method="nearest").T
    amplitudes = np.abs(np.fft.rfft(windows))[:, 1:]
    octave = np.frexp(np.arange(amplitudes.shape[1]))[1]
    octaves = amplitudes @ np.eye(octave[-1] + 1)[octave] / amplitudes.sum(axis=1, keepdims=True)
    upper = windows > levels[:, [0, -1]].mean(axis=1, keepdims=True)
    return np.column_stack(
        [
            *(levels, windows.mean(axis=1), windows.std(axis=1)),
            *np.quantile(np.abs(changes), [0.5, 0.75, 0.9, 0.97, 0.99], axis=1, method="nearest"),
            *(changes.min(axis=1), changes.max(axis=1)),
            octaves,
            *(upper.mean(axis=1), np.diff(upper).sum(axis=1)),
        ]
    )
