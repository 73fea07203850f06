"""From scores to a verdict: each measure's tolerance, and what it means to be beyond it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cag_runtime.arrays import Floats
from cag_training.measures import LIMITS

TOTAL = "_total"  # Stands for a home's total among the names of appliances, none of which begins with _.
SMALLEST = 0.01  # Relative errors divide by no less, so that they are finite for a level of zero.
RARELY = 0.99  # The quantile of chance that is a bad draw. It is high, as there are many measures to alarm.
NEVER_CHANCE = 0.75  # An error of `energy` or `use` above this is off, however much the real data varies.
CLEAR_AUC = 0.85  # A test that scores this tells two sides apart. 0.5 is guessing, and 1 is never wrong.


class Score(NamedTuple):
    value: float  # Where it has a sign, a negative one means that the model is too low.
    typical: float | None = None  # What real data typically scores; None if there is too little to tell.
    chance: float | None = None  # What it scores on a bad draw.
    real: float | None = None  # The two levels that an error compares.
    generated: float | None = None

    def beside(self, draws: Sequence[float] | Floats, bad_quantile: float) -> "Score":
        """With what chance does. `draws` are what real data scores, time after time."""
        typical, chance = np.quantile(draws, [0.5, bad_quantile]).tolist() if len(draws) else (None, None)
        return self._replace(typical=typical, chance=chance)


@dataclass(frozen=True)
class Measure:
    tolerance: float  # A score up to this is good, however little chance does.
    meaning: str  # For an error, which has a sign: the level that is compared, and its unit.
    problem: str = ""  # What a score with no sign means when it is high.
    slack: float = 0.0  # A difference in level that is too small to matter: in the level's unit,
    slack_of_mean: float = 0.0  # and as a share of the real mean power.

    def problem_with(self, score: Score) -> str:
        return (
            self.problem or f"{self.meaning}: {figure(score.generated)}, against a real {figure(score.real)}."
        )


OF_THE_FIT = {  # The measures that `fit` checks too.
    "energy": Measure(LIMITS["energy"], "Mean power (W)"),
    "clock": Measure(
        LIMITS["clock"], "Share of the energy in the wrong hours", "It runs at the wrong hours."
    ),
    "months": Measure(LIMITS["months"], "Share of the energy in the wrong months", "Its seasons are wrong."),
    "cold": Measure(LIMITS["cold"], "Mean power on the coldest days (W)"),
    "hot": Measure(LIMITS["hot"], "Mean power on the hottest days (W)"),
}
OF_ONE_HOME = OF_THE_FIT | {
    "peak": Measure(LIMITS["peak"], "Peak level (W)", slack=5),
    "spread": Measure(0.1, "Standard deviation of power (W)", slack_of_mean=0.02),
    "roughness": Measure(0.15, "Roughness from step to step while on", slack=0.03),
    "starts": Measure(0.2, "Switch-ons a day"),
    "on": Measure(0.2, "KS distance between the lengths of on-runs", "It stays on for the wrong lengths."),
    "off": Measure(0.2, "KS distance between the lengths of off-runs", "It stays off for the wrong lengths."),
    "days": Measure(0.5, "Standard deviation of a day's mean power (W)", slack_of_mean=0.05),
    "persistence": Measure(0.15, "Correlation of a day's energy with the next one's"),
    "detector": Measure(
        CLEAR_AUC, "AUC of a classifier of windows", "Its windows can be told from real ones."
    ),
    "members": Measure(0.7, "AUC of a membership test", "Its output shows what it was fitted on."),
    "reach": Measure(
        2,
        "Distance from a held-out episode to the nearest generated one, over that to a fitted one",
        "New real episodes are much further from its output than from the recording.",
    ),
}
# Chance evens out over many homes, and feeders are sized by them, so these are held to tighter tolerances.
TIGHTER = {"energy": 0.05, "months": 0.05, "cold": 0.1, "hot": 0.1, "persistence": 0.1, "members": 0.6}
OF_MANY_HOMES = OF_THE_FIT | {name: replace(OF_ONE_HOME[name], tolerance=x) for name, x in TIGHTER.items()}
OF_MANY_HOMES |= {
    "sizes": Measure(0.1, "KS distance between the homes' mean powers", "Its homes have the wrong sizes."),
    "weather": Measure(0.1, "Relative error of the mean, date by date", "It runs on the wrong dates."),
    "peaks": Measure(0.15, "Peak per home, at the worst size of group (W)"),
    "habits": Measure(0.25, "Share of a home's variance that its mean day explains", slack=0.01),
    "away": Measure(0.5, "Share of days away", slack=0.01),
    "owners": Measure(0.1, "Share of homes that use it"),
    "use": Measure(0.15, "Mean power in the homes that use it (W)"),
    "variety": Measure(0.25, "Spread of its energy between those homes", slack=0.05),
    "days": Measure(CLEAR_AUC, "AUC of a classifier of days", "Its days can be told from real ones."),
    "homes": Measure(CLEAR_AUC, "AUC of a classifier of homes", "Its homes can be told from real ones."),
}


def measures_of(many: bool) -> dict[str, Measure]:
    return OF_MANY_HOMES if many else OF_ONE_HOME


def figures_of(measure: Measure, score: Score) -> dict[str, Any]:
    """As the result gives a score: `model` is its size, and `error` has its sign, if it has one."""
    value = float(score.value)
    return {"model": abs(value), "error": None if measure.problem else value, "real": score.typical}


def weigh(
    scores: dict[str, Score], many: bool, refitted: Sequence[str]
) -> tuple[dict[str, Any], dict[str, str], list[str]]:
    """Each score with its limit; what is wrong, by measure; and what is not shown to be off, nor "good"."""
    measures, problems, doubts, mean_w = {}, {}, [], scores["energy"].real or 0
    # A rare use leaves its months and a few days to chance. A heater, or many homes, should not.
    seasonal = many or any((scores[x].real or 0) > 2 * mean_w for x in ("cold", "hot") if x in scores)
    for name in (name for name in measures_of(many) if name in scores):
        measure, score, refit = measures_of(many)[name], scores[name], name in refitted
        slack = (measure.slack + measure.slack_of_mean * mean_w) / max(score.real or 0, SMALLEST)
        limit = float(max(measure.tolerance, score.chance or 0, slack))
        limit = min(limit, NEVER_CHANCE) if name in ("energy", "use") else limit
        off = float(abs(score.value)) > limit
        measures[name] = figures_of(measure, score) | {"limit": limit, "off": off, "refit": refit}
        watched = name == "energy" or (seasonal and name in ("months", "cold", "hot"))
        if off:
            problems[name] = measure.problem_with(score) + " That was found in the refit." * refit
        elif watched and abs(score.value) > measure.tolerance:
            doubts.append(f"{measure.problem_with(score)} That may be chance.")
    return measures, problems, doubts


def figure(value: float | None) -> str:
    """Three digits or so, with no exponent at everyday sizes."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{round(value, 3):.3g}"
