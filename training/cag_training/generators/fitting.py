"""From clustered segments to trained generators, with a scaler for every cluster."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.draws import Laws
from cag_runtime.model.generators import Cluster
from cag_training.generators.crops import Crops
from cag_training.generators.networks.burst import Burst
from cag_training.generators.networks.flow import TONES, Flow
from cag_training.generators.networks.generator import GeneratorNetwork
from cag_training.generators.networks.shaped import SegmentNetwork, ShapedNetwork
from cag_training.generators.networks.standby import Standby
from cag_training.generators.scalers import fit_scalers
from cag_training.generators.settings import TrainingSettings
from cag_training.generators.training import train
from cag_training.uses.clustering import BURST_STEPS, Clustering
from cag_training.uses.laws import fit_smooth_law
from cag_training.uses.segmenting import CutUses, SegmentedWatts
from cag_training.uses.standby import StandbyLevel
from cag_training.uses.witnesses import second_highest


@dataclass(frozen=True)
class Generators:
    networks: list[GeneratorNetwork]
    clusters: tuple[Cluster, ...]
    mean_w: Floats  # Of each cluster, as it is generated.
    losses: dict[str, list[float]]
    liveliness: float  # The generators' spread over the real one, as a median over samples; 0 if collapsed.


def train_generators(
    cut: CutUses,
    clustering: Clustering,
    rests: list[StandbyLevel],
    settings: TrainingSettings,
    seed: int,
    device: str,
) -> Generators:
    """For the clusters of the uses' segments, and after those, one for each level of standby."""
    segments, labels, level_laws = _examples(cut, clustering, rests)
    count, own = int(labels.max()) + 1, labels <= clustering.labels.max(initial=-1)
    low, high, longest = np.full(count, np.inf), np.zeros(count), np.zeros(count)
    np.minimum.at(low, labels, np.minimum.reduceat(segments.watts, segments.starts))
    np.maximum.at(high, labels, np.maximum.reduceat(segments.watts, segments.starts))
    np.maximum.at(longest, labels, segments.lengths)
    short, resting = longest <= BURST_STEPS, np.arange(count) >= count - len(rests)
    families: list[tuple[type[ShapedNetwork], Bools]] = [(Burst, short & ~resting), (Flow, ~short & ~resting)]
    families += [(Standby, np.arange(count) == cluster) for cluster in np.flatnonzero(resting)]

    rng = np.random.default_rng(seed)
    pairs: list[tuple[ShapedNetwork, Crops]] = []
    owned: list[Ints] = []
    levels = np.full(len(segments), np.nan)
    for kind, theirs in families:
        if len(clusters := np.flatnonzero(theirs & (high > low))):
            members = np.isin(labels, clusters)
            crops = Crops(segments.select(members), clusters.searchsorted(labels[members]), kind.width)
            pairs.append((_new_network(kind, crops), crops))
            owned.append(clusters)
            levels[members] = crops.levels
    losses = train(pairs, settings, rng, device) if pairs else {}

    weights = np.bincount(labels[own], minlength=count) / max(own.sum(), 1)
    described = [
        Cluster(round(weights[k], 4), np.array([low[k]]).round(4), level_w=level_laws[k])
        for k in range(count)
    ]
    liveliness, mean_w = np.ones(count), low.copy()
    for number, ((network, crops), clusters) in enumerate(zip(pairs, owned, strict=True)):
        if isinstance(network, SegmentNetwork):
            theirs = np.isin(labels[own], clusters)
            network.share_level(_shared_level(levels[own][theirs], cut.owners[clustering.members][theirs]))
        for cluster, fitted in zip(clusters, fit_scalers(network, crops, rng), strict=True):
            described[cluster] = replace(described[cluster], scaler_w=fitted.scaler_w, generator=number)
            liveliness[cluster], mean_w[cluster] = fitted.liveliness, fitted.mean_w
    mean_w += Laws([np.zeros(1) if law is None else law for law in level_laws]).means
    # Standby is left out: one that is flat but for rare blips is rightly learned as nearly flat.
    typical = np.median(np.repeat(liveliness[labels[own]], segments.lengths[own])) if own.any() else 1.0
    return Generators([network for network, _ in pairs], tuple(described), mean_w, losses, float(typical))


def _examples(
    cut: CutUses, clustering: Clustering, rests: list[StandbyLevel]
) -> tuple[SegmentedWatts, Ints, list[Floats | None]]:
    """The segments to learn from, end to end; their clusters; and each cluster's law of levels, if any.

    Where a cluster's segments differ more in level than each varies within itself, their levels are taken
    out, and its generator learns the shape and the texture that are left.
    """
    members = np.flatnonzero(clustering.members)
    witnesses, labels = cut.witnesses[cut.owners][members], clustering.labels[members]
    runs, laws = [cut.segments[index] for index in members.tolist()], []
    for cluster in range(labels.max(initial=-1) + 1):
        theirs = np.flatnonzero(labels == cluster)
        peaks, levels, spreads = np.array(
            [(runs[i].max(), np.median(runs[i]), runs[i].std()) for i in theirs]
        ).T
        lengths = cut.segments.lengths[members[theirs]]
        apart = lengths.max() > BURST_STEPS and levels.std() > np.median(spreads) / 2
        laws.append(
            fit_smooth_law(levels.astype(float), witnesses[theirs], lengths).round(2) if apart else None
        )
        ceiling = second_highest(peaks - levels * apart, witnesses[theirs])  # What two witnesses reach.
        for index, level in zip(theirs, levels * apart, strict=True):
            runs[index] = (runs[index] - level).clip(max=np.float32(ceiling))
    for rest in rests:
        runs, labels = runs + rest.runs, np.r_[labels, [len(laws)] * len(rest.runs)]
        laws.append(None)
    lengths = np.array([len(run) for run in runs])
    return SegmentedWatts.end_to_end(np.concatenate(runs), lengths), labels, laws


def _new_network(kind: type[ShapedNetwork], crops: Crops) -> ShapedNetwork:
    """It starts with each cluster's spread of levels and its rhythm, so that training is about shape."""
    if kind is Flow:
        periods, heights = torch.tensor([crops.pulses(cluster) for cluster in range(crops.clusters)]).T
        network: ShapedNetwork = Flow.with_rhythms(torch.tensor(crops.tones(TONES)), periods, heights)
    else:
        network = kind(crops.clusters)
    if isinstance(network, SegmentNetwork):
        network.log_length[:, 0] = torch.tensor(crops.log_lengths)
        network.slope.data[:, 0] = torch.tensor(crops.level_slopes)
    return network


def _shared_level(levels: Floats, use: Ints) -> float:
    """The correlation between the levels of neighbouring segments of a use."""
    together = use[1:] == use[:-1]
    return float(np.clip((levels[1:] * levels[:-1])[together].sum() / (together.sum() + 5), 0, 0.95))
