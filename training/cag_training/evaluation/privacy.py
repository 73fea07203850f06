"""The result's section on privacy: what the model holds, its guarantee if any, and what the test found."""

from typing import Any

from cag_training.evaluation.history import History
from cag_training.evaluation.verdicts import CLEAR_AUC, TOTAL

HOLDS_USES = "The model is of format 1: it keeps every recorded use, so the recording can be rebuilt from it."
HOLDS_WINDOWS = "The model stores networks that were trained on the recording, and can learn parts by heart."
HOLDS_ONE_HOME = (
    "The model stores fitted distributions and small networks, and no readings. It still describes one home: "
    "its appliances, its mean day, its busy weekdays and months, and how often it stands empty."
)
HOLDS_MANY_HOMES = (
    "The model stores fitted distributions and small networks, and no reading, name or row of any home. It "
    "describes the homes together: their sizes, mean days, seasons and response to the weather."
)
HOLDS_MAKES = " A make of an appliance that only one or two homes own shows their routines; fit warns of it."
NO_GUARANTEE = "None. The model was fitted without differential privacy (--epsilon, for whole houses)."
GUARANTEE = (
    "Differential privacy, with epsilon {epsilon:g} and delta {delta:g}. The unit is {unit}: with or without "
    "it, the chance of any model differs by at most a factor of exp(epsilon), plus delta. Taken as public: "
    "{facts}. The guarantee covers this model alone. This evaluation, and any refit in it, read the private "
    "data, so keep its figures and pictures as private as that. A refit is never saved. Publishing a second "
    "fit, or choosing among fits by these figures, reveals more than epsilon."
)
TESTED = (
    "A membership test tried to tell fitted {examples} from held-out ones by {whose} output, and {outcome}. "
    "It scored {model:.2f}{where}, where 0.5 is guessing, 1 is a replay and the limit is {limit:.2f}. "
    "This is one attack, and passing it is no guarantee."
)
UNTESTED = (
    "Membership was not tested. That needs the {examples} that the model was fitted on, and enough others: "
    "from --holdout, or left out of a refit."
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
        warned = any(x.appliance.population and x.appliance.training.get("warnings") for x in histories)
        verdict = "untested" if not tests else "caution" if untested or warned else "good"
    claim = histories[0].privacy if all(history.privacy for history in histories) else {}
    return {
        "verdict": verdict,
        "holds": _holds(histories),
        "guarantee": GUARANTEE.format(**claim, facts="; ".join(claim["public"])) if claim else NO_GUARANTEE,
        "tests": _findings(tests, untested, "homes" if many else "days"),
        "epsilon": claim.get("epsilon"),
        "delta": claim.get("delta"),
    }


def is_tested(measures: dict[str, Any], histories: list[History]) -> bool:
    """Any model would pass on other data than the fit's, or on so little that chance does nearly anything."""
    test, same_data = measures.get("members"), all(history.same_data for history in histories)
    return bool(test and (test["off"] or (same_data and test["limit"] <= CLEAR_AUC)))


def _holds(histories: list[History]) -> str:
    if any(history.keeps_uses for history in histories):
        return HOLDS_USES
    if any(history.settings.recipe != "default" for history in histories):
        return HOLDS_WINDOWS
    if not all(x.appliance.house or x.appliance.population for x in histories):
        return HOLDS_ONE_HOME
    return HOLDS_MANY_HOMES + HOLDS_MAKES * any(bool(history.appliance.population) for history in histories)


def _findings(tests: dict[str, dict[str, Any]], untested: list[str], examples: str) -> str:
    if not tests:
        return UNTESTED.format(examples=examples)
    name = max(tests, key=lambda name: tests[name]["model"] - tests[name]["limit"])
    worst, where = tests[name], f" at worst, on {name}" if len(tests) > 1 else ""
    whose = "a refit's" if worst["refit"] else "the model's"
    outcome = "could" if worst["off"] else "could not"
    text = TESTED.format(**worst, examples=examples, whose=whose, outcome=outcome, where=where)
    return f"{text} Not tested: {', '.join(untested)}." if untested else text
