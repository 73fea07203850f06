"""Judging the model of one home: each of its appliances, and their total against the mains."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

from threadpoolctl import threadpool_limits

from cag_runtime.progress import progress
from cag_runtime.sampler import Sampler
from cag_training.evaluation.advice import FOR_TOTAL, History
from cag_training.evaluation.comparison import WINDOW_STEPS, Comparison, compare
from cag_training.evaluation.figures import Plot
from cag_training.evaluation.generating import Source
from cag_training.evaluation.held_out import HeldOut, held_out_scores
from cag_training.evaluation.measures import Tally, profile_scores
from cag_training.evaluation.paper_metrics import paper_metrics, real_against_real
from cag_training.evaluation.plots import draw
from cag_training.evaluation.seasons import Year, season_scores
from cag_training.evaluation.table import label
from cag_training.evaluation.verdicts import MEASURES, TOTAL, Scores, judge
from cag_training.evaluation.windows import MOST_SEARCHED, all_windows
from cag_training.recording import Dataset, Recording
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

RECORDINGS_PER_WORKER = 3  # A worker takes about as long to start as to judge one.


@dataclass(frozen=True)
class Experiment:
    """A model, the days that it was fitted on, and others. Appliances have the model's names."""

    sampler: Sampler
    seen: Dataset
    unseen: Dataset
    is_refit: bool = False


@dataclass(frozen=True)
class HomeJudge:
    sampler: Sampler
    home: Dataset  # Its appliances have the model's names. With a mains, the total is judged too.
    histories: dict[str, History]
    experiment: Experiment | None
    days: float
    seed: int
    notes: list[str]  # On what is left out.
    left_out: dict[str, str] = field(default_factory=dict)  # Why an appliance is not in the experiment.

    def run(self, with_plots: bool, workers: int) -> tuple[dict[str, Any], dict[str, list[Plot]]]:
        """The entries of the result and their pictures, by appliance or TOTAL."""
        names, entries, plots = list(_recordings(self.home)), {}, {}
        calls = [(self if name == TOTAL else self._only(name), name, with_plots) for name in names]
        workers = min(workers, len(names) // RECORDINGS_PER_WORKER)
        with progress("Evaluating", len(names), at_once=True) as advance:
            for name, entry, pictures in map_on_cores(workers, HomeJudge._judge, calls):
                entries[name], plots[name] = entry, pictures
                log.info("%s: %s [%d/%d]", label(name), entry["verdict"], len(entries), len(names))
                advance(1)
        return {name: entries[name] for name in names}, {name: plots[name] for name in names}

    def _only(self, name: str) -> "HomeJudge":
        """With no other recordings than one appliance's, which is all that a worker needs."""

        def own(home: Dataset) -> Dataset:
            return replace(
                home, appliances={x: y for x, y in home.appliances.items() if x == name}, mains=None
            )

        trial = self.experiment and replace(
            self.experiment, seen=own(self.experiment.seen), unseen=own(self.experiment.unseen)
        )
        return replace(self, home=own(self.home), histories={name: self.histories[name]}, experiment=trial)

    def _judge(self, name: str, with_plots: bool) -> tuple[str, dict[str, Any], list[Plot]]:
        with threadpool_limits(1):  # So that the number of cores changes no result.
            source = self._source(self.sampler, name, self.home)
            comparison = compare(source, _recordings(self.home)[name])
            real, generated = (Tally.count(x, comparison) for x in (comparison.real, comparison.generated))
            year = Year.of(comparison, source.weather)
            entry = self._entry(name, real, generated, year)
            return name, entry, draw(real, generated, year, self.histories.get(name)) if with_plots else []

    def _source(self, sampler: Sampler, name: str, home: Dataset) -> Source:
        names = tuple(self.home.appliances) if name == TOTAL else (name,)
        weather = (home if home.weather and home.appliances else self.home).daily_weather
        return Source(sampler, names, weather, self.days, self.seed)

    def _entry(self, name: str, real: Tally, generated: Tally, year: Year | None) -> dict[str, Any]:
        comparison, history = real.comparison, self.histories.get(name)
        held = self._held_out(name, comparison)
        found = Scores(
            profile_scores(real, generated, self.seed)
            | (season_scores(year, self.seed) if year else {})
            | held.scores,
            real.levels | (year.levels(year.real[None]) if year else {}),
            generated.levels | (year.levels(year.generated) if year else {}),
            tuple(held.scores) if self.experiment and self.experiment.is_refit else (),
            history.faults if history else {},
        )
        notes = held.notes
        if found.scores["energy"].real is None:
            notes.append("There is too little data to compare with itself, so chance is not allowed for.")
        if history:
            verdict = judge(found, MEASURES, history.advice, history.appliance.training.get("warnings", ()))
        else:
            verdict = judge(found, MEASURES, lambda _: FOR_TOTAL)
        return verdict | {
            "held_out": held.measures,
            "paper": _paper_scores(comparison, self.seed) if history else {},
            "notes": notes,
            "hours": comparison.recording.hours,
            "generated_hours": float(generated.sums["steps"].sum() * comparison.period_s / 3600),
            "on_above_w": comparison.on_above_w,
        }

    def _held_out(self, name: str, comparison: Comparison) -> HeldOut:
        experiment = self.experiment
        if not experiment:
            return HeldOut()
        source, unseen = self._source(experiment.sampler, name, self.home), _recordings(experiment.unseen)
        if name not in unseen or not set(source.names) <= set(experiment.sampler.appliances):
            lacking = "the refit lacks a part of it" if experiment.is_refit else "the holdout lacks it"
            return HeldOut(
                notes=[f"It is not judged on held-out days, as {self.left_out.get(name, lacking)}."]
            )
        if experiment.is_refit:
            comparison = compare(source, _recordings(experiment.seen)[name])
        # Half as many days will do, since the held-out ones are fewer too.
        source = replace(self._source(experiment.sampler, name, experiment.unseen), days=self.days / 2)
        return held_out_scores(comparison, source, unseen[name])


def _recordings(home: Dataset) -> dict[str, Recording]:
    return home.appliances | ({TOTAL: home.mains} if home.mains else {})


def _paper_scores(comparison: Comparison, seed: int) -> dict[str, dict[str, float]]:
    steps = min(WINDOW_STEPS, comparison.unbroken_steps)
    real = all_windows(comparison.real, steps)
    if min(real.shape) < 2:
        return {}
    rows = len(comparison.real) * max(1, MOST_SEARCHED // comparison.real.size)  # Keeps the weekday mix.
    model = paper_metrics(real, all_windows(comparison.generated[:rows], steps), seed=seed)
    return {
        name: {"model": model[name], "real": own} for name, own in real_against_real(real, seed=seed).items()
    }
