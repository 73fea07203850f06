"""The default recipe's method: segments cut at edges, and a learned schedule of whole uses."""

from dataclasses import dataclass, field, replace

import numpy as np

from cag_runtime.model.manifest import Uses
from cag_training.generators.fitting import train_generators
from cag_training.generators.training import AdversarialTrainer
from cag_training.homes.diary import Diary
from cag_training.homes.roles import Role, assign_roles
from cag_training.method import Learned
from cag_training.recording import Recording
from cag_training.scheduling.schedule import fit_schedule
from cag_training.uses.clustering import Clustering, LevelClusterer
from cag_training.uses.finding import Usage, find_usage
from cag_training.uses.routing import Routing
from cag_training.uses.segmenting import EdgeCutter

FEW_USES = 8
FEW_DAYS = 7


@dataclass(frozen=True)
class EdgeMethod:
    cutter: EdgeCutter = field(default_factory=EdgeCutter)
    clusterer: LevelClusterer = field(default_factory=LevelClusterer)
    trainer: AdversarialTrainer = field(default_factory=AdversarialTrainer)

    def tuned(self, epochs: int | None, segment_length: int | None, clusters: bool) -> "EdgeMethod":
        return EdgeMethod(
            replace(self.cutter, longest=segment_length or self.cutter.longest),
            self.clusterer if clusters else replace(self.clusterer, most=1),
            self.trainer if epochs is None else replace(self.trainer, epochs=epochs),
        )

    def cluster(self, recording: Recording, routing: Routing, seed: int) -> Clustering:
        return self.clusterer(self.cutter(recording, find_usage(recording, routing)).segments, seed)

    def survey(self, recordings: dict[str, Recording], routings: dict[str, Routing]) -> dict[str, Role]:
        return assign_roles(
            recordings, {name: find_usage(r, routings[name]) for name, r in recordings.items()}
        )

    def learn(self, recording: Recording, routing: Routing, role: Role, seed: int, device: str) -> Learned:
        usage = role.usage
        cut = self.cutter(recording, usage)
        clustering = self.clusterer(cut.segments, seed)
        made = train_generators(cut, clustering.labels, usage, self.trainer, seed, device)
        uses = Uses(cut.sizes, cut.sizes * 0.0, made.labels, cut.segments.lengths, np.flatnonzero(cut.smooth))
        schedule, own = None, cut.uses[: len(cut.uses) - role.led]
        if own:
            schedule, uses = fit_schedule(recording, usage, own, uses, role.shared, seed)
        return Learned(
            networks=made.networks,
            clusters=made.clusters,
            schedule=schedule,
            losses=made.losses,
            liveliness=made.liveliness,
            idle=made.idle,
            uses=uses if cut.uses else None,
            companions=role.companions,
            clock=usage.clock,
            warnings=_thin_data(recording, usage),
        )


def _thin_data(recording: Recording, usage: Usage) -> list[str]:
    warnings, count, days = [], len(usage.uses), recording.hours / 24
    if not count:
        warnings.append("it is never on in the data, so it is never on in the model")
    elif usage.idle and count < FEW_USES:
        warnings.append(f"too few uses ({count}) to learn how they vary; generated ones will resemble these")
    if usage.clock and days < FEW_DAYS:
        warnings.append(f"too few days ({days:.1f}) to learn its routine well; record a week or more")
    elif not usage.clock and recording.origin_s is not None:
        warnings.append("too little of any day was recorded to learn a routine from, so it has no clock")
    if usage.clock and (missed := int((~Diary.of(recording).recorded.any(axis=0)).sum())):
        effect = "no use starts in them" if usage.rhythm == "habit" else "it runs on through them"
        warnings.append(f"{missed} hours of the day were never recorded; in the model, {effect}")
    return warnings
