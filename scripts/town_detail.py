"""Learning what happens within a half hour of a mains, from recordings that are finer than that."""

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.model.detail import MOST_PULSES, Detail
from cag_runtime.times import DAY_S
from cag_training.recording import Recording
from cag_training.uses.quantiles import significant

WINDOW_S = 1800
LEVELS_W = 10 * 2 ** (np.arange(19) / 2)
CHANCES = np.linspace(0.01, 0.99, 17)  # No distribution ends at a recorded extreme.
NEAREST = 100  # A level's quantiles are from at least so many windows.
MOST_WINDOWS = 4000  # Of one home, so that a long recording does not drown the others.
QUIET_QUANTILE = 0.1  # Gives a day's base from its windows, and a window's level from its steps.
LEAST_PULSE_W = 30  # Anything lower is flicker.
# Kettles and microwaves draw more than this, for less time. A recorded rest holds those that had no plug,
# and a generated one must not, or it would teach a disaggregator to overlook them.
TALL_W, TALL_S = 800.0, 480


def fit_detail(recordings: list[Recording]) -> Detail:
    """From the rest of each home's mains. All have one period, which divides WINDOW_S."""
    homes = [_windows(recording) for recording in recordings]
    watts, base_w = (np.concatenate(x) for x in zip(*homes, strict=True))
    level_w = np.quantile(watts, QUIET_QUANTILE, axis=1)
    excess_w = (watts - level_w[:, None]).clip(0)
    height_w = (excess_w**2).sum(axis=1) / excess_w.sum(axis=1).clip(1e-9)
    edges = np.count_nonzero(np.diff(excess_w > height_w[:, None] / 2), axis=1)
    pulsing = (edges > 1) & (height_w > LEAST_PULSE_W)  # One edge is a change of level.
    above_w, pulsed_w = (watts.mean(axis=1) - base_w).clip(1), excess_w.mean(axis=1) * pulsing
    # Two steps differ by about 0.95 standard deviations in the median.
    flicker = np.median(np.abs(np.diff(watts)), axis=1) / np.median(watts, axis=1).clip(1) / 0.95
    return Detail(
        levels_w=significant(LEVELS_W),
        pulsed=_by_level(above_w, (pulsed_w / above_w).clip(max=1)),
        duty=_by_level(pulsed_w[pulsing], pulsed_w[pulsing] / height_w[pulsing]),
        pulses=_by_level(pulsed_w[pulsing], (edges[pulsing] / 2).clip(max=MOST_PULSES)),
        peak_w=float(np.quantile(height_w[pulsing], CHANCES[-1]).round(-2)),
        flicker=significant(np.quantile(flicker, CHANCES).clip(max=0.05)),
        tall_w=TALL_W,
        tall_steps=round(TALL_S / recordings[0].period_s),
    )


def _windows(recording: Recording) -> tuple[Floats, Floats]:
    """(windows, steps) watts of whole days, and the base of each one's day."""
    width, day = round(WINDOW_S / recording.period_s), round(DAY_S / recording.period_s)
    days = np.concatenate([x.watts[: len(x.watts) // day * day] for x in recording.stretches]).reshape(
        -1, day
    )
    windows = days.reshape(-1, width).astype(float)
    base_w = np.quantile(windows.mean(axis=1).reshape(len(days), -1), QUIET_QUANTILE, axis=1)
    kept = np.random.default_rng(0).permutation(len(windows))[:MOST_WINDOWS]
    return windows[kept], base_w.repeat(day // width)[kept]


def _by_level(watts: Floats, values: Floats) -> Floats:
    """For each of LEVELS_W: the quantiles of the values of the windows whose watts are near it."""
    rows = []
    for distances in np.abs(np.log(watts / LEVELS_W[:, None])):
        reach = max(np.log(LEVELS_W[1] / LEVELS_W[0]) / 2, np.sort(distances)[:NEAREST][-1])
        rows.append(np.quantile(values[distances <= reach], CHANCES))
    return np.array(rows).round(3)
