"""Witnesses: the separate occasions on which something was seen.

A model holds only what several witnesses agree on, and is checked on witnesses that were left out.
A witness is a day or, in a recording of few days, a use. Where enough homes are pooled, it is a home.
"""

from collections.abc import Iterator

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.homes.diary import start_days
from cag_training.recording import Recording
from cag_training.uses.mending import Use

FEWEST_WITNESSES = 4  # Of a level, a cluster, a program or a phase.
FOLDS = 3


def witnesses_of(recording: Recording, uses: list[Use], clock: bool) -> Ints:
    """Per use, numbered from 0."""
    if len(set(recording.homes)) >= FOLDS:
        firsts = [stretch.start for stretch in recording.stretches]
        stretch = np.searchsorted(firsts, [use.start for use in uses], side="right") - 1
        return np.unique(np.array(recording.homes)[stretch], return_inverse=True)[1]
    if clock and len(np.unique(days := start_days(recording, uses))) >= 2 * FEWEST_WITNESSES:
        return np.unique(days, return_inverse=True)[1]
    return np.arange(len(uses))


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
