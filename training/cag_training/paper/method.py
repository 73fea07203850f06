"""The paper's method: windows, clusters of their shapes, a GAN for each, and draws by cluster weight."""

from dataclasses import dataclass, field, replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.model.generators import Cluster, Standby
from cag_runtime.model.manifest import Appliance
from cag_runtime.model.schedules import Windows
from cag_training.method import Learned, unexported
from cag_training.paper.branches import Cut, Gan, GanSettings, PlainBranch, SlowBranch
from cag_training.paper.clustering import ShapeClusterer
from cag_training.paper.hybrid import HybridBranch
from cag_training.paper.windows import block_means, stacked
from cag_training.recording import Recording
from cag_training.uses.clustering import Clustering
from cag_training.uses.routing import Routing


@dataclass(frozen=True)
class WindowMethod:
    intermittent: PlainBranch = field(default_factory=PlainBranch)
    continuous: PlainBranch | SlowBranch | HybridBranch = field(default_factory=SlowBranch)
    clusterer: ShapeClusterer = field(default_factory=ShapeClusterer)
    trainer: GanSettings = field(default_factory=GanSettings)

    @classmethod
    def baseline(cls, gan: Gan) -> "WindowMethod":
        """One GAN per appliance, whatever its route, on the paper's windows and budget."""
        return cls(PlainBranch(gan), PlainBranch(gan), ShapeClusterer(counts=()))

    def tuned(self, epochs: int | None, segment_length: int | None, clusters: bool) -> "WindowMethod":
        return WindowMethod(
            self.intermittent.with_length(segment_length) if segment_length else self.intermittent,
            self.continuous.with_length(segment_length) if segment_length else self.continuous,
            self.clusterer if clusters else ShapeClusterer(counts=()),
            self.trainer if epochs is None else replace(self.trainer, epochs=epochs),
        )

    def cut(self, recording: Recording, routing: Routing) -> Cut:
        return (self.continuous if routing.route == "continuous" else self.intermittent)(recording)

    def cluster(self, recording: Recording, routing: Routing, seed: int) -> Clustering:
        return self.clusterer.sweep(stacked(self.cut(recording, routing).windows), seed).best

    def survey(
        self, recordings: dict[str, Recording], routings: dict[str, Routing], weather: object
    ) -> dict[str, None]:
        return dict.fromkeys(recordings)

    def learn(self, recording: Recording, routing: Routing, role: None, seed: int, device: str) -> Learned:
        from cag_training.paper.training import liveliness, train_gans  # Late: `inspect` needs no torch.

        cut = self.cut(recording, routing)
        windows = stacked(cut.windows)
        labels = self.clusterer.sweep(windows, seed).best.labels
        groups = [block_means(windows[labels == k], cut.downsample) for k in range(labels.max() + 1)]
        clusters, varying = _clusters(groups), [group for group in groups if np.ptp(group)]
        generators, losses = train_gans(cut, varying, self.trainer, device) if varying else ([], {})
        if cut.spacing:
            clusters.append(Cluster(0.0, np.array([round(cut.baseline_w, 4)])))
        standby = Standby(np.array([len(groups)]), np.ones(1)) if cut.spacing else None
        schedule = Windows(cut.length, cut.spacing or cut.length)
        graphs, warnings = unexported(generators), _warnings(cut, varying)
        appliance = Appliance(routing.route, {}, graphs, tuple(clusters), standby=standby, schedule=schedule)
        return Learned(appliance, list(generators), losses, warnings, liveliness(generators, varying))


def _clusters(groups: list[Floats]) -> list[Cluster]:
    """Each with its share of the windows, and a scaler from its least to its most watts."""
    clusters, total, generators = [], sum(map(len, groups)), 0
    for group in groups:
        weight, scaler_w = len(group) / total, np.array([group.min(), group.max()], float)
        if np.ptp(group):
            clusters.append(Cluster(weight, scaler_w, generators))
            generators += 1
        else:
            clusters.append(Cluster(weight, scaler_w[:1]))
    return clusters


def _warnings(cut: Cut, varying: list[Floats]) -> list[str]:
    warnings = []
    if cut.length < cut.asked_length:
        warnings.append(
            f"its stretches are short, so its windows shrink from {cut.asked_length} to {cut.length} steps"
        )
    if lone := sum(len(group) == 1 for group in varying):
        warnings.append(
            f"a single window is all that {lone} of its generators can learn, so they may copy it"
        )
    return warnings
