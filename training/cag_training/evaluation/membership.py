"""The membership-inference test: does a model's output show which real examples it was fitted on?

Any kettle's boil is close to some recorded boil, so closeness proves nothing. A model remembers if it comes
closer to the examples that it has seen than to held-out ones. The examples are the episodes of one home's
appliance or, of many homes, each home's mean days.
"""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics.pairwise import manhattan_distances, nan_euclidean_distances

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import SATURDAY, months_of, weekdays
from cag_training.evaluation.activity import MOST_EXAMPLES, Activity, as_days
from cag_training.evaluation.tallies import log_watts
from cag_training.evaluation.verdicts import RARELY
from cag_training.measures import Score, known_mean
from cag_training.twins import Comparison

FEWEST_EXAMPLES = 3  # Of each side.
POINTS = 64  # Of an outline.
STRETCH_COST = 0.1  # Per unit of log length, as a share of the level. It is low, as a replay may stretch.
DRAWS = 400


def of_homes(fitted: Comparison, held: Comparison, rng: np.random.Generator) -> dict[str, Score]:
    """`members`; or nothing, where a side has too few homes that draw any power."""

    def routines(watts: Floats, dates: Ints | None) -> Floats:
        """Per home, in a row: its mean working day and its mean weekend day in each quarter of the year."""
        assert dates is not None
        homes = watts.reshape(-1, *watts.shape[-2:])
        kinds = (months_of(dates) - 1) // 3 * 2 + (weekdays(dates) >= SATURDAY)
        means_w = np.hstack([known_mean(homes[:, kinds == kind], 1) for kind in range(8)])
        return log_watts(means_w[(means_w > 0).any(axis=1)])

    seen, unseen = (routines(side.real, side.dates) for side in (fitted, held))
    # Fitted and held-out homes have as many twins each, so that sharing a twin's gaps favours neither.
    generated = np.vstack([routines(side.generated, side.dates) for side in (fitted, held)])
    if min(len(seen), len(unseen), len(generated)) < FEWEST_EXAMPLES:
        return {}
    to_seen, to_unseen = (np.fmin.reduce(nan_euclidean_distances(x, generated), 1) for x in (seen, unseen))
    return {"members": membership(to_seen, to_unseen, np.arange(len(seen) + len(unseen)), rng)}


def of_episodes(
    fitted: Comparison, held: Comparison, activity: Activity, rng: np.random.Generator
) -> dict[str, Score]:
    """`members` and `reach`; or nothing, where a side has too few episodes."""
    # Generated for the dates of both sides, so that a season favours neither.
    sides = (fitted.real[0], held.real[0], np.vstack([as_days(fitted.generated), as_days(held.generated)]))
    episodes = [activity.episodes(days, rng)[:MOST_EXAMPLES] for days in sides]
    if min(map(len, episodes)) < FEWEST_EXAMPLES:
        return {}
    recorded, unseen, generated = map(_outlines, sides, episodes)
    to_seen, to_unseen = _nearest(recorded, generated), _nearest(unseen, generated)
    # Episodes that differ by less than a meter's rounding are the same.
    rounding = 0.01 / np.sqrt(max(activity.peak_w, 1))
    ratios = (to_unseen + rounding) / (_nearest(unseen, recorded) + rounding)
    resampled = np.median(rng.choice(ratios, (DRAWS, len(ratios))), axis=1)
    days = np.r_[episodes[0][:, 0], len(sides[0]) + episodes[1][:, 0]]
    return {
        "members": membership(to_seen, to_unseen, days, rng),
        "reach": Score(np.median(ratios)).beside(resampled / np.median(resampled), RARELY),
    }


def membership(to_seen: Floats, to_unseen: Floats, groups: Ints, rng: np.random.Generator) -> Score:
    """The chance that a seen example is nearer to a generated one than an unseen example is: an AUC.

    For chance, the labels are shuffled among whole `groups`, since the episodes of one day are alike.
    """
    ranks = rankdata(-np.r_[to_seen, to_unseen])
    group = np.unique(groups, return_inverse=True)[1]
    was_seen = np.isin(np.arange(group.max() + 1), group[: len(to_seen)])

    def auc(labels: Bools) -> float:
        count = labels.sum()
        return float((ranks[labels].mean() - (count + 1) / 2) / (len(labels) - count))

    shuffled = [auc(rng.permutation(was_seen)[group]) for _ in range(DRAWS)]
    return Score(auc(was_seen[group])).beside(shuffled, RARELY)


def _outlines(days: Floats, episodes: Ints) -> Floats:
    """Per episode: its mean root watts in POINTS equal parts, and then the logarithm of its length.

    Noise averages out in the parts, and the root lets a pump's 50 W count beside a heater's 2,000.
    """
    rows = []
    for day, start, stop in episodes:
        steps, running_sum = stop - start, np.r_[0, np.sqrt(days[day, start:stop]).cumsum(dtype=float)]
        at_borders = np.interp(np.linspace(0, steps, POINTS + 1), np.arange(steps + 1), running_sum)
        rows.append(np.append(np.diff(at_borders) * POINTS / steps, np.log(steps)))
    return np.array(rows, np.float32)


def _nearest(asked: Floats, offered: Floats) -> Floats:
    """Per asked outline: the mean distance to the best match, whose parts may be longer or shorter."""
    per_length = STRETCH_COST * offered[:, :-1].mean() * POINTS

    def features(rows: Floats) -> Floats:
        # The sorted levels stay put when the parts of an episode move.
        return np.column_stack([rows[:, :-1] / 2, np.sort(rows[:, :-1]), per_length * rows[:, -1]]) / POINTS

    return np.asarray(manhattan_distances(features(asked), features(offered)).min(axis=1))
