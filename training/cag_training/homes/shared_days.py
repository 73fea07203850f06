"""Which appliances of a home are busy on the same days."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cag_runtime.arrays import Ints
from cag_runtime.clock import SATURDAY, weekdays
from cag_training.diary import LEAST_COVERAGE, Diary

# Of the variance of a day's energy, that its draw brings. Its uses' chance brings the rest.
DRAWN_SHARE = 0.65


def shared_days(diaries: dict[str, Diary], away_days: Ints) -> dict[str, dict[str, float]]:
    """Per appliance: its weights on the home's daily draws, such that busy days go together as they did."""
    columns = {}
    for name, diary in sorted(diaries.items()):
        good = (diary.coverage >= LEAST_COVERAGE * diary.coverage.max()) & ~np.isin(diary.days, away_days)
        scores = ndtri((pd.Series(diary.daily_w[good], diary.days[good]).rank() - 0.5) / good.sum())
        by_calendar = scores.groupby(weekdays(diary.days[good]) >= SATURDAY).transform("mean")
        columns[name] = (scores - by_calendar).round(6)
    table = pd.DataFrame(columns)
    found, known = np.nan_to_num(table.corr(min_periods=7)).clip(-0.999, 0.999), table.notna().to_numpy(float)
    # Nothing is kept of a correlation within two standard errors of none.
    belief = (1 - (4 / (np.arctanh(found) ** 2 * (known.T @ known - 3)).clip(1e-9)) ** 2).clip(0)
    correlations = np.where(np.eye(len(found)), 1, (found * belief / DRAWN_SHARE).clip(-0.98, 0.98))
    values, vectors = np.linalg.eigh(correlations)
    roots = (vectors * np.sqrt(values.clip(1e-3))) @ vectors.T
    roots[np.abs(roots) < 0.03] = 0
    roots /= np.linalg.norm(roots, axis=1, keepdims=True)
    return {
        a: {b: round(w, 5) for b, w in zip(columns, row.tolist(), strict=True) if w}
        for a, row in zip(columns, roots, strict=True)
    }
