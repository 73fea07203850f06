"""Which appliances of a home are busy on the same days."""

from itertools import combinations

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from cag_runtime.arrays import Ints
from cag_runtime.clock import SATURDAY, weekdays
from cag_training.diary import LEAST_COVERAGE, Diary

FEWEST_SHARED_DAYS = 7
ATTENUATION = 0.85  # The correlation between a day's energy and the draw behind its kind.


def shared_days(diaries: dict[str, Diary], away_days: Ints) -> dict[str, dict[str, float]]:
    """Per appliance: its weights on the home's daily draws, such that busy days go together as they did."""
    scores = {}
    for name, diary in diaries.items():
        good = (diary.coverage >= LEAST_COVERAGE * diary.coverage.max()) & ~np.isin(diary.days, away_days)
        score = ndtri((rankdata(diary.daily_w[good]) - 0.5) / max(good.sum(), 1))
        weekend = (weekdays(diary.days[good]) >= SATURDAY).astype(int)  # The calendar explains that part.
        score -= (np.bincount(weekend, score) / np.bincount(weekend).clip(1))[weekend]
        scores[name] = diary.days[good], score
    names = sorted(scores)
    table = np.eye(len(names))
    for i, j in combinations(range(len(names)), 2):
        (days_a, a), (days_b, b) = scores[names[i]], scores[names[j]]
        both, in_a, in_b = np.intersect1d(days_a, days_b, return_indices=True)
        if len(both) >= FEWEST_SHARED_DAYS and min(a[in_a].std(), b[in_b].std()) > 1e-6:
            r = np.clip(np.corrcoef(a[in_a], b[in_b])[0, 1], -0.999, 0.999)
            # Nothing is kept of a correlation within two standard errors of none.
            belief = max(0, 1 - (4 / max(np.arctanh(r) ** 2 * (len(both) - 3), 1e-9)) ** 2)
            table[i, j] = table[j, i] = np.clip(r * belief / ATTENUATION**2, -0.98, 0.98)
    values, vectors = np.linalg.eigh(table)
    roots = (vectors * np.sqrt(values.clip(1e-3))) @ vectors.T
    roots[np.abs(roots) < 0.03] = 0
    roots /= np.linalg.norm(roots, axis=1, keepdims=True)
    return {
        a: {b: round(w, 5) for b, w in zip(names, row.tolist(), strict=True) if w}
        for a, row in zip(names, roots, strict=True)
    }
