"""From scores to a verdict: what is off, and what to try."""

from dataclasses import dataclass
from typing import Any

from cag_runtime.model.manifest import Appliance
from cag_training.evaluation.measures import SMALLEST, Score

TRAIN = "Try more --epochs or another --seed, with the default recipe."
SAME_DATA = (
    "Check that this is the data that the model was fitted on; if so, try more --epochs or another --seed."
)
SCHEDULE = "Try more days of data, with the default recipe."


@dataclass(frozen=True)
class Measure:
    meaning: str
    tolerance: float  # A score up to this is good, however alike the real days are.
    problem: str  # It may show the `generated` and the `real` level.
    advice: str
    slack: float = 0.0  # A difference in level that is too small to matter: in the level's unit,
    slack_of_mean: float = 0.0  # and as a share of the real mean power.
    ceiling: float = float("inf")  # A score above this is off, however much the real days differ.


MEASURES = {
    "energy": Measure(
        "Relative error of mean power",
        0.1,
        "It draws {generated} W on average, against a real {real} W.",
        SAME_DATA,
        ceiling=0.75,
    ),
    "spread": Measure(
        "Relative error of the standard deviation of power",
        0.1,
        "Its power has a standard deviation of {generated} W, against a real {real} W.",
        TRAIN,
        slack_of_mean=0.02,
    ),
    "roughness": Measure(
        "Relative error of the change from step to step while on",
        0.15,
        "While on, it has the wrong texture: a roughness of {generated}, against a real {real}.",
        TRAIN,
        slack=0.03,
    ),
    "starts": Measure(
        "Relative error of switch-ons per day",
        0.2,
        "It switches on {generated} times a day, against a real {real}.",
        TRAIN,
    ),
    "on": Measure(
        "KS distance between the lengths of on-runs",
        0.2,
        "It stays on for the wrong lengths of time.",
        TRAIN,
    ),
    "off": Measure(
        "KS distance between the lengths of off-runs",
        0.2,
        "It stays off for the wrong lengths of time.",
        SCHEDULE,
    ),
    "clock": Measure(
        "Share of the day's energy in the wrong two-hour slot",
        0.2,
        "It runs at the wrong times of day.",
        "Fit with the default recipe on data with timestamps, and give the same --tz here as there.",
    ),
    "days": Measure(
        "Relative error of the day-to-day standard deviation of energy",
        0.5,
        "Its mean power varies by {generated} W from day to day, against a real {real} W.",
        SCHEDULE,
        slack_of_mean=0.05,
    ),
    "detector": Measure(
        "AUC of a classifier against held-out days; 0.5 is guessing",
        0.85,
        "A classifier can tell its fine detail from that of real days.",
        TRAIN,
    ),
    "copies": Measure(
        "Share of windows that single out one place in the data",
        0.5,
        "Much of it closely follows particular places in the training data.",
        "Fit on more days, or with --no-clusters, before you share this model.",
    ),
}


def judge(
    appliance: Appliance, scores: dict[str, Score], real: dict[str, float], generated: dict[str, float]
) -> dict[str, Any]:
    """The verdict, what it rests on, and every score with its limit. `real` and `generated` are levels."""
    findings, measures = _unsound(appliance), {}
    for name, measure in MEASURES.items():
        if name not in scores:
            continue
        score = scores[name]
        slack = measure.slack + measure.slack_of_mean * real["energy"]
        trifle = slack / max(real.get(name, 0), SMALLEST)
        limit = min(max(measure.tolerance, score.chance or 0, trifle), measure.ceiling)
        measures[name] = {
            "model": score.model,
            "real": score.real,
            "limit": limit,
            "off": score.model > limit,
        }
        if measures[name]["off"]:
            levels = {"real": real.get(name), "generated": generated.get(name)}
            problem = measure.problem.format_map({side: figure(level) for side, level in levels.items()})
            findings.append(_finding(name, problem, measure.advice))
    warnings = list(appliance.training.get("warnings", ()))
    verdict = "off" if findings else "caution" if warnings else "good"
    return {"verdict": verdict, "findings": findings, "warnings": warnings, "measures": measures}


def figure(value: float | None) -> str:
    """Three digits or so, with no exponent at everyday sizes."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{round(value, 3):.3g}"


def _unsound(appliance: Appliance) -> list[dict[str, str]]:
    """Calibrated scalers give even such generators the right power, so the scores may not show them."""
    if appliance.training.get("collapsed"):
        return [_finding("training", "Its generators collapsed in training.", TRAIN)]
    if appliance.generators and appliance.training.get("epochs") == 0:
        return [_finding("training", "Its generators were never trained.", TRAIN)]
    return []


def _finding(measure: str, problem: str, advice: str) -> dict[str, str]:
    return {"measure": measure, "problem": problem, "advice": advice}
