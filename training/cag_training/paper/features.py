"""Section 3.3: what a window's shape is described by."""

import numpy as np

from cag_runtime.arrays import Floats

SHAPE_SAMPLES = 20


def normalised(windows: Floats) -> Floats:
    """Eq. 3, for (n, L) windows. A constant window has no shape, and becomes zeros."""
    mean, sd = windows.mean(axis=1, keepdims=True), windows.std(axis=1, keepdims=True)
    rounding = np.finfo(np.float32).resolution * np.abs(mean)
    return np.asarray((windows - mean) / np.where(sd > rounding, sd, np.inf))


def shape_features(windows: Floats) -> Floats:
    """(n, L) watts to (n, 30) features, not yet standardised.

    The mean and the standard deviation are those that Eq. 3 takes out; the rest describe what it leaves.
    """
    windows = np.asarray(windows, np.float64)
    shapes, length = normalised(windows), windows.shape[1]
    varies = shapes.any(axis=1)
    squares, steps = shapes**2, np.diff(shapes, axis=1)
    time = np.arange(length) - (length - 1) / 2
    return np.column_stack(
        [
            windows.mean(axis=1),
            windows.std(axis=1) * varies,
            (squares * shapes).mean(axis=1),  # Skewness,
            (squares**2).mean(axis=1) - 3 * varies,  # kurtosis
            shapes @ time / (time @ time or 1),  # and trend.
            np.abs(np.fft.rfft(shapes)).round(9).argmax(axis=1) / length,  # Cycles per step.
            ((steps[:, :-1] > 0) & (steps[:, 1:] < 0)).sum(axis=1),  # Peaks,
            ((steps[:, :-1] < 0) & (steps[:, 1:] > 0)).sum(axis=1),  # valleys
            steps.var(axis=1) if length > 1 else np.zeros(len(windows)),  # and roughness.
            length * varies,  # The energy of a normalised window, free of rounding.
            shapes[:, np.linspace(0, length - 1, SHAPE_SAMPLES).round().astype(int)],
        ]
    )
