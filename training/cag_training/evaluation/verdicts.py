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
    meaning: str
    problem: str  # It may show the `generated` and the `real` level.
    signed: bool = False
    slack: float = 0.0  # A difference in level that is too small to matter: in the level's unit,
    slack_of_mean: float = 0.0  # and as a share of the real mean power.

    def problem_with(self, score: Score) -> str:
        return self.problem.format(real=figure(score.real), generated=figure(score.generated))


def error_of(tolerance: float, level: str, unit: str = "", kind: str = "Relative", **slack: float) -> Measure:
    problem = f"{level.capitalize()} is {{generated}}{unit}, against a real {{real}}{unit}."
    return Measure(tolerance, f"{kind} error of {level}", problem, True, **slack)


def distance_of(tolerance: float, values: str) -> Measure:
    return Measure(tolerance, f"KS distance between {values}", f"{values.capitalize()} are wrong.")


def share_in(tolerance: float, place: str) -> Measure:
    return Measure(tolerance, f"Share of the energy in the wrong {place}", f"It runs in the wrong {place}.")


def detector_of(examples: str) -> Measure:
    meaning = f"AUC of a classifier of {examples}; 0.5 is guessing"
    return Measure(0.85, meaning, f"A classifier can tell its {examples} from real ones.")


def members_of(tolerance: float, examples: str) -> Measure:
    meaning = f"AUC with which its output tells fitted {examples} from held-out ones; a replay scores 1"
    return Measure(tolerance, meaning, f"Its output shows which {examples} it was fitted on.")


def of_the_fit(tolerances: dict[str, float]) -> dict[str, Measure]:
    """The measures that `fit` checks too."""
    draws = "It draws {generated} W on average, against a real {real} W."
    return {
        "energy": Measure(tolerances["energy"], "Relative error of mean power", draws, signed=True),
        "clock": share_in(tolerances["clock"], "hours of the day"),
        "months": share_in(tolerances["months"], "months"),
        "cold": error_of(tolerances["cold"], "mean power on the coldest days", " W"),
        "hot": error_of(tolerances["hot"], "mean power on the hottest days", " W"),
    }


OF_ONE_HOME = of_the_fit(LIMITS) | {
    "peak": error_of(LIMITS["peak"], "its peak level", " W", slack=5),
    "spread": error_of(0.1, "the standard deviation of power", " W", slack_of_mean=0.02),
    "roughness": error_of(0.15, "its roughness from step to step while on", slack=0.03),
    "starts": error_of(0.2, "the number of switch-ons a day"),
    "on": distance_of(0.2, "the lengths of its on-runs"),
    "off": distance_of(0.2, "the lengths of its off-runs"),
    "days": error_of(0.5, "the standard deviation of a day's mean power", " W", slack_of_mean=0.05),
    "persistence": error_of(0.15, "the correlation of a day's energy with the next one's", kind="Absolute"),
    "detector": detector_of("windows"),
    "members": members_of(0.7, "episodes"),
    "reach": Measure(
        2,
        "Distance from a held-out episode to the nearest generated one, over that to a fitted one",
        "New real episodes are much further from its output than from the recording.",
    ),
}
# Chance evens out over many homes, and feeders are sized by them, so these are held to tighter tolerances.
OF_MANY_HOMES = of_the_fit(LIMITS | {"energy": 0.05, "months": 0.05, "cold": 0.1, "hot": 0.1}) | {
    "sizes": distance_of(0.1, "its homes' mean powers"),
    "shape": Measure(0.1, "Relative error of the mean day, step by step", "Its mean day is wrong."),
    "weather": Measure(0.1, "Relative error of the mean, date by date", "It runs on the wrong dates."),
    "peaks": error_of(0.15, "the peak per home, at the worst size of group", " W"),
    "habits": error_of(0.25, "the share of a home's variance that its mean day explains", slack=0.01),
    "persistence": replace(OF_ONE_HOME["persistence"], tolerance=0.1),
    "away": error_of(0.5, "the share of days away", slack=0.01),
    "owners": error_of(0.1, "the share of homes that use it", kind="Absolute"),
    "use": error_of(0.15, "its mean power in the homes that use it", " W"),
    "variety": error_of(0.25, "the spread of its energy between those homes", slack=0.05),
    "days": detector_of("days"),
    "homes": detector_of("homes"),
    "members": members_of(0.6, "homes"),
}


def measures_of(many: bool) -> dict[str, Measure]:
    return OF_MANY_HOMES if many else OF_ONE_HOME


def figures_of(measure: Measure, score: Score) -> dict[str, Any]:
    """As the result gives a score: `model` is its size, and `error` has its sign, if it has one."""
    value = float(score.value)
    return {"model": abs(value), "error": value if measure.signed else None, "real": score.typical}


def weigh(
    scores: dict[str, Score], known: dict[str, Measure], refitted: Sequence[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Each score with its limit; and for those that are off, what is wrong."""
    measures, problems = {}, {}
    for name in (name for name in known if name in scores):
        measure, score, refit = known[name], scores[name], name in refitted
        slack = measure.slack + measure.slack_of_mean * (scores["energy"].real or 0)
        limit = float(max(measure.tolerance, score.chance or 0, slack / max(score.real or 0, SMALLEST)))
        limit = min(limit, NEVER_CHANCE) if name in ("energy", "use") else limit
        off = float(abs(score.value)) > limit
        measures[name] = figures_of(measure, score) | {"limit": limit, "off": off, "refit": refit}
        if off:
            problems[name] = measure.problem_with(score) + " That was found in the refit." * refit
    return measures, problems


def figure(value: float | None) -> str:
    """Three digits or so, with no exponent at everyday sizes."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{round(value, 3):.3g}"
