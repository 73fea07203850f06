"""The default recipe's method: uses cut into segments, programs of phases, and a schedule of whole uses."""

from dataclasses import dataclass, field, replace

import numpy as np

from cag_runtime.arrays import Bools, Ints
from cag_runtime.clock import months_of
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.programs import Program
from cag_runtime.times import DAY_S
from cag_training.diary import Diary
from cag_training.fitted import Fitted, unexported
from cag_training.generators.settings import TrainingSettings
from cag_training.homes.followers import fit_following
from cag_training.homes.survey import Role, survey_home
from cag_training.recording import Recording
from cag_training.scheduling.cycle import fit_cycle
from cag_training.scheduling.evidence import Evidence
from cag_training.scheduling.habit import fit_habit
from cag_training.sessions import fit_parking
from cag_training.uses.clustering import Clustering, LevelClusterer
from cag_training.uses.finding import Usage, find_usage
from cag_training.uses.one_offs import without_one_offs
from cag_training.uses.programs import fit_programs, program_watts, sort_uses
from cag_training.uses.routing import FittedRouter, Routing
from cag_training.uses.segmenting import CutUses, EdgeCutter
from cag_training.uses.standby import find_standby, fit_standby
from cag_training.uses.states import Vocabulary
from cag_training.uses.switching import keeps_its_level, peak_w, with_edges

FEW_USES, FEW_DAYS = 8, 7  # With less, `fit` warns.
NOTABLE_LOSS = 0.05  # Of the energy, in uses that were left out.


@dataclass(frozen=True)
class EdgeMethod:
    cutter: EdgeCutter = field(default_factory=EdgeCutter)
    clusterer: LevelClusterer = field(default_factory=LevelClusterer)
    trainer: TrainingSettings = field(default_factory=TrainingSettings)
    router: FittedRouter = field(default_factory=FittedRouter)

    def tuned(self, epochs: int | None, segment_length: int | None, clusters: bool) -> "EdgeMethod":
        return replace(
            self,
            cutter=replace(self.cutter, longest=segment_length or self.cutter.longest),
            clusterer=self.clusterer if clusters else replace(self.clusterer, most=1),
            trainer=self.trainer if epochs is None else replace(self.trainer, epochs=epochs),
        )

    def cluster(self, recording: Recording, routing: Routing, seed: int) -> Clustering:
        return self.clusterer(without_one_offs(self.cutter(recording, find_usage(recording, routing))), seed)

    def survey(
        self, recordings: dict[str, Recording], routings: dict[str, Routing], weather: DailyWeather | None
    ) -> dict[str, Role]:
        usages = {name: find_usage(recording, routings[name]) for name, recording in recordings.items()}
        return survey_home(recordings, usages, weather)

    def learn(self, recording: Recording, routing: Routing, role: Role, seed: int, device: str) -> Fitted:
        from cag_training.generators.fitting import train_generators  # Late, as `inspect` needs no torch.

        usage, companions = role.usage, role.lead.companions if role.lead else []
        whole = self.cutter(recording, replace(usage, uses=usage.uses + companions))
        cut = without_one_offs(whole)
        clustering, rests = self.clusterer(cut, seed), find_standby(usage)
        made = train_generators(cut, clustering, rests, self.trainer, seed, device)
        kept_energy = cut.energy / max(whole.energy, 1e-9)
        warnings = _thin_data(recording, usage, len(whole.uses), len(cut.uses), kept_energy)
        learned = Appliance(
            route=routing.route,
            generators=unexported(made.networks),
            clusters=made.clusters,
            standby=fit_standby(usage, rests, len(made.clusters) - len(rests)),
            parking=fit_parking([recording]),
            climate=role.setting.climate,
            away=role.setting.away,
            months=tuple(np.unique(months_of(Diary.of(recording).days)).tolist()) if usage.clock else (),
            training={"clock": usage.clock},
        )
        if not cut.uses:
            return Fitted.of(learned, made.networks, made.losses, warnings=warnings)
        vocabulary = Vocabulary.of(cut, clustering)
        learned = replace(
            learned,
            clusters=with_edges(made.clusters, cut, clustering.labels, usage.idle_w),
            affinity=vocabulary.affinity,
            peak_w=peak_w(cut),
            shared_level=1.0,  # A use keeps its level.
            level_steps=round(DAY_S / recording.period_s) * keeps_its_level(cut, clustering.labels),
        )

        def programs_of(chosen: Bools) -> tuple[CutUses, Ints, tuple[Program, ...]]:
            part = cut.select(chosen)
            program_of = sort_uses(part, usage, seed)
            labels = clustering.labels[chosen[cut.owners]]
            return part, program_of, fit_programs(part, labels, program_of, vocabulary, usage)

        led = np.isin([use.start for use in cut.uses], [use.start for use in companions])
        if (~led).sum() >= 2:
            own, program_of, programs = programs_of(~led)
            program_w = program_watts(programs, learned, made.mean_w, usage.idle_w, own, program_of)
            evidence = Evidence(
                recording, usage, role.setting, own, kept_energy, program_of, programs, program_w, seed
            )
            schedule, programs = (fit_habit if usage.rhythm == "habit" else fit_cycle)(evidence)
            learned = replace(learned, schedule=schedule, programs=programs)
        if role.lead and led.any():
            brought, program_of, programs = programs_of(led)
            following = fit_following(role.lead, brought, program_of, len(learned.programs))
            learned = replace(learned, following=following, programs=learned.programs + programs)
        return Fitted.of(learned, made.networks, made.losses, warnings=warnings)


def _thin_data(recording: Recording, usage: Usage, found: int, kept: int, kept_energy: float) -> list[str]:
    warnings, days = [], recording.hours / 24
    if not found:
        warnings.append("it is never on in the data, so it is never on in the model")
    elif not kept:
        warnings.append(f"too few uses ({found}) for any two to be alike, so it is never on in the model")
    elif usage.idle and kept < FEW_USES:
        warnings.append(f"too few uses ({kept}) to learn how they vary; generated ones will resemble these")
    if kept and kept_energy < 1 - NOTABLE_LOSS:
        warnings.append(f"uses unlike any others are left out, with {1 - kept_energy:.0%} of its energy")
    if usage.clock and days < FEW_DAYS:
        warnings.append(f"too few days ({days:.1f}) to learn its routine well; record a week or more")
    elif not usage.clock and recording.origin_s is not None:
        warnings.append("too little of any day was recorded to learn a routine from, so it has no clock")
    by_hour = usage.clock and recording.period_s <= 3600
    if by_hour and (missed := int((~Diary.of(recording).recorded.any(axis=0)).sum())):
        effect = "no use starts in them" if usage.rhythm == "habit" else "it runs on through them"
        warnings.append(f"{missed} hours of the day were never recorded; in the model, {effect}")
    return warnings
