"""Witnesses: the separate occasions on which something was seen.

A model holds only what several witnesses agree on, and is checked on witnesses that were left out.
A witness is a day or, in a recording of few days, a use. Where enough homes are pooled, it is a home.
"""

from collections.abc import Iterator

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.recording import Recording

FEWEST_WITNESSES = 4  # Of a level, a cluster, a program or a phase.
FEWEST_DAYS = 8  # With uses on fewer days, each use is a witness.
FOLDS = 3


def witnesses_of(days: Ints | None, uses: int) -> Ints:
    """Per use, numbered from 0. `days` are those on which they start, if there is a clock."""
    if days is None or len(np.unique(days)) < FEWEST_DAYS:
        return np.arange(uses)
    return np.unique(days, return_inverse=True)[1]


def homes_of(recording: Recording, starts: list[int]) -> Ints | None:
    """The witnesses of uses that start at these steps, if the recording pools enough homes."""
    if len(set(recording.homes)) < FOLDS:
        return None
    stretch = np.searchsorted([x.start for x in recording.stretches], starts, side="right") - 1
    return np.unique(np.array(recording.homes)[stretch], return_inverse=True)[1]


def fewest_of(witnesses: Ints) -> int:
    """How many must agree. Where there are hardly any, two do, so that still nothing rests on one."""
    return int(np.clip(len(np.unique(witnesses)) // 2, 2, FEWEST_WITNESSES))


def support(groups: Ints, witnesses: Ints, size: int = 0) -> Ints:
    """Per group: how many witnesses its members have."""
    count = witnesses.max(initial=0) + 1
    return np.bincount(np.unique(groups * count + witnesses) // count, minlength=size)


def second_highest(values: Floats | Ints, witnesses: Ints) -> float:
    """The highest value that two witnesses reach; or the highest of all, if there is only one."""
    others = values[witnesses != witnesses[values.argmax()]]
    return float(others.max() if len(others) else values.max())


def held_out(witnesses: Ints) -> Iterator[Bools]:
    """The members that each fold leaves out: those of every third witness."""
    fold = np.unique(witnesses, return_inverse=True)[1] % FOLDS
    if fold.any():
        yield from (fold == number for number in np.unique(fold))
