"""Followers, which are mostly in use while a busier appliance is: finding them, and fitting when they run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.model.schedules import Companion, Following
from cag_training.recording import Recording, Stretch
from cag_training.uses.finding import Usage
from cag_training.uses.mending import UNKNOWN, Use, mend_habit
from cag_training.uses.occasions import FEWEST_OCCASIONS
from cag_training.uses.quantiles import fit_real_quantiles
from cag_training.uses.segmenting import CutUses

LEAST_CORRELATION = 0.4  # Between being in use, for one appliance to follow another,
LEAST_CONTAINED = 0.7  # and the share of the follower's time in use that lies within the other's.
OVERHANG_S = 300  # A use that reaches no further than this beyond its parent's is cut off there.


@dataclass(frozen=True)
class Lead:
    parent: str
    parent_uses: list[Stretch]  # Those during which the follower was recorded.
    companions: list[Use]  # All that the follower did during one of those, pauses included.


def find_parents(recordings: dict[str, Recording], usages: dict[str, Usage]) -> dict[str, str]:
    """The parent of each appliance that is mostly in use when a busier one is."""
    habits = [name for name, u in usages.items() if u.rhythm == "habit" and len(u.uses) > FEWEST_OCCASIONS]
    seen = {name: _borders(recordings[name].stretches) for name in habits}
    in_use = {name: _borders(use.parts[0] for use in usages[name].found) for name in habits}
    links = []
    for child, parent in permutations(habits, 2):
        total = _overlap(seen[child], seen[parent])
        if total < 0.75 * max(recordings[child].steps, recordings[parent].steps):
            continue
        # The shares of that time for which the child, the parent, and both are in use.
        c, p = _overlap(in_use[child], seen[parent]) / total, _overlap(in_use[parent], seen[child]) / total
        both = _overlap(in_use[child], in_use[parent]) / total
        correlation = (both - c * p) / max(np.sqrt(c * (1 - c) * p * (1 - p)), 1e-9)
        if p >= 0.95 * c and correlation >= LEAST_CORRELATION and both >= LEAST_CONTAINED * c:
            links.append((p, correlation, child, parent))
    parents: dict[str, str] = {}
    for _, _, child, parent in sorted(links, reverse=True):  # The busiest leads, and follows nobody.
        if child not in parents and parent not in parents and child not in parents.values():
            parents[child] = parent
    return parents


def follow(recording: Recording, usage: Usage, name: str, parent: Usage) -> tuple[Usage, Lead]:
    """Split an appliance's time in use into the companions of its parent's uses, and uses of its own."""
    in_use, led = (_borders(use.parts[0] for use in x.found) for x in (usage, parent))
    seen: list[Stretch] = []
    companions = []
    for stretch in recording.stretches:
        for start, stop in led.clip(stretch.start, stretch.stop).tolist():
            if start < stop:
                seen += _use(stretch, start, stop).parts
                inside = in_use[(in_use[:, 0] < stop) & (in_use[:, 1] > start)].clip(start, stop)
                if len(inside):
                    companions.append(_use(stretch, int(inside.min()), int(inside.max())))

    own = []
    between = np.r_[np.iinfo(np.int64).min, led.ravel(), np.iinfo(np.int64).max].reshape(-1, 2)
    for use, (start, stop) in zip(usage.found, in_use.tolist(), strict=True):
        for low, high in between.clip(start, stop).tolist():
            if high - low == use.length:
                own.append(replace(use, gap=UNKNOWN, followed=False))
            elif (high - low) * recording.period_s > OVERHANG_S:
                own.append(_use(use.parts[0], low, high))
    alone = replace(usage, uses=mend_habit(own) if own else [], found=own, led=seen)
    return alone, Lead(name, seen, companions)


def _use(stretch: Stretch, start: int, stop: int) -> Use:
    part = Stretch(start, stretch.watts[start - stretch.start : stop - stretch.start])
    return Use((part,), UNKNOWN, cut_start=False, cut_end=False, followed=False)


def _overlap(spans: Ints, others: Ints) -> float:
    """The steps that both cover. Each has (start, stop) rows, which are in order and apart."""
    covered = np.r_[0, np.diff(others).cumsum()].repeat(2)[1:-1]  # So far, at each of their borders.
    return float(np.diff(np.interp(spans, others.ravel(), covered)).sum())


def _borders(stretches: Iterable[Stretch]) -> Ints:
    return np.array([(s.start, s.stop) for s in stretches], np.int64).reshape(-1, 2)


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
