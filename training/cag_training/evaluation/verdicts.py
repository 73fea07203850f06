"""From scores to a verdict: each measure's limit, and what it means to pass it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from cag_training.evaluation.measures import SMALLEST, Score

TOTAL = "_total"  # Stands for a home's total among the names of appliances, none of which begins with _.


@dataclass(frozen=True)
class Measure:
    meaning: str
    tolerance: float  # A score up to this is good, however alike the real days are.
    problem: str  # It may show the `generated` and the `real` level.
    slack: float = 0.0  # A difference in level that is too small to matter: in the level's unit,
    slack_of_mean: float = 0.0  # and as a share of the real mean power.
    ceiling: float = float("inf")  # A score above this is off, however much the real days differ.


MEASURES = {
    "energy": Measure(
        "Relative error of mean power",
        0.1,
        "It draws {generated} W on average, against a real {real} W.",
        ceiling=0.75,
    ),
    "spread": Measure(
        "Relative error of the standard deviation of power",
        0.1,
        "Its power has a standard deviation of {generated} W, against a real {real} W.",
        slack_of_mean=0.02,
    ),
    "peak": Measure(
        "Relative error of a day's highest power",
        0.2,
        "Its highest power of a day is {generated} W on average, against a real {real} W.",
        slack=5,
    ),
    "roughness": Measure(
        "Relative error of the change from step to step while on",
        0.15,
        "While on, it has the wrong texture: a roughness of {generated}, against a real {real}.",
        slack=0.03,
    ),
    "starts": Measure(
        "Relative error of switch-ons per day",
        0.2,
        "It switches on {generated} times a day, against a real {real}.",
    ),
    "on": Measure(
        "KS distance between the lengths of on-runs",
        0.2,
        "It stays on for the wrong lengths of time.",
    ),
    "off": Measure(
        "KS distance between the lengths of off-runs",
        0.2,
        "It stays off for the wrong lengths of time.",
    ),
    "clock": Measure(
        "Share of the day's energy in the wrong two-hour slot",
        0.2,
        "It runs at the wrong times of day.",
    ),
    "days": Measure(
        "Relative error of the day-to-day standard deviation of energy",
        0.5,
        "Its mean power varies by {generated} W from day to day, against a real {real} W.",
        slack_of_mean=0.05,
    ),
    "months": Measure(
        "Share of the energy in the wrong month",
        0.05,
        "It draws its energy in the wrong months.",
    ),
    "cold": Measure(
        "Relative error of mean power on the coldest tenth of days",
        0.12,
        "On the coldest days it draws {generated} W, against a real {real} W.",
    ),
    "persistence": Measure(
        "Error of the correlation between a day's energy and the next one's",
        0.15,
        "One day's energy goes with the next one's by a correlation of {generated}, against a real {real}.",
    ),
    "detector": Measure(
        "AUC of a classifier against held-out days; 0.5 is guessing",
        0.85,
        "A classifier can tell its fine detail from that of real days.",
    ),
    "members": Measure(
        "AUC with which its output tells fitted episodes from held-out ones; a replay scores 1",
        0.7,
        "Its output shows which episodes it was fitted on.",
    ),
    "reach": Measure(
        "Distance from a held-out episode to the nearest generated one, over that to a fitted one",
        2,
        "New real episodes are much further from its output than from the recording.",
    ),
}


OF_POPULATIONS = {
    "energy": replace(MEASURES["energy"], tolerance=0.05),
    "sizes": Measure(
        "KS distance between the homes' mean powers", 0.1, "It has the wrong mix of small and large homes."
    ),
    "clock": Measure(
        "Relative error of the mean day, by quarter of the year and at weekends",
        0.1,
        "Its mean day is wrong.",
    ),
    "weather": Measure(
        "Relative error of the mean over homes, date by date", 0.1, "It draws its energy on the wrong dates."
    ),
    "peaks": Measure(
        "Worst relative error of the peak per home, in groups of 1, 5, 20 and 100",
        0.15,
        "Homes, or groups of them, have the wrong peak.",
    ),
    "habits": Measure(
        "Relative error of the share of a home's variance that its mean day explains",
        0.25,
        "A typical home's mean day explains {generated} of its variance, against a real {real}.",
        slack=0.01,
    ),
    "persistence": replace(MEASURES["persistence"], tolerance=0.1),
    "away": Measure(
        "Relative error of the share of days in flat spells of three or more",
        0.5,
        "Its homes are away on {generated} of their days, against a real {real}.",
        slack=0.01,
    ),
    "days": Measure(
        "AUC of a classifier of single days, against held-out homes; 0.5 is guessing",
        0.85,
        "A classifier can tell its days from real ones.",
    ),
    "homes": Measure(
        "AUC of a classifier of whole homes, against held-out ones",
        0.85,
        "A classifier can tell its homes from real ones.",
    ),
    "members": Measure(
        "AUC with which its output tells fitted homes from held-out ones; a replay scores 1",
        0.6,
        "Its output shows which homes it was fitted on.",
    ),
    "owners": Measure(
        "Error of the share of homes that use it",
        0.1,
        "It is in {generated} of the homes, against a real {real}.",
    ),
    "use": Measure(
        "Relative error of its mean power in those homes",
        0.15,
        "Where it is used, it draws {generated} W on average, against a real {real} W.",
        ceiling=0.75,
    ),
    "variety": Measure(
        "Relative error of the spread of its energy between those homes",
        0.25,
        "Its energy varies between homes by {generated} of the mean, against a real {real}.",
        slack=0.05,
    ),
}


@dataclass(frozen=True)
class Scores:
    """The scores of one appliance or total, and the levels that they compare, by the measures' names."""

    scores: dict[str, Score]
    real: dict[str, float]
    generated: dict[str, float]
    refitted: tuple[str, ...] = ()  # The scores that are a refit's.
    faults: dict[str, str] = field(default_factory=dict)  # Problems that need no score.


def judge(
    found: Scores, known: dict[str, Measure], advice: Callable[[str], str], warnings: Iterable[str] = ()
) -> dict[str, Any]:
    """The verdict, what it rests on, and every score with its limit."""
    problems, measures = dict(found.faults), {}
    for name, measure in known.items():
        if name not in found.scores:
            continue
        score, refitted = found.scores[name], name in found.refitted
        slack = measure.slack + measure.slack_of_mean * found.real.get("energy", 0)
        trifle = slack / max(found.real.get(name, 0), SMALLEST)
        limit = min(max(measure.tolerance, score.chance or 0, trifle), measure.ceiling)
        off = score.model > limit
        measures[name] = {
            "model": score.model,
            "real": score.real,
            "limit": limit,
            "off": off,
            "refit": refitted,
        }
        if off:
            problem = measure.problem.format(
                real=figure(found.real.get(name)), generated=figure(found.generated.get(name))
            )
            problems[name] = f"{problem} That was found in the refit." if refitted else problem
    findings = [{"measure": name, "problem": text, "advice": advice(name)} for name, text in problems.items()]
    warnings = list(warnings)
    verdict = "off" if findings else "caution" if warnings else "good"
    return {"verdict": verdict, "findings": findings, "warnings": warnings, "measures": measures}


def figure(value: float | None) -> str:
    """Three digits or so, with no exponent at everyday sizes."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{round(value, 3):.3g}"
