"""The rest of the mains: what the plugs leave of it."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.names import UNMETERED
from cag_training.recording import Dataset, Recording, recorded_steps, with_samples

LEAST_UNMETERED = 0.01  # Of the mains' energy. Below it, the mains is just the sum of the plugs.
LEAST_COMPLETE = 0.5  # If this share of the mains has every plug beside it, only that part is used.


def unmetered(dataset: Dataset) -> Recording | None:
    """The mains less the plugs. Its mean and theirs add up to the mains', whenever each was recorded."""
    mains, plugs = dataset.mains, list(dataset.appliances.values())
    if mains is None or UNMETERED in dataset.appliances:
        return None
    if not plugs:
        return replace(mains, name=UNMETERED)
    steps, rest = recorded_steps(mains), mains.watts
    whole_w = rest.mean(dtype=float)
    rest_w = whole_w - sum(plug.watts.mean(dtype=float) for plug in plugs)
    if rest_w <= LEAST_UNMETERED * whole_w:
        return None
    complete = np.ones(len(steps), bool)
    for plug in plugs:
        own = recorded_steps(plug)
        places = np.searchsorted(own, steps).clip(None, len(own) - 1)
        recorded = own[places] == steps
        rest[recorded] -= plug.watts[places[recorded]]
        complete &= recorded
    # Where a plug is missing, its appliance is still in the rest. That matters less than losing most days.
    if complete.mean() >= LEAST_COMPLETE:
        steps, rest = steps[complete], rest[complete]
    pieces = np.split(rest, np.flatnonzero(np.diff(steps) > 1) + 1)
    rest = np.concatenate([_without_negatives(piece) for piece in pieces])
    found_w = rest.mean(dtype=float)
    rest = rest * np.float32(rest_w / found_w) if found_w else rest + np.float32(rest_w)
    return with_samples(replace(mains, name=UNMETERED), steps, rest)


def _without_negatives(watts: Floats) -> Floats:
    """A plug that reports before the mains does leaves a dip below zero: hold the level before it."""
    last_good = np.maximum.accumulate(np.where(watts >= 0, np.arange(len(watts)), 0))
    return watts[last_good].clip(0)
