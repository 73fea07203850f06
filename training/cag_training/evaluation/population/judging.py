"""Judging a model of many homes: their totals and, where they have plugs, who owns and uses what."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.model.schema import require
from cag_runtime.names import find_name
from cag_runtime.sampler import Sampler
from cag_training.evaluation.figures import Plot
from cag_training.evaluation.generating import Source, default_days, with_names
from cag_training.evaluation.measures import beside_halves, side_by_side
from cag_training.evaluation.population.detectors import held_out_scores
from cag_training.evaluation.population.fleets import Meters, real_and_twins
from cag_training.evaluation.population.measures import (
    Census,
    Portrait,
    appliance_levels,
    level_distances,
    total_distances,
)
from cag_training.evaluation.population.plots import draw_appliance, draw_total
from cag_training.evaluation.verdicts import OF_POPULATIONS, TOTAL, Scores, judge
from cag_training.homes.unmetered import UNMETERED
from cag_training.recording import Dataset

PERIOD_S = 1800  # Homes are judged by the half hour unless asked otherwise, as smart meters report them.
DAYS_FACTOR = 10  # Over one home's default. Homes differ far more than days, so more must be drawn.
SPLITS, PEAK_SPLITS = 100, 12  # Random halvings of the real homes. Only some find their peaks, which is slow.
CHANCE = (
    0.9  # The quantile of their scores. It is above one home's, since two twins each are a small sample too.
)
FAR_TOO_ALIKE = 0.25  # Of the real homes' spread in size. Below it, the model is likely one of a single home.

NO_HOLDOUT = (
    "The detectors of days and of homes, members and the held-out figures are left out. They need homes that "
    "the model has not seen (--holdout); a population is not refitted, as that would take minutes."
)


@dataclass(frozen=True)
class Pair:
    """Real homes, and their generated twins."""

    real: Census
    twins: Census

    @property
    def rounds(self) -> int:
        return len(self.twins.mean_w) // len(self.real.mean_w)

    def portraits(self) -> tuple[Portrait, Portrait]:
        return Portrait.of(self.real, self.real.everyone), Portrait.of(
            self.twins, self.twins.everyone, self.rounds
        )


class PopulationJudge:
    """`held` are homes that the model has not seen. With `by_name`, the total is that of the chosen plugs."""

    def __init__(
        self,
        sampler: Sampler,
        homes: list[Dataset],
        held: list[Dataset],
        by_name: bool,
        days: int | None,
        seed: int,
    ) -> None:
        recording = next(iter(homes[0].appliances.values()))
        require(
            recording.origin_s is not None, "the homes have no timestamps, which judging a population needs"
        )
        names = dict.fromkeys(name for home in homes for name in home.appliances)
        self.shared = [name for name in sampler.appliances if find_name(name, names)]
        # A mains is all of a home, and a model is if it has `Unmetered`, or calls the same thing otherwise.
        self.by_mains = not by_name and (UNMETERED in self.shared or not self.shared)
        self.sampler, self.seed, self.has_weather = sampler, seed, any(home.weather for home in homes)
        self.notes = [] if held else [NO_HOLDOUT]
        if self.shared and (unknown := [x for x in names if find_name(x, self.shared) is None]):
            self.notes.append(f"Not judged by themselves, as the model lacks them: {', '.join(unknown)}.")

        seen = self._meters(homes, "Homes")
        require(
            len(seen) > 1,
            f"under two homes have a mains or any of the model's appliances: {', '.join(sampler.appliances)}",
        )
        recorded_days = sum(x.parts[0].hours for x in seen) / 24
        rounds = max(
            2, math.ceil((days or DAYS_FACTOR * default_days(sampler)) / max(recorded_days, len(seen)))
        )
        weather = next((home.daily_weather for home in homes if home.weather), None)
        source = Source(
            sampler, tuple(sampler.appliances if self.by_mains else self.shared), weather, 0, seed
        )
        self.seen, self.unseen = Pair(*map(Census.of, real_and_twins(source, seen, rounds))), None
        if unseen := self._fresh(self._meters(held, "Held-out homes"), seen):
            self.unseen = Pair(
                *map(Census.of, real_and_twins(replace(source, seed=seed + 1), unseen, rounds))
            )

    def run(self, with_plots: bool) -> tuple[dict[str, Any], dict[str, list[Plot]]]:
        """The entries of the result and their pictures, by appliance or TOTAL."""
        real, twins, rng = self.seen.real, self.seen.twins, np.random.default_rng(self.seed)
        halves = [np.array_split(rng.permutation(real.everyone), 2) for _ in range(SPLITS)]
        plugs = [name for name in self.shared if self.shared != [UNMETERED]]
        entries = {name: self._appliance(name, halves) for name in plugs} | {TOTAL: self._total(halves)}
        if not with_plots:
            return entries, {}
        plots = {x: draw_appliance(real.fleet.appliances_w[x], twins.fleet.appliances_w[x]) for x in plugs}
        return entries, plots | {TOTAL: draw_total(real, twins)}

    def _meters(self, homes: list[Dataset], what: str) -> list[Meters]:
        found = []
        for home in (with_names(home, self.shared) for home in homes):
            parts = (home.mains,) if self.by_mains and home.mains else tuple(home.appliances.values())
            if parts and len(Meters(home, parts).total()[0]):
                found.append(Meters(home, parts))
        if lost := len(homes) - len(found):
            self.notes.append(f"{what} that are left out, as no time shows all of their total: {lost}.")
        return found

    def _fresh(self, unseen: list[Meters], seen: list[Meters]) -> list[Meters]:
        known = {hash(x.parts[0].watts.tobytes()) for x in seen} if unseen else set()
        fresh = [x for x in unseen if hash(x.parts[0].watts.tobytes()) not in known]
        if repeats := len(unseen) - len(fresh):
            self.notes.append(f"Held-out homes that repeat fitted ones are not used: {repeats}.")
        return fresh

    def _total(self, halves: list[list[Ints]]) -> dict[str, Any]:
        real, twins = self.seen.portraits()
        own = [
            total_distances(*(Portrait.of(self.seen.real, x, with_peaks=number < PEAK_SPLITS) for x in pair))
            for number, pair in enumerate(halves)
        ]
        scores, held_out = beside_halves(total_distances(real, twins), own, CHANCE), {}
        if unseen := self.unseen:
            scores |= held_out_scores(self.seen.real, self.seen.twins, unseen.real, unseen.twins, self.seed)
            held, its_twins = unseen.portraits()
            held_out = side_by_side(total_distances(held, its_twins), total_distances(held, real))
        return self._entry(Scores(scores, real.levels, twins.levels), held_out, self.sampler.appliances)

    def _appliance(self, name: str, halves: list[list[Ints]]) -> dict[str, Any]:
        def levels(pair: Pair) -> list[dict[str, float]]:
            return [appliance_levels(x.fleet.appliances_w[name]) for x in (pair.real, pair.twins)]

        apart, means_w = partial(level_distances, absolute="owners"), self.seen.real.fleet.appliances_w[name]
        (real, twins), held_out = levels(self.seen), {}
        own = [
            apart(appliance_levels(means_w[one]), appliance_levels(means_w[other])) for one, other in halves
        ]
        if self.unseen:
            held, its_twins = levels(self.unseen)
            held_out = side_by_side(apart(held, its_twins), apart(held, real))
        return self._entry(
            Scores(beside_halves(apart(real, twins), own, CHANCE), real, twins), held_out, [name]
        )

    def _entry(self, found: Scores, held_out: dict[str, Any], names: list[str]) -> dict[str, Any]:
        loads = [self.sampler.loads[name] for name in names]
        trainings = [load.model.manifest.appliances[load.appliance].training for load in loads]
        warnings = dict.fromkeys(
            warning for training in trainings for warning in training.get("warnings", ())
        )
        return judge(found, OF_POPULATIONS, self._advice, warnings) | {
            "held_out": held_out,
            "paper": {},
            "notes": [],
        }

    def _advice(self, measure: str) -> str:
        if measure == "members":
            return "Fit on more homes before you share the model."
        if self.seen.twins.mean_w.std() < FAR_TOO_ALIKE * self.seen.real.mean_w.std():
            return (
                "Its homes are nearly alike, as those of one recording are. Fit on these homes, with --homes."
            )
        if measure == "weather" and not self.has_weather:
            return "Give fit and evaluate the temperature outdoors, with --weather."
        return "Check that it was fitted on these homes, with this --tz and no --epochs. If so, add homes."
