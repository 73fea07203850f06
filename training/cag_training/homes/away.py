"""Finding the spells in which a home's people were away."""

import numpy as np
from scipy.stats import expon

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.model.homes import LONGEST_AWAY_DAYS, Away
from cag_training.diary import LEAST_COVERAGE, Diary
from cag_training.uses.rhythm import runs

QUIET = 0.25  # On a quiet day, an appliance's hours differ by less than this share of what they usually do.
# The share of the appliances that must be recorded on a day, and of the evidence that must agree.
MOSTLY = 0.7
SHORTEST_DAYS = 2
FEWEST_SPELLS = 2
# A spell must be this much less likely, as a logarithm, than chance would bring in the recording.
SURPRISE = 2.0
LEAST_CHANCE = 0.01


def find_away(diaries: list[Diary]) -> tuple[Ints, Away | None]:
    """The days away, and their distribution, from the diaries of what people switch on, and of `Unmetered`.

    A spell is a run of days on which these were all quiet, for longer than chance explains.
    """
    days = np.unique(np.concatenate([diary.days for diary in diaries]))
    line = np.arange(days[0], days[-1] + 1)
    recorded, quiet = np.zeros((2, len(diaries), len(line)), bool)
    for row, diary in enumerate(diaries):
        good = diary.coverage >= LEAST_COVERAGE
        recorded[row, diary.days[good] - line[0]] = True
        quiet[row, diary.days[good] - line[0]] = _quiet_days(diary)[good]
    judged = recorded.mean(axis=0) >= MOSTLY
    # How surprising each one's being quiet is, on a day when some other is not.
    others_busy = (recorded & ~quiet).sum(axis=0) - (recorded & ~quiet) > 0
    basis = recorded & (others_busy | (len(diaries) == 1))
    surprise = -np.log((((quiet & basis).sum(axis=1) + 1) / (basis.sum(axis=1) + 2)).clip(LEAST_CHANCE))
    evidence = surprise @ quiet
    candidates = (
        judged & (evidence >= MOSTLY * (surprise @ recorded)) & ~(recorded & ~quiet)[surprise.argmax()]
    )

    # Days that were not recorded neither end a spell nor count for it.
    places = np.flatnonzero(judged)
    found = list(zip(*runs(candidates[places]), strict=True))
    # Appliances may be quiet together by habit, so chance is measured too: how often such a run begins.
    chance = (len(found) + 1) / (np.count_nonzero(~candidates[places]) + 2)
    weight = np.minimum(evidence, -np.log(chance))[places]
    needed = np.log1p(len(places)) + SURPRISE
    spells = [places[a:b] for a, b in found if b - a >= SHORTEST_DAYS and weight[a:b].sum() > needed]
    if len(spells) < FEWEST_SPELLS:
        return np.zeros(0, np.int64), None
    away_days = line[np.concatenate(spells)]
    mean_days = np.mean([min(spell[-1] - spell[0] + 1, 2 * len(spell)) for spell in spells])
    return away_days, Away(round(len(away_days) / len(places), 2), spell_lengths(float(mean_days)))


def _quiet_days(diary: Diary) -> Bools:
    spread = np.sqrt(np.average((diary.mean_w - diary.daily_w[:, None]) ** 2, axis=1, weights=diary.recorded))
    quiet: Bools = spread <= QUIET * np.quantile(spread, 0.6) + 0.02 * spread.mean()
    return quiet


def spell_lengths(mean_days: float) -> Floats:
    """An exponential distribution, which says nothing of any one spell."""
    beyond = expon.ppf(np.linspace(0, 0.97, 9)) * max(round(mean_days) - SHORTEST_DAYS, 0.5)
    lengths: Floats = (SHORTEST_DAYS + beyond).clip(max=LONGEST_AWAY_DAYS).round(1)
    return lengths
