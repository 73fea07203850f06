"""The paper's method: windows, clusters of their shapes, a GAN for each, and draws by cluster weight."""

from dataclasses import dataclass, field, replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.generators import Cluster, Standby
from cag_runtime.model.schedules import Windows
from cag_training.fitted import Fitted, unexported
from cag_training.paper.branches import Branch, Cut, GanSettings, block_means
from cag_training.paper.clustering import ShapeClusterer, Sweep
from cag_training.paper.hybrid import HybridBranch
from cag_training.paper.routing import PaperRouter
from cag_training.recording import Recording
from cag_training.uses.routing import Routing

LEAST_LIVELINESS = 0.1  # Generators whose output spreads less than this share of the real one have collapsed.


@dataclass(frozen=True)
class WindowMethod:
    """Its methods are those of the default recipe's `EdgeMethod`."""

    router: PaperRouter = field(default_factory=PaperRouter)
    intermittent: Branch = field(default=Branch("DenseGenerator"))
    # F is 2, so that Table 1's windows of 2,000 samples are its U of 1,000 points.
    continuous: Branch | HybridBranch = field(default=Branch("LstmGenerator", 2000, downsample=2))
    clusterer: ShapeClusterer = field(default_factory=ShapeClusterer)
    trainer: GanSettings = field(default_factory=GanSettings)

    @classmethod
    def baseline(cls, generator: str) -> "WindowMethod":
        """One GAN per appliance, whatever its route, on the paper's windows and budget."""
        return cls(PaperRouter(), Branch(generator), Branch(generator), ShapeClusterer(counts=()))

    def tuned(self, epochs: int | None, segment_length: int | None, clusters: bool) -> "WindowMethod":
        return WindowMethod(
            self.router,
            replace(self.intermittent, length=segment_length or self.intermittent.length),
            replace(self.continuous, length=segment_length or self.continuous.length),
            self.clusterer if clusters else ShapeClusterer(counts=()),
            self.trainer if epochs is None else replace(self.trainer, epochs=epochs),
        )

    def cut(self, recording: Recording, routing: Routing) -> Cut:
        return (self.continuous if routing.route == "continuous" else self.intermittent)(recording)

    def cluster(self, recording: Recording, routing: Routing, seed: int) -> Sweep:
        return self.clusterer.sweep(self.cut(recording, routing).windows, seed)

    def survey(self, recordings: dict[str, Recording], *_: object) -> dict[str, None]:
        return dict.fromkeys(recordings)

    def learn(self, recording: Recording, routing: Routing, role: None, seed: int, device: str) -> Fitted:
        from cag_training.paper.generators import GENERATORS  # Late: `inspect` needs no torch.
        from cag_training.paper.training import liveliness, train_gans

        cut = self.cut(recording, routing)
        labels, length = self.clusterer.sweep(cut.windows, seed).labels, cut.windows.shape[1]
        downsample = min(cut.branch.downsample, length)
        groups = [block_means(cut.windows[labels == k], downsample) for k in range(labels.max() + 1)]
        clusters, varying = _clusters(groups), [group for group in groups if np.ptp(group)]
        generators = [GENERATORS[cut.branch.generator](length, downsample) for _ in varying]
        losses = train_gans(generators, varying, self.trainer, device) if varying else {}
        if cut.spacing:
            clusters.append(Cluster(0.0, np.array([round(cut.baseline_w, 4)])))
        standby = Standby(np.array([len(groups)]), np.ones(1)) if cut.spacing else None
        graphs, schedule = unexported(generators), Windows(length, cut.spacing or length)
        appliance = Appliance(
            {}, graphs, tuple(clusters), standby=standby, schedule=schedule, route=routing.route
        )

        warnings, spread = [], liveliness(generators, varying)
        if length < (asked := cut.branch.length):
            warnings.append(f"its stretches are short, so its windows shrink from {asked} to {length} steps")
        if lone := sum(len(group) == 1 for group in varying):
            warnings.append(f"{lone} of its generators have a single window to learn, so they may copy it")
        if collapsed := spread < LEAST_LIVELINESS:
            warnings.append(
                f"its generators collapsed: their output varies {spread:.0%} as much as the data; "
                "try more --epochs, another --seed, or the default recipe"
            )
        return Fitted.of(appliance, generators, losses, collapsed=collapsed, warnings=warnings)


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
