"""The judge: one appliance, or a total, of one home or of many, against its generated twins.

The *units* are what could as well have been otherwise: the days of one home, or the homes of many. They are
halved to find what chance does, and they are what is held out.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cag_runtime.arrays import Floats
from cag_training.evaluation import detector, membership
from cag_training.evaluation.activity import Activity, as_days
from cag_training.evaluation.history import History
from cag_training.evaluation.paper_metrics import paper_section
from cag_training.evaluation.plots import Pictures, draw
from cag_training.evaluation.privacy import is_tested
from cag_training.evaluation.tallies import Tally, beside_halves, differences, tally_days, tally_homes
from cag_training.evaluation.verdicts import TOTAL, figures_of, weigh
from cag_training.measures import Score, known_mean, main_scores, peak_score, scatter_of_homes
from cag_training.twins import Comparison, Pairing


@dataclass
class Case:
    name: str  # An appliance, or TOTAL.
    histories: list[History]  # Of the appliances in it.
    data: Pairing
    refit: Pairing | None  # A refit, with what it was fitted on.
    held_out: Pairing | None  # The refit or else the model, with what it has not seen.
    notes: list[str]
    activity: Activity | None = None  # Found by `judge`, for one home.

    @property
    def many(self) -> bool:
        return len(self.data.homes) > 1

    def judge(self, days: int | None, seed: int, plotted: bool) -> tuple[str, dict[str, Any], Pictures]:
        """Its name, its entry in the result, and its pictures."""
        with threadpool_limits(1):  # So that the number of cores changes no result.
            both = self.data.compare(days, seed)
            self.activity = None if self.many else Activity.of(self.data.homes[0], both.real[0])
            fitted = self.refit.compare(days, seed) if self.refit else both
            entry = self._entry(both, *self._on_held_out(fitted, seed), seed)
            return self.name, entry, draw(both, self.activity) if plotted else {}

    def _entry(
        self, both: Comparison, tests: dict[str, Score], held_out: dict[str, Score], seed: int
    ) -> dict[str, Any]:
        real, generated = self._tally(both.real[None], both), self._tally(both.generated, both)
        tallied = beside_halves(real, generated, self._units(both), len(both.generated), seed)
        refitted = list(tests) if self.refit else []
        scores = main_scores(both) | tallied | tests
        if self.many and not all(x.same_data for x in self.histories):
            # No fit has matched the model to these very homes, so which ones they are is chance too.
            for name in scores.keys() & {"energy", "cold", "hot"}:
                typical = math.hypot(scores[name].typical or 0, scatter_of_homes(both))
                scores[name] = scores[name]._replace(typical=typical)
        measures, problems, doubts = weigh(scores, self.many, refitted)
        problems = {name: text for x in self.histories for name, text in x.faults.items()} | problems
        warnings = [text for x in self.histories for text in x.training.get("warnings", ())]
        if self.many and not is_tested(measures, self.histories):
            doubts.append("Whether it shows which homes it was fitted on is not tested.")
        return {
            "verdict": "off" if problems else "caution" if warnings or doubts else "good",
            "findings": [{"measure": x, "problem": problems[x], "advice": self._advice(x)} for x in problems],
            "warnings": list(dict.fromkeys(warnings)),
            "measures": measures,
            "held_out": {name: figures_of(score) for name, score in held_out.items()},
            "paper": paper_section(both, self.activity, seed) if self.activity and self.name != TOTAL else {},
            "notes": self.notes + doubts,
            "hours": sum(home.hours for home in self.data.homes),
            "generated_hours": float(np.isfinite(both.generated).sum() * both.period_s / 3600),
        } | ({"on_above_w": self.activity.on_above_w} if self.activity else {})

    def _units(self, both: Comparison) -> Floats:
        return both.real if self.many else both.real[0]

    def _tally(self, watts: Floats, both: Comparison) -> Tally:
        """Of (rounds, homes, days, slots) on the dates of `both`."""
        if self.activity:
            return tally_days(watts[:, 0], both.dates, self.activity)
        return tally_homes(watts, both.dates, with_owners=self.name != TOTAL)

    def _on_held_out(self, fitted: Comparison, seed: int) -> tuple[dict[str, Score], dict[str, Score]]:
        """The tests that need held-out data; and the other measures once more, against it."""
        # Another seed, or the twins of held-out homes would be those of fitted ones.
        held = self.held_out and self._without_copies(self.held_out.compare(0, seed + 1, fitted), fitted)
        if not held or not held.real.size:
            return {}, {}
        rng = np.random.default_rng(seed)
        if self.activity:
            tests = membership.of_episodes(fitted, held, self.activity, rng)
            tests |= detector.of_windows(fitted, held, self.activity, rng)
        else:
            tests = membership.of_homes(fitted, held, rng) | detector.of_homes(fitted, held, rng)
        needed = ("members", "days", "homes") if self.many else ("members", "reach", "detector")
        if missing := ", ".join(name for name in needed if name not in tests):
            self.notes.append(f"The held-out data or the model shows too little of it for: {missing}.")
        return tests, self._held_out_measures(fitted, held)

    def _without_copies(self, held: Comparison, fitted: Comparison) -> Comparison:
        """Less the units that repeat fitted ones. A flat one may well be equal by itself, and stays."""
        seen = {hash(x[x > 0].tobytes()) for x in self._units(fitted) if np.nanmax(x) > np.nanmin(x)}
        kept = np.array([hash(x[x > 0].tobytes()) not in seen for x in self._units(held)])
        if copies := (~kept).sum():
            self.notes.append(f"Held-out days or homes that repeat fitted ones are not used: {copies}.")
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
        of_fitted = {name: score for name, score in stand_in.items() if name in ("energy", "clock")}
        of_fitted |= differences(unseen, seen, scale=seen)
        if not self.many:
            of_fitted["peak"] = peak_score(held.real[0], fitted.real)
        sizes = {name: float(abs(score.value)) for name, score in of_fitted.items()}
        return {name: score._replace(typical=sizes.get(name)) for name, score in of_model.items()}

    def _advice(self, measure: str) -> str:
        if len(self.histories) > 1 and not self.many:
            return "Mend any appliance that is off first. If only the total matters, fit the mains alone."
        return min(self.histories, key=lambda x: x.same_data).advice(measure, self.many)
