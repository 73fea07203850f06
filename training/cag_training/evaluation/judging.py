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
from cag_runtime.times import DAY_S
from cag_training.evaluation import detector, membership, tallies
from cag_training.evaluation.activity import MOST_VALUES, Activity, all_windows, as_days
from cag_training.evaluation.history import History
from cag_training.evaluation.paper_metrics import paper_metrics, real_against_real
from cag_training.evaluation.plots import Pictures, draw
from cag_training.evaluation.privacy import is_tested
from cag_training.evaluation.subjects import Pairing
from cag_training.evaluation.tallies import differences, known_mean
from cag_training.evaluation.verdicts import RARELY, SMALLEST, TOTAL, Score, figures_of, measures_of, weigh
from cag_training.measures import misses
from cag_training.twins import Comparison
from cag_training.windows import PAPER_STEPS

# Days to generate for one home, at these periods of the model and in between: more where they cost less.
DEFAULT_DAYS = {0.001: 0.2, 1: 200, 10: 400, 60: 3000}
DEFAULT_TWINS = 1000  # Of many homes, whose mean is then within about 2% of the model's.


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
        self.case, self.seed, self.notes = case, seed, list(case.notes)
        homes, period_s = case.data.homes, case.data.sampler.period_s
        self.many = len(homes) > 1
        for_many = min(DEFAULT_TWINS * max(x.hours for x in homes) / 24, 4 * MOST_VALUES * period_s / DAY_S)
        for_one = float(np.interp(period_s, list(DEFAULT_DAYS), list(DEFAULT_DAYS.values())))
        self.days = days or (for_many if self.many else for_one)
        self.both = case.data.compare(self.days, seed)
        self.activity = None if self.many else Activity.of(homes[0], self.both.real[0])

    def entry(self) -> dict[str, Any]:
        case, known, both = self.case, measures_of(self.many), self.both
        tests, held_out = self._on_held_out()
        real, generated = self._tally(both.real[None], both), self._tally(both.generated, both)
        tallied = tallies.beside_halves(real, generated, self._units(both), len(both.generated), self.seed)
        scores = self._shared_scores(both) | tallied | tests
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

    def _shared_scores(self, both: Comparison) -> dict[str, Score]:
        """The measures of the fit's own check. For many homes, chance includes which twins were drawn."""
        twins_w, scores = known_mean(both.generated, (2, 3)), {}
        luck = twins_w.std() / max(twins_w.mean(), SMALLEST) / np.sqrt(twins_w.size) if self.many else 0
        bad = float(halfnorm.ppf(RARELY))  # In standard errors.
        for name, miss in misses(both, with_peak=not self.many).items():
            chance = float(np.hypot(miss.chance, luck))
            scores[name] = Score(miss.error, chance, bad * chance, miss.real_w, miss.generated_w)
        return scores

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
        dates, temperature_c = None if held.dates is None else held.dates[kept], held.temperature_c[kept]
        return Comparison(held.real[:, kept], held.generated[:, :, kept], held.period_s, dates, temperature_c)

    def _held_out_measures(self, fitted: Comparison, held: Comparison) -> dict[str, Score]:
        """The model's errors against the held-out data, each beside that of the fitted data."""
        sides = ((fitted.real[None], fitted), (held.real[None], held), (held.generated, held))
        seen, unseen, generated = (self._tally(x, of)(np.ones(len(self._units(of)), bool)) for x, of in sides)
        of_model = self._shared_scores(held) | differences(unseen, generated, scale=seen)
        of_fitted = {name: abs(score.value) for name, score in differences(unseen, seen, scale=seen).items()}
        # The fitted data may have other dates, so its mean day stands in for it, and not for the seasons.
        mean_day = known_mean(as_days(fitted.real), 0).astype(np.float32)
        repeated = np.where(np.isnan(held.real), np.nan, mean_day)[None]
        stand_in = misses(replace(held, generated=repeated), with_peak=False)
        of_fitted |= {x: float(abs(stand_in[x].error)) for x in ("energy", "clock") if x in stand_in}
        if "peak" in of_model:
            held_w = of_model["peak"].real or 0
            of_fitted["peak"] = abs(misses(fitted)["peak"].real_w - held_w) / max(held_w, SMALLEST)
        return {name: Score(score.value, of_fitted.get(name)) for name, score in of_model.items()}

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
