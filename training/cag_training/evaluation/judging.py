"""The judge: one appliance, or a total, of one home or of many, against its generated twins.

The *units* are what could as well have been otherwise: the days of one home, or the homes of many. They are
halved to find what chance does, and they are what is held out.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import halfnorm
from threadpoolctl import threadpool_limits

from cag_runtime.arrays import Floats
from cag_training.evaluation import detector, membership, tallies
from cag_training.evaluation.activity import MOST_VALUES, Activity, all_windows, as_days
from cag_training.evaluation.history import History
from cag_training.evaluation.paper_metrics import paper_metrics, real_against_real
from cag_training.evaluation.plots import Pictures, draw
from cag_training.evaluation.privacy import is_tested
from cag_training.evaluation.tallies import differences
from cag_training.evaluation.verdicts import RARELY, TOTAL, figures_of, measures_of, weigh
from cag_training.measures import Score, known_mean, main_scores, peak_score
from cag_training.twins import Comparison, Pairing
from cag_training.windows import PAPER_STEPS


@dataclass(frozen=True)
class Case:
    name: str  # An appliance, or TOTAL.
    histories: list[History]  # Of the appliances in it.
    data: Pairing
    refit: Pairing | None  # A refit, with what it was fitted on.
    held_out: Pairing | None  # The refit or else the model, with what it has not seen.
    notes: list[str]


def judge(case: Case, days: int | None, seed: int, plotted: bool) -> tuple[str, dict[str, Any], Pictures]:
    """Its name, its entry in the result, and its pictures."""
    with threadpool_limits(1):  # So that the number of cores changes no result.
        own = Judge(case, days, seed)
        return case.name, own.entry(), draw(own.both, own.activity) if plotted else {}


class Judge:
    def __init__(self, case: Case, days: float | None, seed: int) -> None:
        self.case, self.days, self.seed, self.notes = case, days, seed, list(case.notes)
        self.both, self.many = case.data.compare(days, seed), len(case.data.homes) > 1
        self.activity = None if self.many else Activity.of(case.data.homes[0], self.both.real[0])

    def entry(self) -> dict[str, Any]:
        case, known, both = self.case, measures_of(self.many), self.both
        tests, held_out = self._on_held_out()
        real, generated = self._tally(both.real[None], both), self._tally(both.generated, both)
        tallied = tallies.beside_halves(real, generated, self._units(both), len(both.generated), self.seed)
        bad = halfnorm.ppf(RARELY)  # In standard errors.
        scores = (
            {name: x._replace(bad=bad * x.typical) for name, x in main_scores(both).items()} | tallied | tests
        )
        measures, problems, doubts = weigh(scores, self.many, refitted=list(tests) if case.refit else [])
        problems = {name: text for x in case.histories for name, text in x.faults.items()} | problems
        warnings = [text for x in case.histories for text in x.appliance.training.get("warnings", ())]
        if self.many and not is_tested(measures, case.histories):
            doubts.append("Whether it shows which homes it was fitted on is not tested.")
        return {
            "verdict": "off" if problems else "caution" if warnings or doubts else "good",
            "findings": [{"measure": x, "problem": problems[x], "advice": self._advice(x)} for x in problems],
            "warnings": list(dict.fromkeys(warnings)),
            "measures": measures,
            "held_out": {name: figures_of(known[name], held_out[name]) for name in known if name in held_out},
            "paper": self._paper_scores(),
            "notes": self.notes + doubts,
            "hours": sum(home.hours for home in case.data.homes),
            "generated_hours": float(np.isfinite(self.both.generated).sum() * self.both.period_s / 3600),
        } | ({"on_above_w": self.activity.on_above_w} if self.activity else {})

    def _units(self, both: Comparison) -> Floats:
        return both.real if self.many else both.real[0]

    def _tally(self, watts: Floats, both: Comparison) -> tallies.Tally:
        """Of (rounds, homes, days, slots) on the dates of `both`."""
        if self.activity:
            return tallies.tally_days(watts[:, 0], both.dates, self.activity)
        return tallies.tally_homes(watts, both.dates, with_owners=self.case.name != TOTAL)

    def _on_held_out(self) -> tuple[dict[str, Score], dict[str, Score]]:
        """The tests that need held-out data; and the other measures once more, against it."""
        case, rng = self.case, np.random.default_rng(self.seed)
        if not case.held_out:
            return {}, {}
        fitted = case.refit.compare(self.days, self.seed) if case.refit else self.both
        # Another seed, or the twins of held-out homes would be those of fitted ones.
        held = self._without_copies(case.held_out.compare(0, self.seed + 1, like=fitted), fitted)
        if not held.real.size:
            return {}, {}
        if self.activity:
            needed = ("members", "reach", "detector")
            tests = membership.of_episodes(fitted, held, self.activity, rng)
            tests |= detector.of_windows(fitted, held, self.activity, rng)
        else:
            needed = ("members", "days", "homes")
            tests = membership.of_homes(fitted, held, rng) | detector.of_homes(fitted, held, rng)
        if missing := ", ".join(name for name in needed if name not in tests):
            self.notes.append(f"The held-out data or the model shows too little of it for: {missing}.")
        return tests, self._held_out_measures(fitted, held)

    def _without_copies(self, held: Comparison, fitted: Comparison) -> Comparison:
        """Less the units that repeat fitted ones. A flat one may well be equal by itself, and stays."""
        seen = {hash(x[x > 0].tobytes()) for x in self._units(fitted) if np.nanmax(x) > np.nanmin(x)}
        kept = np.array([hash(x[x > 0].tobytes()) not in seen for x in self._units(held)])
        if kept.all():
            return held
        units = "homes" if self.many else "days"
        self.notes.append(f"Held-out {units} that repeat fitted ones are not used: {(~kept).sum()}.")
        if self.many:
            return replace(held, real=held.real[kept], generated=held.generated[:, kept])
        return held.on(kept)

    def _held_out_measures(self, fitted: Comparison, held: Comparison) -> dict[str, Score]:
        """The model's errors against the held-out data, each beside that of the fitted data."""
        sides = ((fitted.real[None], fitted), (held.real[None], held), (held.generated, held))
        seen, unseen, generated = (self._tally(x, of)(np.ones(len(self._units(of)), bool)) for x, of in sides)
        of_model = main_scores(held) | differences(unseen, generated, scale=seen)
        # The fitted data may have other dates, so its mean day stands in for it, and not for the seasons.
        mean_day = known_mean(as_days(fitted.real), 0).astype(np.float32)
        stand_in = main_scores(replace(held, generated=np.where(np.isnan(held.real), np.nan, mean_day)[None]))
        of_fitted = {x: stand_in[x] for x in ("energy", "clock") if x in stand_in}
        if self.activity:
            of_fitted["peak"] = peak_score(held.real[0], fitted.real)
        sizes = {
            x: float(abs(y.value)) for x, y in (of_fitted | differences(unseen, seen, scale=seen)).items()
        }
        return {name: Score(score.value, sizes.get(name)) for name, score in of_model.items()}

    def _advice(self, measure: str) -> str:
        if len(self.case.histories) > 1 and not self.many:
            return "Mend any appliance that is off first. If only the total matters, fit the mains alone."
        return min(self.case.histories, key=lambda x: x.same_data).advice(measure, self.many)

    def _paper_scores(self) -> dict[str, dict[str, float]]:
        if not self.activity or self.case.name == TOTAL:
            return {}
        both, steps = self.both, min(PAPER_STEPS, self.activity.unbroken_steps)
        real = all_windows(both.real[0], steps)
        if min(real.shape) < 2:
            return {}
        generated = all_windows(as_days(both.generated[: max(1, MOST_VALUES // both.real.size)]), steps)
        model, own = paper_metrics(real, generated, seed=self.seed), real_against_real(real, seed=self.seed)
        return {name: {"model": model[name], "real": own[name]} for name in model}
