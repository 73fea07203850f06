"""The hazard of a habit: how likely it is to start at each time of day, while it is free.

The day is cut into parts of one hazard each, where that gains more likelihood than a penalty costs.
A part is the same at weekends unless a further penalty is worth paying. So a timer stays as sharp as it
is, and a few scattered starts become one wide part.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.climate import time_of_year
from cag_runtime.times import DAY_S

PENALTY = 3.0  # In log-likelihood, for each part. With less, chance would often split a flat hazard.
NEVER_PENALTY = 1.0  # For a part that has starts only on working days, or only at weekends.
BORDER_S = 900  # A part begins on a quarter of an hour, or where starts recur to the minute.
FEWEST_STARTS = 3  # In a part, unless it has none.
SEASON_COUNTS = (1, 4, 6, 12, 24)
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


def fit_hazards(exposure: Exposure, seasonal: bool) -> Floats:
    """(2 * seasons, cells), from days that each have a start. There are seasons if its hours move.

    How busy a season is belongs to the kinds of day. So that counts neither for seasons nor in their hazards.
    """

    def split(seasons: int) -> list[Exposure]:
        return [exposure.select(exposure.season(seasons) == x) for x in range(seasons)]

    def busyness(part: Exposure) -> float:
        return float(part.started.sum(axis=1).mean() / exposure.started.sum(axis=1).mean())

    def score(seasons: int) -> float:
        parts = [part for part in split(seasons) if len(part.days)]
        if seasons > 1 and any(len(part.days) < FEWEST_STARTS for part in parts):
            return -np.inf
        return float(sum(partition(x)[1] - x.started.sum() * np.log(busyness(x)) for x in parts))

    seasons = max(SEASON_COUNTS, key=score) if seasonal else 1
    parts = [part if len(part.days) else exposure for part in split(seasons)]
    return np.vstack([_fit_hazard(part) / busyness(part) for part in parts])


def _fit_hazard(exposure: Exposure) -> Floats:
    """(2, cells). The days hide those on which the same hazard would have brought no start.

    Those are added back. The first guess is that they are many: one start a day then gets a low hazard, and
    not a high one that the use itself blocks, so that a busier home gets more days of use.
    """
    hidden = np.full(2, 4.0)
    for _ in range(3):
        hazard: Floats = -np.log1p(-partition(exposure, hidden)[0].clip(max=-np.expm1(-SURE_START)))
        hazard *= likeliest_rate(exposure, hazard)
        hidden = 1 / np.expm1(hazard.sum(axis=1).clip(0.05, 50))
    return hazard


def likeliest_rate(exposure: Exposure, hazard: Floats, prior_sd: float = 3.0) -> float:
    """The factor on `hazard` for these days, each of which was sure to have a start."""
    daily = hazard[2 * exposure.season(len(hazard) // 2) + exposure.weekend]
    # The log-likelihood of each rate: of the starts, of the chances not taken, and given a start each day.
    logs = np.log(-np.expm1(-np.outer(RATES, daily[exposure.started] + 1e-12))).sum(axis=1)
    logs -= RATES * daily[exposure.free & ~exposure.started].sum()
    logs -= np.log(-np.expm1(-np.outer(RATES, daily.sum(axis=1) + 1e-12))).sum(axis=1)
    return float(RATES[(logs - (np.log(RATES) / prior_sd) ** 2 / 2).argmax()])


def as_parts(hazard: Floats, cell_s: float) -> tuple[Floats, Floats]:
    """The borders in seconds, and the hazard per hour between them, as a manifest holds them.

    Each hour begins a part, so that calibration can scale it.
    """
    hour = np.arange(hazard.shape[1]) * cell_s // 3600
    firsts = np.r_[0, np.flatnonzero(np.diff(hazard).any(axis=0) | (np.diff(hour) > 0)) + 1]
    return np.append(firsts * cell_s, DAY_S), hazard[:, firsts] * 3600 / cell_s


def partition(exposure: Exposure, hidden: Floats | float = 0) -> tuple[Floats, float]:
    """(2, cells): the share of the chances to start that are taken; and the log-likelihood less penalties.

    The best parts are found by dynamic programming over all pairs of possible borders. For each working day
    and each weekend day, so many `hidden` ones with no start are added.
    """
    weekends = np.eye(2)[exposure.weekend].T
    counts = np.array([weekends @ exposure.started, weekends @ exposure.free])
    counts[1] += (weekends.sum(axis=1) * hidden)[:, None] * counts[1].any(axis=0)
    borders = _possible_borders(counts[0].sum(axis=0), exposure.cell_s)
    sums = np.pad(counts.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))[..., borders]
    starts, chances = sums[..., None, :] - sums[..., None]  # From each border to each: (2, borders, borders).
    fewest = min(FEWEST_STARTS, counts[0].sum())
    alike = _log_likelihood(starts.sum(axis=0), chances.sum(axis=0), fewest)
    # Routines that keep to working days are so common that it takes little to believe in one.
    apart = _log_likelihood(starts, chances, fewest).sum(axis=0)
    apart -= np.where((starts == 0).any(axis=0), NEVER_PENALTY, PENALTY)
    apart[(chances <= 0).any(axis=0)] = -np.inf
    gains = np.maximum(apart, alike) - PENALTY

    best, before = np.zeros(len(borders)), np.zeros(len(borders), np.int64)
    for end in range(1, len(borders)):
        options = best[:end] + gains[:end, end]
        before[end], best[end] = options.argmax(), options.max()
    shares, end = np.empty(counts[0].shape), len(borders) - 1
    while end:
        begin = before[end]
        taken, offered = starts[:, begin, end, None], chances[:, begin, end, None]
        if alike[begin, end] >= apart[begin, end]:
            taken, offered = taken.sum(), offered.sum()
        shares[:, borders[begin] : borders[end]] = taken / (offered + 1e-12)
        end = begin
    return shares, float(best[-1])


def _possible_borders(starts: Floats, cell_s: float) -> Ints:
    grid = np.arange(0, len(starts), max(round(BORDER_S / cell_s), 1))
    busiest = np.argsort(-starts, kind="stable")[: len(grid)]  # No more than the grid has.
    recurring = busiest[starts[busiest] >= FEWEST_STARTS]
    return np.unique(np.r_[grid, recurring, recurring + 1, len(starts)])


def _log_likelihood(starts: Floats, chances: Floats, fewest: float) -> Floats:
    """Of so many starts in so many chances, at the share that fits them best."""
    starts, chances = starts.clip(0), chances.clip(1e-9)
    logs = xlogy(starts, starts / chances) + xlogy(chances - starts, (1 - starts / chances).clip(1e-300))
    return np.where((starts > 0) & (starts < fewest), -np.inf, logs)
