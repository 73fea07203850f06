"""Daily draws that remember the days before, yet need none of them to be drawn."""

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys
from cag_runtime.draws import derive, normal
from cag_runtime.model.homes import MEMORY_DAYS


def lasting_normal(keys: Keys, days: Ints, shares: Floats) -> Floats:
    """(keys, days) standard normals for consecutive days.

    `shares` are their variance at each of MEMORY_DAYS: one row for all keys, or a row for each.
    A part that lasts for n days has an independent knot every n days, and glides from one to the next.
    """
    values = np.zeros((len(keys), len(days)))
    weights = np.sqrt(shares / shares.sum(axis=-1, keepdims=True)).reshape(-1, len(MEMORY_DAYS))
    for lasting, weight in zip(MEMORY_DAYS, weights.T, strict=True):
        if weight.any():
            values += weight[:, None] * _gliding(derive(keys, lasting), days, lasting)
    return values


def _gliding(keys: Keys, days: Ints, lasting: int) -> Floats:
    if lasting == 1:
        return normal(derive(keys[:, None], days))
    first = days[0] // lasting
    knots = normal(derive(keys[:, None], np.arange(first, days[-1] // lasting + 3)))
    offsets = (keys % np.uint64(lasting)).astype(np.int64)  # So that homes do not all turn on one day.
    behind, since = np.divmod(days + offsets[:, None], lasting)
    behind += (np.arange(len(keys)) * knots.shape[1] - first)[:, None]
    of_behind, of_ahead = _weights(lasting)
    return np.asarray(knots.take(behind) * of_behind[since] + knots.take(behind + 1) * of_ahead[since])


def _weights(lasting: int) -> tuple[Floats, Floats]:
    """Per day since a knot: the weights of that knot and of the next, whose squares add up to 1."""
    angles = np.arange(lasting) / lasting * np.pi / 2
    return np.cos(angles), np.sin(angles)


def correlations(lags: Ints) -> Floats:
    """(lags, parts): the correlation of each part between days that lie so far apart."""
    columns = []
    for lasting in MEMORY_DAYS:
        of_behind, of_ahead = _weights(lasting)
        reach = np.r_[of_ahead, of_behind]  # One knot's weight on the days before it and after it.
        overlaps = np.correlate(reach, reach, "full")[len(reach) - 1 :] / lasting
        columns.append(np.append(overlaps, 0).take(lags, mode="clip"))
    return np.column_stack(columns)
