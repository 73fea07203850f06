"""The levels at which an appliance rests between its uses."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.model.generators import Standby
from cag_runtime.model.schema import LONGEST_STEPS
from cag_training.recording import runs
from cag_training.uses.finding import Usage
from cag_training.uses.segmenting import METER_W

STEADY_SHARE = 0.9  # A level is a constant if this share of its samples has one value,
STEADY_ENERGY = 0.005  # and the others hold less than this share of the appliance's energy.
BLOCK_STEPS = 64  # Levels are told apart by the medians of blocks of this length.
LEAST_APART_SDS = 5  # Two levels differ by this, and by more than the meter's flicker,
LEAST_SHARE = 0.03  # and each holds this share of the idle time.


@dataclass(frozen=True)
class StandbyLevel:
    """One level of standby."""

    runs: list[Floats]  # The samples to learn it from: a single one, if it is a constant.
    steps: int  # That were recorded at it.


def find_standby(usage: Usage) -> list[StandbyLevel]:
    """None, one or two levels, the most common first."""
    if not usage.idle:
        return []
    idle = np.concatenate(usage.idle)
    energy = idle.sum(dtype=float) + sum(use.watts.sum(dtype=float) for use in usage.found)
    upper = _upper_blocks(idle)
    if upper is None:
        return [_level(usage.idle, energy)]
    upper = np.append(upper.repeat(BLOCK_STEPS), np.full(len(idle) % BLOCK_STEPS, upper[-1]))
    # The blocks in which the level changes hold some of each, so the ends of every spell are left out.
    rests = []
    for side in (upper, ~upper):
        spells = [idle[start:stop] for start, stop in zip(*runs(side), strict=True)]
        inner = [x[BLOCK_STEPS:-BLOCK_STEPS] for x in spells if len(x) > 2 * BLOCK_STEPS]
        rests.append(StandbyLevel(_level(inner or spells, energy).runs, int(side.sum())))
    return sorted(rests, key=lambda rest: -rest.steps)


def fit_standby(usage: Usage, rests: list[StandbyLevel], first_cluster: int) -> Standby | None:
    if not rests:
        return None
    steps = np.array([rest.steps for rest in rests])
    clusters, shares = first_cluster + np.arange(len(rests)), (steps / steps.sum()).round(3)
    if (upper := _upper_blocks(np.concatenate(usage.idle))) is None:
        return Standby(clusters, shares)
    # Two spells in a row differ with a chance of twice the product of the shares.
    spell = steps.sum() * 2 * shares.prod() / max(np.count_nonzero(np.diff(upper)), 4)
    return Standby(clusters, shares, int(np.clip(float(f"{spell:.1g}"), BLOCK_STEPS, LONGEST_STEPS)))


def _level(idle_runs: list[Floats], energy: float) -> StandbyLevel:
    idle = np.concatenate(idle_runs)
    level = np.quantile(idle, 0.5, method="lower")
    steady = (idle == level).mean() >= STEADY_SHARE and np.abs(idle - level).sum() <= STEADY_ENERGY * energy
    return StandbyLevel([np.array([level], np.float32)] if steady else idle_runs, len(idle))


def _upper_blocks(idle: Floats) -> np.ndarray | None:
    """Per block of the idle samples: whether it is at the upper of two levels. None if there is one level."""
    if len(idle) < BLOCK_STEPS / LEAST_SHARE:
        return None
    medians = np.median(idle[: len(idle) // BLOCK_STEPS * BLOCK_STEPS].reshape(-1, BLOCK_STEPS), axis=1)
    upper = medians > np.quantile(medians, [LEAST_SHARE, 1 - LEAST_SHARE]).mean()
    if min(upper.mean(), 1 - upper.mean()) < LEAST_SHARE:
        return None
    apart = medians[upper].mean() - medians[~upper].mean()
    spread = np.sqrt(
        np.average([medians[upper].var(), medians[~upper].var()], weights=[upper.sum(), (~upper).sum()])
    )
    return upper if apart >= max(2 * METER_W, LEAST_APART_SDS * spread) else None
