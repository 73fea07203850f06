"""From scores to a verdict: each measure's tolerance, and what it means to be beyond it."""

from typing import Any

from scipy.stats import halfnorm

from cag_training.measures import MAIN_MEASURES, SMALLEST, Measure, Score

TOTAL = "_total"  # Stands for a home's total among the names of appliances, none of which begins with _.
RARELY = 0.99  # The quantile of chance that is a bad draw. It is high, as there are many measures to alarm.
NEVER_CHANCE = 0.75  # An error of `energy` or `use` above this is off, however much the real data varies.
CLEAR_AUC = 0.85  # A test that scores this tells two sides apart. 0.5 is guessing, and 1 is never wrong.

MEASURES = MAIN_MEASURES | {
    # Of one home, and `persistence` and `members` of many too:
    "spread": Measure(0.1, "Standard deviation of power (W)", slack_of_mean=0.02),
    "roughness": Measure(0.15, "Roughness from step to step while on", slack=0.03),
    "starts": Measure(0.2, "Switch-ons a day"),
    "on": Measure(0.2, "KS distance between the lengths of on-runs", "It stays on for the wrong lengths."),
    "off": Measure(0.2, "KS distance between the lengths of off-runs", "It stays off for the wrong lengths."),
    "days": Measure(0.5, "Standard deviation of a day's mean power (W)", slack_of_mean=0.05),
    "persistence": Measure(0.15, "Correlation of a day's energy with the next one's", of_many=0.1),
    "detector": Measure(CLEAR_AUC, "AUC of a classifier of windows", "Its windows look generated."),
    "members": Measure(0.7, "AUC of a membership test", "Its output shows what was fitted.", of_many=0.6),
    "reach": Measure(2, "Distance to new episodes, over the data's", "It is far from new real episodes."),
    # Of many homes:
    "sizes": Measure(0.1, "KS distance between the homes' mean powers", "Its homes have the wrong sizes."),
    "weather": Measure(0.1, "Relative error of the mean, date by date", "It runs on the wrong dates."),
    "peaks": Measure(0.15, "Peak per home, at the worst size of group (W)"),
    "habits": Measure(0.25, "Share of a home's variance that its mean day explains", slack=0.01),
    "away": Measure(0.5, "Share of days away", slack=0.01),
    "owners": Measure(0.1, "Share of homes that use it"),
    "use": Measure(0.15, "Mean power in the homes that use it (W)"),
    "variety": Measure(0.25, "Spread of its energy between those homes", slack=0.05),
    "homes": Measure(CLEAR_AUC, "AUC of a classifier of homes", "Its homes look generated."),
}
DAYS_OF_MANY = Measure(CLEAR_AUC, "AUC of a classifier of days", "Its days look generated.")


def measures_of(many: bool) -> dict[str, Measure]:
    return MEASURES | {"days": DAYS_OF_MANY} if many else MEASURES


def figures_of(score: Score) -> dict[str, Any]:
    """As the result gives a score: `model` is its size, and `error` has its sign, if it has one."""
    value = float(score.value)
    return {"model": abs(value), "error": None if score.real is None else value, "real": score.typical}


def weigh(
    scores: dict[str, Score], many: bool, refitted: list[str]
) -> tuple[dict[str, Any], dict[str, str], list[str]]:
    """Each score with its limit; what is wrong, by measure; and what is not shown to be off, nor "good"."""
    measures, problems, doubts, mean_w = {}, {}, [], scores["energy"].real or 0
    # A rare use leaves its months and a few days to chance. A heater, or many homes, should not.
    seasonal = many or any((scores[x].real or 0) > 2 * mean_w for x in ("cold", "hot") if x in scores)
    for name in (name for name in measures_of(many) if name in scores):
        measure, score, refit = measures_of(many)[name], scores[name], name in refitted
        slack = (measure.slack + measure.slack_of_mean * mean_w) / max(score.real or 0, SMALLEST)
        bad = (score.typical or 0) * halfnorm.ppf(RARELY) if score.bad is None else score.bad
        tolerance = measure.of_many if many and measure.of_many else measure.tolerance
        limit = float(max(tolerance, bad, slack))
        limit = min(limit, NEVER_CHANCE) if name in ("energy", "use") else limit
        off = float(abs(score.value)) > limit
        measures[name] = figures_of(score) | {"limit": limit, "off": off, "refit": refit}
        watched = name == "energy" or (seasonal and name in ("months", "cold", "hot"))
        if off:
            problems[name] = measure.problem_with(score) + " That was found in the refit." * refit
        elif watched and abs(score.value) > tolerance:
            doubts.append(f"{measure.problem_with(score)} That may be chance.")
    return measures, problems, doubts
