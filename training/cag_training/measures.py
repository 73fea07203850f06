"""How far generated homes are from recorded ones, in what a model must get right.

The fit's own check and `evaluate` both judge by these measures. What chance may do to one is taken from the
recording alone, so that a noisy model cannot excuse its own error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import months_of
from cag_training.diary import FEWEST_DAYS_A_MONTH, covers_a_year
from cag_training.homes.effects import FEWEST_WEATHER_DAYS
from cag_training.twins import Comparison

DAY_PARTS = 8
EXTREME_DAYS = 5
PEAK_SHARE = 0.05  # So much of the energy is drawn above the peak level.
SMALLEST = 0.01  # Relative errors divide by no less, so that they are finite for a level of zero.


class Score(NamedTuple):
    value: float  # Where it has a sign, a negative one means that the model is too low.
    typical: float | None = None  # What chance typically scores; None if there is too little data to tell.
    bad: float | None = None  # What it scores on a bad draw. Without this, `typical` is a standard error.
    real: float | None = None  # The two levels that an error with a sign compares.
    generated: float | None = None

    def beside(self, draws: Sequence[float] | Floats, bad_quantile: float) -> "Score":
        """With what chance does. `draws` are what real data scores, time after time."""
        typical, bad = np.quantile(draws, [0.5, bad_quantile]).tolist() if len(draws) else (None, None)
        return self._replace(typical=typical, bad=bad)


@dataclass(frozen=True)
class Measure:
    tolerance: float  # A score up to this is good, however little chance does.
    meaning: str  # For an error, which has a sign: the level that is compared, and its unit.
    problem: str = ""  # What a score with no sign means when it is high.
    slack: float = 0.0  # A difference in level that is too small to matter: in the level's unit,
    slack_of_mean: float = 0.0  # and as a share of the real mean power.
    of_many: float | None = None  # A tighter tolerance for many homes, over which chance evens out.

    def problem_with(self, score: Score) -> str:
        levels = f"{self.meaning}: {figure(score.generated)}, against a real {figure(score.real)}."
        return self.problem or levels


MAIN_MEASURES = {
    "energy": Measure(0.08, "Mean power (W)", of_many=0.05),
    "clock": Measure(0.08, "Share of the energy in the wrong hours", "It runs at the wrong time of day."),
    "months": Measure(
        0.08, "Share of the energy in the wrong months", "Its seasons are wrong.", of_many=0.05
    ),
    "cold": Measure(0.2, "Mean power on the coldest days (W)", of_many=0.1),
    "hot": Measure(0.2, "Mean power on the hottest days (W)", of_many=0.1),
    "peak": Measure(0.12, "Peak level (W)", slack=5),
}


def main_scores(both: Comparison) -> dict[str, Score]:
    """Those of MAIN_MEASURES that the recording can show. docs/evaluation.md defines them."""
    counts, real = _by_part(np.isfinite(both.real)), _by_part(both.real)
    generated = np.mean([_by_part(watts) for watts in both.generated], axis=0)
    daily = np.sum([counts, real, generated], axis=2)
    found = {"energy": _mean_power(daily, np.arange(len(real)))}
    if both.dates is not None:
        months = months_of(both.dates) - 1
        found["clock"] = _misplaced(real, generated, months // 3 * covers_a_year(both.dates), axis=1)
        if (np.bincount(months) >= FEWEST_DAYS_A_MONTH).sum() >= 3:
            found["months"] = _misplaced(daily[1, :, None], daily[2, :, None], months, axis=0)
    if len(by_warmth := pd.Series(both.temperature_c).dropna().sort_values().index) >= FEWEST_WEATHER_DAYS:
        found["cold"] = _mean_power(daily, by_warmth[:EXTREME_DAYS].to_numpy())
        found["hot"] = _mean_power(daily, by_warmth[-EXTREME_DAYS:].to_numpy())
    if len(both.real) == 1:  # The highest watts of many homes are one or two homes', which no model may show.
        found["peak"] = peak_score(both.real[0], both.generated)
    # The twins are a sample too: of days and, where there are many, of homes.
    rounds, of_homes = len(both.generated), scatter_of_homes(both)
    return {
        name: x._replace(typical=math.sqrt((x.typical or 0) ** 2 * (1 + 1 / rounds) + of_homes**2 / rounds))
        for name, x in found.items()
    }


def scatter_of_homes(both: Comparison) -> float:
    """The relative standard error of the recorded homes' mean power. It is 0 for one home."""
    means_w = known_mean(both.real, (1, 2))
    return float(means_w.std() / max(means_w.mean(), SMALLEST) / np.sqrt(len(means_w)))


def known_mean(values: Floats, axis: int | tuple[int, ...]) -> Any:
    """Over what is not NaN; and NaN, without a warning, where all is."""
    known = ~np.isnan(values)
    counts = known.sum(axis=axis)
    return values.sum(axis=axis, dtype=float, where=known) / np.where(counts, counts, np.nan)


def figure(value: float | None) -> str:
    """Three digits or so, with no exponent at everyday sizes."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{round(value, 3):.3g}"


def _by_part(watts: Any) -> Floats:
    """(homes, days, slots) to (days, parts): the sums over the homes and the steps in each part of a day."""
    firsts = np.unique(np.arange(DAY_PARTS) * watts.shape[2] // DAY_PARTS)
    return np.asarray(np.add.reduceat(np.nan_to_num(watts), firsts, axis=2, dtype=float).sum(axis=0))


def _variance(real: Floats, generated: Floats) -> Any:
    """Between real days, which are the rows. A model that explains some of it can only make it less."""
    return np.minimum(real.var(axis=0), (real - generated).var(axis=0)) * len(real) / max(len(real) - 1, 1)


def _mean_power(daily: Floats, days: Ints) -> Score:
    """On these days. `daily` is (3, days): the number of samples, and the real and the generated sums."""
    counts, real, generated = daily[:, days]
    real_w, generated_w = real.sum() / counts.sum(), generated.sum() / counts.sum()
    scale_w = max(real_w, daily[1].sum() / daily[0].sum(), SMALLEST)  # It may be nearly off on these days.
    variance = max(_variance(real, generated), _variance(*daily[1:]))  # A few days can be alike by chance.
    chance_w = np.sqrt(variance * len(days)) / counts.sum()
    return Score((generated_w - real_w) / scale_w, chance_w / scale_w, real=real_w, generated=generated_w)


def _misplaced(real: Floats, generated: Floats, groups: Ints, axis: int) -> Score:
    """The share of the energy in the wrong group of days (axis 0), or in the wrong part of a day (axis 1)."""
    members = [groups == group for group in np.unique(groups)]
    real_sums, sums = (np.array([side[x].sum(axis=0) for x in members]) for side in (real, generated))
    sums *= real_sums.sum(axis, keepdims=True) / sums.sum(axis, keepdims=True).clip(1e-9)
    errors = np.sqrt([_variance(real[x], generated[x]) * x.sum() for x in members])
    twice = 2 * max(real.sum(), 1e-9)  # What one place lacks, another has.
    usual = errors.sum() * np.sqrt(2 / np.pi)  # The mean size of a normal error.
    return Score(np.abs(real_sums - sums).sum() / twice, usual / twice)


def peak_score(real: Floats, generated: Floats) -> Score:
    """`real` is (days, slots)."""
    real_w, generated_w = _level_w(real, PEAK_SHARE), _level_w(generated, PEAK_SHARE)
    # With other days, another share of the energy would have been drawn above that level.
    by_day = np.where(real >= real_w, real, 0).sum(axis=1, dtype=float) / max(np.nansum(real), 1e-9)
    doubt = 2 * np.sqrt(by_day.var() * len(by_day))
    bound_w = _level_w(real, PEAK_SHARE - doubt if generated_w > real_w else PEAK_SHARE + doubt)
    error, chance = np.array([generated_w - real_w, abs(bound_w - real_w) / 2]) / max(real_w, SMALLEST)
    return Score(error, chance, real=real_w, generated=generated_w)


def _level_w(watts: Floats, share: float) -> float:
    """The watts above which this share of the energy is drawn."""
    falling = np.append(np.sort(watts[watts > 0])[::-1], 0)
    energy = falling.cumsum(dtype=float)
    return float(falling.take(energy.searchsorted(share * energy[-1]), mode="clip"))
