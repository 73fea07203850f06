"""The rest of the mains: what the plugs leave of it."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_training.homes.overlaps import borders_of, overlaps
from cag_training.recording import Dataset, Recording, Stretch
from cag_training.uses.rhythm import runs

UNMETERED = "Unmetered"
LEAST_UNMETERED = 0.01  # Of the mains' energy. Below it, the mains is just the sum of the plugs.


def unmetered(dataset: Dataset) -> Recording | None:
    """The mains less the plugs that were recorded with it, wherever all of those were."""
    mains = dataset.mains
    if mains is None or UNMETERED in dataset.appliances:
        return None
    whole = borders_of(mains.stretches)
    plugs = [r for r in dataset.appliances.values() if overlaps(whole, borders_of(r.stretches)).any()]
    stretches = []
    for stretch in mains.stretches:
        rest, present = stretch.watts.copy(), np.zeros(len(stretch.watts), np.int32)
        for part in (part for plug in plugs for part in plug.stretches):
            if (low := max(part.start, stretch.start)) < (high := min(part.stop, stretch.stop)):
                here = slice(low - stretch.start, high - stretch.start)
                rest[here] -= part.watts[low - part.start : high - part.start]
                present[here] += 1
        borders = zip(*runs(present == len(plugs)), strict=True)
        stretches += [Stretch(stretch.start + int(a), _without_negatives(rest[a:b])) for a, b in borders]
    found = replace(mains, name=UNMETERED, stretches=tuple(stretches))
    return found if stretches and found.watts.mean() > LEAST_UNMETERED * mains.watts.mean() else None


def _without_negatives(watts: Floats) -> Floats:
    """A plug that reports before the mains does leaves a dip below zero: hold the level before it."""
    last_good = np.maximum.accumulate(np.where(watts >= 0, np.arange(len(watts)), 0))
    return watts[last_good].clip(0)
