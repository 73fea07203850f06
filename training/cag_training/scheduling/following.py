"""Fitting how a follower's uses come with its parent's."""

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.model.schedules import Companion, Following
from cag_training.homes.followers import Lead
from cag_training.uses.quantiles import fit_real_quantiles
from cag_training.uses.segmenting import CutUses


def fit_following(lead: Lead, cut: CutUses, program_of: Ints, first_program: int) -> Following:
    """`cut` holds the companions, each of which lies within one of the parent's uses."""
    starts, stops = np.array([(x.start, x.stop) for x in lead.parent_uses]).T
    lengths = stops - starts
    own_starts = np.array([use.start for use in cut.uses])
    parent = starts.searchsorted(own_starts, side="right") - 1
    before = own_starts - starts[parent]
    left = lengths[parent] - before

    companions = []
    for number in range(program_of.max() + 1):
        theirs = program_of == number
        shares = (
            fit_real_quantiles((part / whole)[theirs], cut.occasions[theirs], whole[theirs]).round(4)
            for part, whole in ((before, lengths[parent]), (left - cut.lengths, left))
        )
        companions.append(Companion(first_program + number, *shares))

    classes = round(len(lengths) ** (1 / 3))  # As many as a histogram of them would have.
    borders = np.unique(np.quantile(lengths, np.arange(1, classes) / classes).round())
    brought = np.full(len(lengths), len(companions))
    brought[parent] = program_of
    # Weighted by length, so that the follower is on for the same share of its parent's time.
    chances = np.zeros((len(borders) + 1, len(companions) + 1))
    np.add.at(chances, (borders.searchsorted(lengths), brought), lengths)
    chances[~chances.any(axis=1)] = chances.sum(axis=0)
    return Following(
        lead.parent, tuple(companions), borders, (chances / chances.sum(axis=1)[:, None]).round(3)
    )
