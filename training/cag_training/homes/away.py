"""Finding the spells in which a home's people were away."""

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.homes import LONGEST_AWAY_DAYS, Away
from cag_training.diary import LEAST_COVERAGE, Diary
from cag_training.homes.effects import LEAST_GAIN
from cag_training.recording import runs

QUIET = 0.25  # On a quiet day, an appliance's hours differ by less than this share of what they usually do.
# The share of the appliances that must be recorded on a day, and of the evidence that must agree.
MOSTLY = 0.7
SHORTEST_DAYS = 2
FEWEST_SPELLS = 2


def find_away(diaries: list[Diary]) -> tuple[Ints, Away | None]:
    """The days away, and their distribution, from the diaries of what people switch on, and of `Unmetered`.

    A spell is a run of days on which these were all quiet, for longer than chance explains.
    """
    table = pd.concat(map(_quiet_days, diaries), axis=1).sort_index()
    table = table[table.notna().mean(axis=1) >= MOSTLY]  # Other days neither end a spell nor count for it.
    days, quiet, busy = table.index.to_numpy(), table.to_numpy(float) == 1, table.to_numpy(float) == 0
    surprise = np.log(((quiet | busy).sum(axis=0) + 2) / (quiet.sum(axis=0) + 1))  # That each one is quiet.
    evidence = quiet @ surprise
    candidates = (evidence >= MOSTLY * (evidence + busy @ surprise)) & ~busy[:, surprise.argmax()]

    found = list(zip(*runs(candidates), strict=True))
    # Appliances may be quiet together by habit, so chance is measured too: how often such a run begins.
    weight = evidence.clip(max=np.log((np.count_nonzero(~candidates) + 2) / (len(found) + 1)))
    needed = np.log1p(len(days)) + LEAST_GAIN  # A spell had a chance to begin on each day.
    spells = [days[a:b] for a, b in found if b - a >= SHORTEST_DAYS and weight[a:b].sum() > needed]
    if len(spells) < FEWEST_SPELLS:
        return np.zeros(0, np.int64), None
    away_days = np.concatenate(spells)
    mean_days = np.mean([min(spell[-1] - spell[0] + 1, 2 * len(spell)) for spell in spells])
    return away_days, Away(round(len(away_days) / len(days), 2), spell_lengths(float(mean_days)))


def _quiet_days(diary: Diary) -> "pd.Series[float]":
    """By day, for those that were recorded well: 1 if it was quiet, and 0 if not."""
    spread = np.sqrt(np.average((diary.mean_w - diary.daily_w[:, None]) ** 2, axis=1, weights=diary.recorded))
    quiet = spread <= QUIET * np.quantile(spread, 0.6) + 0.02 * spread.mean()
    return pd.Series(quiet, diary.days, dtype=float)[diary.coverage >= LEAST_COVERAGE]


def spell_lengths(mean_days: float) -> Floats:
    """An exponential distribution, which says nothing of any one spell."""
    beyond = -np.log1p(-np.linspace(0, 0.97, 9)) * max(round(mean_days) - SHORTEST_DAYS, 0.5)
    lengths: Floats = (SHORTEST_DAYS + beyond).clip(max=LONGEST_AWAY_DAYS).round(1)
    return lengths
