"""How far generated homes are from recorded ones, in what a model must get right.

The fit's own check and `evaluate` both judge by these measures.
"""

from dataclasses import dataclass

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import months_of
from cag_training.diary import FEWEST_DAYS_A_MONTH, covers_a_year
from cag_training.homes.effects import FEWEST_WEATHER_DAYS
from cag_training.twins import Comparison

# The largest error of a right model, besides what chance adds.
LIMITS = {"energy": 0.08, "clock": 0.08, "months": 0.08, "peak": 0.12, "cold": 0.2, "hot": 0.2}
DAY_PARTS = 8
EXTREME_DAYS = 5
PEAK_SHARE = 0.05  # So much of the energy is drawn above the peak level.


@dataclass(frozen=True)
class Miss:
    """`error` is relative and signed, or else the share of the energy that falls in the wrong place."""

    error: float
    chance: float  # What the error typically is when a recording is compared with its true model.
    limit: float
    real_w: float
    generated_w: float

    @property
    def severity(self) -> float:
        """Above 1, the model is wrong. Twice what chance typically does is forgiven."""
        return max(abs(self.error) - 2 * self.chance, 0) / self.limit


def misses(comparison: Comparison, with_peak: bool = True) -> dict[str, Miss]:
    """Those of LIMITS that the recording can show.

    `energy` is the mean power, and `peak` the level of its highest watts. `clock` is the share of the energy
    in the wrong three hours of the day, season by season, and `months` that in the wrong month. `cold`
    and `hot` are the mean power on the coldest and the hottest days.
    """
    days, dates = _Days.of(comparison), comparison.dates
    found = {"energy": days.level("energy", np.ones(len(days.real), bool))}
    if with_peak:  # It sorts every value, which takes much memory for many homes.
        found["peak"] = _peak(comparison)
    if dates is None:
        return found
    months = months_of(dates) - 1
    found["clock"] = days.misplaced("clock", months // 3 * covers_a_year(dates))
    if (np.bincount(months) >= FEWEST_DAYS_A_MONTH).sum() >= 3:
        found["months"] = days.whole().misplaced_between("months", months)
    known = np.isfinite(comparison.temperature_c) & days.recorded.any(axis=1)
    if known.sum() >= FEWEST_WEATHER_DAYS:
        order = np.flatnonzero(known)[comparison.temperature_c[known].argsort(kind="stable")]
        for name, chosen in (("cold", order[:EXTREME_DAYS]), ("hot", order[-EXTREME_DAYS:])):
            found[name] = days.level(name, np.isin(np.arange(len(dates)), chosen))
    return found


@dataclass(frozen=True)
class _Days:
    """Sums over the homes and the steps in each part of each day. Each is (days, parts)."""

    recorded: Floats  # The number of samples.
    real: Floats
    generated: Floats  # The mean over the rounds.
    variance: Floats  # (days, parts + 1): of a generated round, in each part and then in the whole day.

    @classmethod
    def of(cls, comparison: Comparison) -> "_Days":
        slots = comparison.real.shape[2]
        firsts = np.unique(np.arange(DAY_PARTS) * slots // DAY_PARTS)

        def by_part(watts: Floats | Bools) -> Floats:
            return np.asarray(np.add.reduceat(np.nan_to_num(watts), firsts, axis=2, dtype=float).sum(axis=0))

        rounds = np.array([by_part(watts) for watts in comparison.generated])
        with_whole = np.concatenate([rounds, rounds.sum(axis=2, keepdims=True)], axis=2)
        variance = with_whole.var(axis=0, ddof=1) if len(rounds) > 1 else with_whole[0] * 0
        return cls(
            by_part(np.isfinite(comparison.real)), by_part(comparison.real), rounds.mean(axis=0), variance
        )

    def whole(self) -> "_Days":
        """With each day as one part."""
        sums = (x.sum(axis=1, keepdims=True) for x in (self.recorded, self.real, self.generated))
        return _Days(*sums, self.variance[:, [-1, -1]])  # type: ignore[call-arg]

    def chance(self, days: Bools) -> Floats:
        """Per part: the standard error of its sum over these days, by the residuals or by the model."""
        residuals = self.real[days] - self.generated[days]
        variances = residuals.var(axis=0) * days.sum(), self.variance[days, :-1].sum(axis=0)
        return np.asarray(np.sqrt(np.maximum(*variances)))

    def level(self, name: str, days: Bools) -> Miss:
        """Days on which it is nearly off are measured against its mean over all days."""
        samples = self.recorded[days].sum()
        real_w, generated_w = self.real[days].sum() / samples, self.generated[days].sum() / samples
        scale_w = max(real_w, self.real.sum() / self.recorded.sum(), 1e-3)
        chance_w = self.whole().chance(days)[0] / samples
        return Miss((generated_w - real_w) / scale_w, chance_w / scale_w, LIMITS[name], real_w, generated_w)

    def misplaced(self, name: str, groups: Ints) -> Miss:
        """Between the parts of the day, within each group of days."""
        real, generated, chance = self._by_group(groups)
        scales = real.sum(axis=1, keepdims=True) / generated.sum(axis=1, keepdims=True).clip(1e-9)
        return self._share(name, real - generated * scales, chance)

    def misplaced_between(self, name: str, groups: Ints) -> Miss:
        real, generated, chance = self._by_group(groups)
        return self._share(name, real - generated * real.sum() / max(generated.sum(), 1e-9), chance)

    def _by_group(self, groups: Ints) -> Floats:
        """(3, groups, parts): the real and the generated sums, and the chance in their difference."""
        members = (groups == group for group in np.unique(groups))
        table = [(self.real[x].sum(axis=0), self.generated[x].sum(axis=0), self.chance(x)) for x in members]
        return np.array(table).swapaxes(0, 1)

    def _share(self, name: str, differences: Floats, chance: Floats) -> Miss:
        twice, samples = (
            2 * max(self.real.sum(), 1e-9),
            self.recorded.sum(),
        )  # What one place lacks, another has.
        usual = chance.sum() * np.sqrt(2 / np.pi)  # The mean size of a normal error.
        levels_w = self.real.sum() / samples, self.generated.sum() / samples
        return Miss(np.abs(differences).sum() / twice, usual / twice, LIMITS[name], *levels_w)


def _peak(comparison: Comparison) -> Miss:
    real = np.nan_to_num(comparison.real)
    (real_w,) = _levels_w(real, np.array([PEAK_SHARE]))
    (generated_w,) = _levels_w(comparison.generated, np.array([PEAK_SHARE]))
    # With other days, another share of the energy would have been drawn above that level.
    by_day = np.where(real >= real_w, real, 0).sum(axis=2, dtype=float) / max(real.sum(dtype=float), 1e-9)
    doubt = 2 * np.sqrt(by_day.var() * by_day.size)
    higher_w, lower_w = _levels_w(real, PEAK_SHARE + np.array([-doubt, doubt]))
    reach_w = higher_w - real_w if generated_w > real_w else real_w - lower_w
    scale_w = max(real_w, 1e-3)
    return Miss((generated_w - real_w) / scale_w, reach_w / 2 / scale_w, LIMITS["peak"], real_w, generated_w)


def _levels_w(watts: Floats, shares: Floats) -> list[float]:
    """The watts above which these shares of the energy are drawn."""
    falling = np.append(np.sort(watts[watts > 0])[::-1], 0)
    energy = falling.cumsum(dtype=float)
    levels_w: list[float] = falling.take(energy.searchsorted(shares * energy[-1]), mode="clip").tolist()
    return levels_w
