"""From a model's own period to the one that was asked for."""

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.homes.span import Span

SHORT_SUM = 32  # Up to so many values, a plain float32 sum is good to 1e-6, and faster than a pairwise one.


def resample(watts: Floats, period_ms: int, span: Span) -> Floats:
    """The means over the steps of `span`, from (profiles, steps) watts on the model's steps that cover it."""
    step_ms = span.clock.step
    if not step_ms % period_ms:
        return _means_of(watts, step_ms // period_ms)
    whole, rest = np.divmod(np.arange(span.lo, span.hi + 1) * step_ms, period_ms)
    whole -= whole[0]
    if step_ms < period_ms:  # A finer step holds its coarse one's value, or some of two.
        beyond = np.where(whole[1:] > whole[:-1], rest[1:] / step_ms, 0).astype(np.float32)
        return np.asarray(
            watts[:, whole[:-1]] * (1 - beyond) + watts.take(whole[1:], axis=1, mode="clip") * beyond
        )
    sums = np.add.reduceat(watts[:, : whole[-1]], whole[:-1], axis=1, dtype=np.float64)
    # A step that a border cuts is shared between its two sides.
    sums += np.diff(watts[:, whole.clip(max=watts.shape[1] - 1)] * (rest / period_ms), axis=1)
    return np.asarray(np.maximum(sums * (period_ms / step_ms), 0), np.float32)


def _means_of(watts: Floats, count: int) -> Floats:
    """The mean of every `count` steps."""
    if count <= SHORT_SUM:
        sums: Floats = np.einsum("psk->ps", watts.reshape(len(watts), -1, count))
    else:
        sums = np.add.reduceat(watts, np.arange(0, watts.shape[1], count), axis=1)
    sums /= count
    return sums
