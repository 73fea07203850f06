"""The measures of a long recording: whether the model puts its energy on the right days."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.planning.calendar import months_of
from cag_training.evaluation.comparison import Comparison
from cag_training.evaluation.measures import SMALLEST, Score, with_chance
from cag_training.homes.diary import FEWEST_DAYS_A_MONTH, LEAST_COVERAGE, Diary

FEWEST_DAYS = 56  # Also of those with a temperature.
FEWEST_MONTHS = 3
FEWEST_PAIRS = 28  # Of consecutive days.
COLDEST = 0.1
LEAST_COLD_LEVEL = 0.25  # Of the mean. What is off in the cold would otherwise have any relative error.
LEAST_VARIATION = 0.05  # Of the mean. Days that differ less have no runs worth judging.
DRAWS = 400
RARELY = 0.99  # The quantile of chance.


@dataclass(frozen=True)
class Year:
    """Mean watts on each day that was at least half recorded."""

    days: Ints  # Since 1970.
    real: Floats
    generated: Floats  # (rounds, days)
    temperature_c: Floats  # NaN where unknown.

    @classmethod
    def of(cls, comparison: Comparison, weather: DailyWeather | None) -> "Year | None":
        """None for a recording that is too short, or has no dates."""
        if comparison.recording.origin_s is None:
            return None
        diary = Diary.of(comparison.recording)
        kept = diary.coverage >= LEAST_COVERAGE
        if kept.sum() < FEWEST_DAYS:
            return None
        days, temperature_c = diary.days[kept], np.full(kept.sum(), np.nan)
        if weather:
            temperature_c = np.where(weather.covers(days), weather.on(days), np.nan)
        generated = np.array([Diary.of(each).daily_w[kept] for each in comparison.rounds()])
        return cls(days, diary.daily_w[kept], generated, temperature_c)

    @property
    def expected(self) -> Floats:
        """What the model draws on each day, on average."""
        expected: Floats = self.generated.mean(axis=0)
        return expected

    @property
    def coldest(self) -> Bools:
        known = np.isfinite(self.temperature_c)
        if known.sum() < FEWEST_DAYS:
            return np.zeros(len(known), bool)
        return self.temperature_c <= np.quantile(self.temperature_c[known], COLDEST)

    @property
    def pairs(self) -> Ints:
        """The days whose next is there too."""
        return np.flatnonzero(np.diff(self.days) == 1)

    def levels(self, daily_w: Floats) -> dict[str, float]:
        """Of (rounds, days) watts, under the names of the measures that compare them."""
        levels = {}
        if self.coldest.any():
            levels["cold"] = float(daily_w[:, self.coldest].mean())
        if len(self.pairs) >= FEWEST_PAIRS:
            levels["persistence"] = float(
                correlations(daily_w[:, self.pairs], daily_w[:, self.pairs + 1]).mean()
            )
        return levels


def season_scores(year: Year, seed: int) -> dict[str, Score]:
    rng, months, scores = np.random.default_rng(seed), months_of(year.days), {}
    real, generated = year.levels(year.real[None]), year.levels(year.generated)
    if not year.real.any():
        return {}
    if (np.bincount(months) >= FEWEST_DAYS_A_MONTH).sum() >= FEWEST_MONTHS:
        by_chance = _wrong_month(year.real + _chance_errors(year, months, rng), year.real, months)
        scores["months"] = with_chance(
            _wrong_month(year.expected[None], year.real, months)[0], by_chance, RARELY
        )
    if "cold" in real:
        scale = max(real["cold"], LEAST_COLD_LEVEL * year.real.mean(), SMALLEST)
        by_chance = np.abs(_chance_errors(year, year.coldest * 1, rng)[:, year.coldest].mean(axis=1)) / scale
        scores["cold"] = with_chance(abs(generated["cold"] - real["cold"]) / scale, by_chance, RARELY)
    if "persistence" in real and year.real.std() > LEAST_VARIATION * year.real.mean():
        error = abs(generated["persistence"] - real["persistence"])
        by_chance = np.abs(_resampled_persistence(year, rng) - real["persistence"])
        scores["persistence"] = with_chance(error, by_chance, RARELY)
    return scores


def correlations(one: Floats, other: Floats) -> Floats:
    """Row by row. It is 0 for a row that does not vary."""
    one, other = (x - x.mean(axis=1, keepdims=True) for x in (one, other))
    found: Floats = (one * other).mean(axis=1) / (one.std(axis=1) * other.std(axis=1) + 1e-9)
    return found


def _wrong_month(daily_w: Floats, real: Floats, months: Ints) -> Floats:
    """Per row: the share of its energy that would have to move to another month to match `real`."""
    # No energy at all is evenly spread.
    energies = (np.vstack([real, daily_w]) + 1e-9) @ np.eye(13)[months]
    shares = energies / energies.sum(axis=1, keepdims=True)
    wrong: Floats = np.abs(shares[1:] - shares[0]).sum(axis=1) / 2
    return wrong


def _chance_errors(year: Year, groups: Ints, rng: np.random.Generator) -> Floats:
    """(DRAWS, days): errors like those of a model that is right about each group of days, such as a month.

    They are the model's own errors less their mean in the group, times a random factor for each week (a wild
    bootstrap). So chance owes nothing to how much the model's days vary, and a holiday counts as one event.
    """
    errors, weeks = year.real - year.expected, np.unique(year.days // 7, return_inverse=True)[1]
    for group in np.unique(groups):
        within = groups == group
        count = len(np.unique(weeks[within]))
        errors[within] -= errors[within].mean()
        errors[within] *= np.sqrt(count / max(count - 1, 1))  # Taking out their mean has shrunk them.
    return errors * rng.standard_normal((DRAWS, weeks.max() + 1))[:, weeks]


def _resampled_persistence(year: Year, rng: np.random.Generator) -> Floats:
    """That of recordings which are put together from random weeks of the real one."""
    starts = rng.integers(len(year.pairs), size=(DRAWS, len(year.pairs) // 7, 1))
    pairs = year.pairs.take(starts + np.arange(7), mode="wrap").reshape(DRAWS, -1)
    return correlations(year.real[pairs], year.real[pairs + 1])
