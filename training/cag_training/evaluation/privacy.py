"""The result's section on privacy: what the model holds, its guarantee if any, and what the test found."""

from typing import Any

from cag_runtime.model.appliances import Population
from cag_training.evaluation.history import History
from cag_training.evaluation.verdicts import CLEAR_AUC, TOTAL

NO_GUARANTEE = "None. The model was fitted without differential privacy (--epsilon, for whole houses)."
GUARANTEE = (
    "Differential privacy, with epsilon {epsilon:g} and delta {delta:g}. The unit is {unit}: with or without "
    "it, the chance of any model differs by at most a factor of exp(epsilon), plus delta. Taken as public: "
    "{facts}. The guarantee covers this model alone: keep this evaluation as private as the data. Publishing "
    "a second fit, or choosing among fits by these figures, reveals more than epsilon."
)


def privacy_section(histories: list[History], entries: dict[str, Any], many: bool) -> dict[str, Any]:
    """`histories` has every appliance of the model, and `entries` the verdicts by appliance or TOTAL."""
    tests = {}
    for history in histories:
        entry = entries.get(history.name, entries.get(TOTAL) if many and history.hours else None)
        if entry and is_tested(entry["measures"], [history]):
            tests[history.name] = entry["measures"]["members"]
    untested = [history.name for history in histories if history.name not in tests]
    if any(test["off"] for test in tests.values()) or any(history.keeps_uses for history in histories):
        verdict = "off"
    else:  # The test looks at all homes together, and so can miss a make that shows one of them.
        warned = any(isinstance(x.appliance, Population) and x.training.get("warnings") for x in histories)
        verdict = "untested" if not tests else "caution" if untested or warned else "good"
    claim = histories[0].privacy if all(history.privacy for history in histories) else {}
    return {
        "verdict": verdict,
        "holds": _holds(histories[0], any(history.keeps_uses for history in histories)),
        "guarantee": GUARANTEE.format(**claim, facts="; ".join(claim["public"])) if claim else NO_GUARANTEE,
        "tests": _findings(tests, untested, "homes" if many else "days"),
        "epsilon": claim.get("epsilon"),
        "delta": claim.get("delta"),
    }


def is_tested(measures: dict[str, Any], histories: list[History]) -> bool:
    """Any model would pass on other data than the fit's, or on so little that chance does nearly anything."""
    test, same_data = measures.get("members"), all(history.same_data for history in histories)
    return bool(test and (test["off"] or (same_data and test["limit"] <= CLEAR_AUC)))


def _holds(first: History, keeps_uses: bool) -> str:
    if keeps_uses:
        return "The model is of format 1: it keeps every recorded use, so the recording can be rebuilt."
    if first.manifest.recipe != "default":
        return "The model stores networks that were trained on the recording, and can learn parts by heart."
    shows = "one home: its appliances, mean day, busy weekdays and months, and how often it stands empty"
    if first.size == "homes":
        shows = "the homes together: their sizes, mean days, seasons and response to the weather"
    if isinstance(first.appliance, Population):
        shows += ". A make that only one or two homes own shows their routines, and fit warns of it"
    return f"The model stores fitted distributions and small networks, and no readings. It describes {shows}."


def _findings(tests: dict[str, dict[str, Any]], untested: list[str], examples: str) -> str:
    if not tests:
        return f"Membership was not tested. That needs the fitted {examples}, and a --holdout or a refit."
    name, worst = max(tests.items(), key=lambda item: item[1]["model"] - item[1]["limit"])
    whose = "a refit's" if worst["refit"] else "the model's"
    outcome = "could" if worst["off"] else "could not"
    return (
        f"A membership test tried to tell fitted {examples} from held-out ones by {whose} output, and "
        f"{outcome}. It scored {worst['model']:.2f} at worst, on {name}, where 0.5 is guessing, 1 is a "
        f"replay and the limit is {worst['limit']:.2f}. Passing this one attack is no guarantee."
    ) + (f" Not tested: {', '.join(untested)}." if untested else "")
