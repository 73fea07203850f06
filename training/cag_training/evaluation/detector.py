"""The detector: how well a classifier tells generated windows from real ones that it has not seen."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from cag_runtime.arrays import Floats
from cag_training.evaluation.comparison import Comparison
from cag_training.evaluation.measures import Score
from cag_training.evaluation.windows import busy_rows, busy_windows, window_steps

WINDOWS = 1500  # Of each side, to learn from and again to be tested on.


def detector_score(comparison: Comparison, held: Comparison, seed: int) -> Score | None:
    """The area under the ROC curve: 0.5 is guessing. None where a side has no busy window.

    For real data's own score, half of the real rows play the generated ones.
    """
    rng = np.random.default_rng(seed)
    model = _auc(comparison, (comparison.real, comparison.generated, held.real, held.generated), rng)
    if model is None:
        return None
    real = comparison.real[busy_rows(comparison.real, comparison.busy_above_w, rng)]
    own = _auc(comparison, (real[1::2], real[::4], held.real, real[2::4]), rng)
    return Score(model, own, own)


def forest_auc(sides: list[Floats], rng: np.random.Generator) -> float:
    """`sides` are (examples, features): real and generated ones to learn from, then to be tested on."""
    learning, testing = (np.repeat([0, 1], [len(x) for x in pair]) for pair in (sides[:2], sides[2:]))
    seed = int(rng.integers(2**32))
    forest = ExtraTreesClassifier(min_samples_leaf=3, class_weight="balanced", random_state=seed)
    forest.fit(np.vstack(sides[:2]), learning)
    return float(roc_auc_score(testing, forest.predict_proba(np.vstack(sides[2:]))[:, 1]))


def _auc(comparison: Comparison, sides: tuple[Floats, ...], rng: np.random.Generator) -> float | None:
    steps = window_steps(comparison)
    windows = [busy_windows(rows, steps, comparison.busy_above_w, WINDOWS, rng)[0] for rows in sides]
    if not all(map(len, windows)):
        return None
    features = [_features(side + comparison.grain_w * rng.standard_normal(side.shape)) for side in windows]
    return forest_auc(features, rng)


def _features(windows: Floats) -> Floats:
    """Per window: its levels, its changes, its spectrum by octave, and how it switches."""
    changes = np.diff(windows)
    levels = _quantiles(windows, np.linspace(0, 1, 11))
    amplitudes = np.abs(np.fft.rfft(windows))[:, 1:]
    octave = np.frexp(np.arange(amplitudes.shape[1]))[1]
    octaves = amplitudes @ np.eye(octave[-1] + 1)[octave] / amplitudes.sum(axis=1, keepdims=True)
    upper = windows > levels[:, [0, -1]].mean(axis=1, keepdims=True)
    return np.column_stack(
        [
            *(levels, windows.mean(axis=1), windows.std(axis=1)),
            _quantiles(np.abs(changes), np.array([0.5, 0.75, 0.9, 0.97, 0.99])),
            *(changes.min(axis=1), changes.max(axis=1)),
            octaves,
            *(upper.mean(axis=1), np.diff(upper).sum(axis=1)),
        ]
    )


def _quantiles(rows: Floats, shares: Floats) -> Floats:
    """By sorting, which is several times quicker than `np.quantile` for many short rows."""
    return np.sort(rows)[:, np.rint(shares * (rows.shape[1] - 1)).astype(np.int64)]
