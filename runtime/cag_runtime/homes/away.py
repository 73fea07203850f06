"""Spells away from home."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys, unroll
from cag_runtime.draws import Distributions, derive, uniforms
from cag_runtime.model.homes import LONGEST_AWAY_DAYS

WEEK = 7
LARGEST_SHARE = 0.95


def draw_away(keys: Keys, days: Ints, shares: Floats | float, lengths: Floats) -> Bools:
    """(homes, days), for consecutive days, from each home's share of days away and the spells' quantiles.

    Each week may hold the start of one spell. Spells that overlap become one.
    """
    weeks = np.arange((days[0] - LONGEST_AWAY_DAYS) // WEEK, days[-1] // WEEK + 1)
    whether, when, how_long, _ = uniforms(derive(keys[:, None], weeks))
    spells = Distributions([lengths])
    chances = -np.log1p(-np.minimum(shares, LARGEST_SHARE)) * WEEK / spells.means[0]
    home, week = (whether < np.reshape(chances, (-1, 1))).nonzero()
    first = weeks[week] * WEEK + (when[home, week] * WEEK).astype(np.int64) - days[0]
    spell, since = unroll(spells.steps(np.zeros_like(home), how_long[home, week]))
    home, day = home[spell], first[spell] + since
    inside = (day >= 0) & (day < len(days))
    away = np.zeros((len(keys), len(days)), bool)
    away[home[inside], day[inside]] = True
    return away
