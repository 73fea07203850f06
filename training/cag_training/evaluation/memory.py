"""How much a model remembers: whether its output shows which real episodes it was fitted on.

Any kettle's boil is close to some recorded boil, so closeness proves nothing. A model remembers if it comes
closer to the episodes that it has seen than to others of the same appliance.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from cag_runtime.arrays import Bools, Floats, Ints
from cag_training.evaluation.comparison import Comparison
from cag_training.evaluation.measures import Score, with_chance
from cag_training.evaluation.windows import busy_rows
from cag_training.uses.rhythm import runs

PAUSE_S = 15 * 60  # An episode is a time of activity, with its pauses up to this long.
LONGEST_S, LONGEST_COARSE_STEPS = 3 * 3600, 12  # A longer one is cut up, so that its detail still counts.
FEWEST_STEPS = 2
FEWEST_EPISODES = 3  # Of each side.
MOST_ASKED, MOST_OFFERED = 200, 3000  # Real episodes to find a match for, and episodes to search.
POINTS = 64  # Of an outline.
CANDIDATES = 30  # Per asked episode: those that are near enough, unwarped, to be worth warping.
STRETCH_COST = 0.1  # Per unit of log length, as a share of the level. It is low, as a replay may stretch.
DRAWS = 400
RARELY = 0.99  # The quantile of chance. It is high since a home has many appliances to raise a false alarm.


class Episodes(NamedTuple):
    outlines: Floats  # (episodes, POINTS): mean root watts in equal parts, in which noise averages out.
    lengths: Floats  # Their logarithms.
    rows: Ints

    def first(self, count: int) -> "Episodes":
        return Episodes._make(column[:count] for column in self)


def memory_scores(comparison: Comparison, held: Comparison, seed: int) -> dict[str, Score]:
    """`members` and `reach`; or nothing, where a side has too few episodes."""
    rng = np.random.default_rng(seed)
    # Generated for the dates of both sides, so that a season favours neither.
    sides = (comparison.real, held.real, np.vstack([comparison.generated, held.generated]))
    recorded, unseen, generated = (find_episodes(rows, comparison, rng) for rows in sides)
    if min(len(side.rows) for side in (recorded, unseen, generated)) < FEWEST_EPISODES:
        return {}
    seen, unseen = recorded.first(MOST_ASKED), unseen.first(MOST_ASKED)
    to_seen, to_unseen = nearest(seen, generated), nearest(unseen, generated)
    # Episodes that differ by less than a meter's rounding are the same.
    rounding = 0.01 / np.sqrt(max(comparison.range_w[1], 1))
    ratios = (to_unseen + rounding) / (nearest(unseen, recorded) + rounding)
    resampled = np.median(rng.choice(ratios, (DRAWS, len(ratios))), axis=1)
    rows = np.r_[seen.rows, len(comparison.real) + unseen.rows]
    return {
        "members": membership(to_seen, to_unseen, rows, rng),
        "reach": with_chance(float(np.median(ratios)), resampled / np.median(resampled), RARELY),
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
    return with_chance(auc(was_seen[group]), shuffled, RARELY)


def find_episodes(rows: Floats, comparison: Comparison, rng: np.random.Generator) -> Episodes:
    """Up to MOST_OFFERED, in random order. For what never switches, they are pieces of its running."""
    above_w = comparison.on_above_w if comparison.ever_on else -1.0
    longest = max(int(LONGEST_S / comparison.period_s), LONGEST_COARSE_STEPS)
    found = []
    for row in busy_rows(rows, above_w, rng):
        starts, stops = runs(rows[row] > above_w)
        gaps_before = np.r_[0, np.isnan(rows[row]).cumsum()]
        unbroken = gaps_before[starts[1:]] == gaps_before[stops[:-1]]
        pauses = np.flatnonzero(unbroken & ((starts[1:] - stops[:-1]) * comparison.period_s <= PAUSE_S))
        for start, stop in zip(np.delete(starts, pauses + 1), np.delete(stops, pauses), strict=True):
            found += [(row, at, min(at + longest, stop)) for at in range(start, stop, longest)]
    places = np.array(found, np.int64).reshape(-1, 3)
    places = rng.permutation(places[places[:, 2] - places[:, 1] >= FEWEST_STEPS])[:MOST_OFFERED]
    outlines = np.array([_outline(rows[row, start:stop]) for row, start, stop in places], np.float32)
    return Episodes(outlines, np.log(places[:, 2] - places[:, 1]), places[:, 0])


def _outline(watts: Floats) -> Floats:
    """The root lets a pump's 50 W count beside a heater's 2,000."""
    running_sum = np.r_[0, np.sqrt(watts).cumsum(dtype=float)]
    at_borders = np.interp(np.linspace(0, len(watts), POINTS + 1), np.arange(len(watts) + 1), running_sum)
    return np.diff(at_borders) * (POINTS / len(watts))


def nearest(asked: Episodes, offered: Episodes) -> Floats:
    """Per asked episode: the distance to its best match, whose parts may be longer or shorter."""
    per_length = STRETCH_COST * float(offered.outlines.mean())

    def sketch(episodes: Episodes) -> Floats:
        # The sorted levels stay put when the parts of an episode move.
        length = per_length * np.sqrt(POINTS) * episodes.lengths
        return np.column_stack([episodes.outlines / 2, np.sort(episodes.outlines), length])

    index = NearestNeighbors(n_neighbors=min(CANDIDATES, len(offered.rows))).fit(sketch(offered))
    candidates = index.kneighbors(sketch(asked), return_distance=False)
    one, other = asked.outlines.repeat(candidates.shape[1], axis=0), offered.outlines[candidates.ravel()]
    shapes = (_warped(one, other) + _warped(other, one)).reshape(candidates.shape) / 2
    stretches = np.abs(asked.lengths[:, None] - offered.lengths[candidates])
    distances: Floats = (shapes + STRETCH_COST * asked.outlines.mean(axis=1)[:, None] * stretches).min(axis=1)
    return distances


def _warped(one: Floats, other: Floats) -> Floats:
    """Per pair of rows: the mean mismatch when `other` is played at its best pace, from halted to double."""
    one, other = np.ascontiguousarray(one.T), np.ascontiguousarray(other.T)
    # The least mismatch so far, by the point of `other` that has been reached. Two lie before its start.
    least = np.full((POINTS + 2, one.shape[1]), np.inf, np.float32)
    least[2] = np.abs(one[0] - other[0])
    for point in one[1:]:
        least[2:] = np.minimum(np.minimum(least[2:], least[1:-1]), least[:-2]) + np.abs(point - other)
    mismatches: Floats = least[-1] / POINTS
    return mismatches
