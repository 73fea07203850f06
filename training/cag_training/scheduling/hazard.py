"""The hazard of a habit: how likely it is to start at each time of day, while it is free.

The day is cut into parts of one hazard each, where that gains more likelihood than a penalty costs.
A part is the same at weekends unless a further penalty is worth paying. So a timer stays as sharp as it
is, and a few scattered starts become one wide part.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.climate import time_of_year
from cag_runtime.times import DAY_S
from cag_training.uses.occasions import held_out

PENALTIES = (1.0, 2.0, 4.0, 8.0)
NEVER_PENALTY = 1.0  # For a part that has starts only on working days, or only at weekends.
BORDER_S = 900  # A part begins on a quarter of an hour, or where starts recur to the minute.
FEWEST_STARTS = 3  # In a part, unless it has none.
MOST_EXACT_BORDERS = 100
SEASON_COUNTS, FEWEST_SEASON_DAYS = (1, 4, 6, 12, 24), 8
SEASON_COST = 5.0  # The log-likelihood that each season's own hazard must gain on the days left out.
SURE_START = 20.0  # The hazard of a cell in which it started whenever it could.
RATES = np.geomspace(0.01, 30, 161)  # Factors on the hazard, among which the likeliest is chosen.


@dataclass(frozen=True)
class Exposure:
    """For each cell of each day, a minute or a step long: if a session could start in it, and if one did."""

    days: Ints
    free: Bools  # (days, cells)
    started: Bools
    cell_s: float

    def select(self, days: Bools) -> "Exposure":
        return Exposure(self.days[days], self.free[days], self.started[days], self.cell_s)

    @property
    def weekend(self) -> Ints:
        return (weekdays(self.days) >= SATURDAY).astype(np.int64)

    @property
    def active(self) -> Bools:
        """Per day: whether a session started on it."""
        return np.asarray(self.started.any(axis=1))

    def season(self, seasons: int) -> Ints:
        """Per day: in which of so many equal parts of the year it lies."""
        return (time_of_year(self.days) * seasons).astype(np.int64)

    def rows(self, seasons: int) -> Ints:
        """Per day: its row in a hazard. Each season has one for working days and one for weekends."""
        return 2 * self.season(seasons) + self.weekend

    def counts(self, seasons: int = 1) -> tuple[Floats, Floats]:
        """The starts and the chances to start, each (rows, cells)."""
        rows = self.rows(seasons)
        starts, chances = (
            np.array([table[rows == row].sum(axis=0) for row in range(2 * seasons)], float)
            for table in (self.started, self.free)
        )
        return starts, chances


def choose_penalty(exposure: Exposure) -> tuple[float, float]:
    """The penalty that predicts the days left out best, and their log-likelihood under it."""
    scores = np.zeros(len(PENALTIES))
    for out in held_out(exposure.days):
        fitted, (starts, chances) = exposure.select(~out).counts(), exposure.select(out).counts()
        partition = _Partition(*fitted, exposure.cell_s)
        for number, penalty in enumerate(PENALTIES):
            shares = partition.shares(penalty, doubt=0.3)
            scores[number] += (starts * np.log(shares) + (chances - starts) * np.log1p(-shares)).sum()
    return PENALTIES[scores.argmax()], float(scores.max())


def fit_hazards(exposure: Exposure, penalty: float, seasonal: bool) -> Floats:
    """(2 * seasons, cells): one hazard for all the year, or one for each season if its hours move.

    How busy a season is belongs to the kinds of day. So that counts neither for seasons nor in their hazards.
    """

    def split(seasons: int) -> list[Exposure]:
        return [exposure.select(exposure.season(seasons) == x) for x in range(seasons)]

    def busyness(part: Exposure) -> float:
        return float(part.started.sum(axis=1).mean() / exposure.started.sum(axis=1).mean())

    def score(seasons: int) -> float:
        parts = [part for part in split(seasons) if len(part.days)]
        if any(len(part.days) < FEWEST_SEASON_DAYS for part in parts):
            return -np.inf
        by_level = sum(part.started.sum() * np.log(busyness(part)) for part in parts)
        return float(sum(choose_penalty(part)[1] - SEASON_COST for part in parts) - by_level)

    whole = fit_hazard(exposure, penalty)
    if not seasonal or (seasons := max(SEASON_COUNTS, key=score)) == 1:
        return whole
    return np.vstack([fit_hazard(x, penalty) / busyness(x) if len(x.days) else whole for x in split(seasons)])


def fit_hazard(exposure: Exposure, penalty: float) -> Floats:
    """(2, cells): the hazard per cell, from days that each have a start.

    Such days hide the ones on which the same hazard would have brought none. Those are added back.
    """
    starts, chances = exposure.counts()
    days, hidden = np.bincount(exposure.weekend, minlength=2), np.zeros(2)
    recorded = chances.any(axis=0)
    for _ in range(3):
        shares = _Partition(starts, chances + hidden[:, None] * recorded, exposure.cell_s).shares(penalty)
        hazard: Floats = -np.log1p(-shares.clip(max=-np.expm1(-SURE_START)))
        hazard *= likeliest_rate(exposure, hazard)
        hidden = days / np.expm1(hazard.sum(axis=1).clip(0.05, 50))
    return hazard


def likeliest_rate(exposure: Exposure, hazard: Floats, prior_sd: float = 3.0) -> float:
    """The factor on `hazard` for these days, of which those with a start were sure to have one."""
    seasons = len(hazard) // 2
    starts, chances = exposure.counts(seasons)
    seen = (starts > 0) & (hazard > 0)
    logs = np.log(-np.expm1(-np.outer(RATES, hazard[seen]))) @ starts[seen]
    logs -= RATES * ((chances - starts) * hazard).sum()
    active = totals(exposure.rows(seasons), exposure.active, len(hazard))
    logs -= np.log(-np.expm1(-np.outer(RATES, hazard.sum(axis=1) + 1e-9))) @ active
    return float(RATES[(logs - (np.log(RATES) / prior_sd) ** 2 / 2).argmax()])


def as_parts(hazard: Floats, cell_s: float) -> tuple[Floats, Floats]:
    """The borders in seconds, and the hazard per hour between them, as a manifest holds them.

    Each half hour begins a part.
    """
    half_hour = np.arange(hazard.shape[1]) * cell_s // 1800
    firsts = np.r_[0, np.flatnonzero(np.diff(hazard).any(axis=0) | (np.diff(half_hour) > 0)) + 1]
    return np.append(firsts * cell_s, DAY_S), hazard[:, firsts] * 3600 / cell_s


class _Partition:
    """Finds the best parts by dynamic programming over all pairs of possible borders."""

    def __init__(self, starts: Floats, chances: Floats, cell_s: float) -> None:
        self._borders = _possible_borders(starts.sum(axis=0), cell_s)
        # From each border to each later one: (2, borders, borders).
        self._starts, self._chances = (
            (sums := np.pad(x.cumsum(axis=1), ((0, 0), (1, 0)))[:, self._borders])[:, None] - sums[..., None]
            for x in (starts, chances)
        )
        fewest = min(FEWEST_STARTS, starts.sum())
        self._alike = _log_likelihood(self._starts.sum(axis=0), self._chances.sum(axis=0), fewest)
        self._apart = _log_likelihood(self._starts, self._chances, fewest).sum(axis=0)
        self._apart[(self._chances <= 0).any(axis=0)] = -np.inf

    def shares(self, penalty: float, doubt: float = 0) -> Floats:
        """(2, cells): the share of chances that are taken.

        `doubt` adds a little of each outcome to a part.
        """
        # Routines that keep to working days are so common that it takes little to believe in one.
        parted = self._apart - np.where((self._starts == 0).any(axis=0), min(penalty, NEVER_PENALTY), penalty)
        apart = parted > self._alike
        gains = np.maximum(parted, self._alike) - penalty
        best, before = np.zeros(len(self._borders)), np.zeros(len(self._borders), np.int64)
        for end in range(1, len(best)):
            options = best[:end] + gains[:end, end]
            before[end] = options.argmax()
            best[end] = options[before[end]]
        shares, end = np.empty((2, self._borders[-1])), len(best) - 1
        while end:
            begin = before[end]
            starts, chances = (x[:, begin, end, None] for x in (self._starts, self._chances))
            if not apart[begin, end]:
                starts, chances = starts.sum(), chances.sum()
            cells = slice(self._borders[begin], self._borders[end])
            shares[:, cells] = (starts + doubt) / (chances + 2 * doubt + 1e-12)
            end = begin
        return shares


def _possible_borders(starts: Floats, cell_s: float) -> Ints:
    grid = np.arange(0, len(starts), max(round(BORDER_S / cell_s), 1))
    busiest = np.argsort(-starts, kind="stable")[: MOST_EXACT_BORDERS // 2]
    recurring = busiest[starts[busiest] >= FEWEST_STARTS]
    return np.unique(np.r_[grid, recurring, recurring + 1, len(starts)])


def _log_likelihood(starts: Floats, chances: Floats, fewest: float) -> Floats:
    """Of so many starts in so many chances, at the share that fits them best."""
    starts, chances = starts.clip(0), chances.clip(1e-9)
    logs = xlogy(starts, starts / chances) + xlogy(chances - starts, (1 - starts / chances).clip(1e-300))
    return np.where((starts > 0) & (starts < fewest), -np.inf, logs)
