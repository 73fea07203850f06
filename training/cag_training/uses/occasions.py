"""Occasions: the separate occasions on which something was seen.

A model holds only what several occasions agree on, and is checked on occasions that were left out.
An occasion is a day or, in a recording of few days, a use. Where enough homes are pooled, it is a home.
"""

from collections.abc import Iterator

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.recording import Recording
from cag_training.uses.mending import Use, start_days

FEWEST_OCCASIONS = 4  # Of a level, a cluster, a program or a phase.
FOLDS = 3


def occasions_of(recording: Recording, uses: list[Use], clock: bool) -> Ints:
    """Per use, numbered from 0."""
    if len(set(recording.homes)) >= FOLDS:
        firsts = [stretch.start for stretch in recording.stretches]
        stretch = np.searchsorted(firsts, [use.start for use in uses], side="right") - 1
        return np.unique(np.array(recording.homes)[stretch], return_inverse=True)[1]
    if clock and len(np.unique(days := start_days(recording, uses))) >= 2 * FEWEST_OCCASIONS:
        return np.unique(days, return_inverse=True)[1]
    return np.arange(len(uses))


def fewest_of(occasions: Ints) -> int:
    """How many must agree. Where there are hardly any, two do, so that still nothing rests on one."""
    return int(np.clip(len(np.unique(occasions)) // 2, 2, FEWEST_OCCASIONS))


def support(groups: Ints, occasions: Ints, size: int = 0) -> Ints:
    """Per group: how many occasions its members have."""
    count = occasions.max(initial=0) + 1
    return np.bincount(np.unique(groups * count + occasions) // count, minlength=size)


def second_highest(values: Floats | Ints, occasions: Ints) -> float:
    """The highest value that two occasions reach; or the highest of all, if there is only one."""
    others = values[occasions != occasions[values.argmax()]]
    return float(others.max() if len(others) else values.max())


def held_out(occasions: Ints) -> Iterator[Bools]:
    """The members that each fold leaves out: those of every third occasion."""
    fold = np.unique(occasions, return_inverse=True)[1] % FOLDS
    if fold.any():
        yield from (fold == number for number in np.unique(fold))
