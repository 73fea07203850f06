"""From clustered segments to trained generators, with a scaler for every cluster."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from cag_runtime.arrays import Bools, Floats, Ints, totals, unroll
from cag_runtime.draws import Distributions
from cag_runtime.model.generators import Cluster
from cag_training.generators.crops import Crops
from cag_training.generators.networks.burst import Burst
from cag_training.generators.networks.flow import TONES, Flow
from cag_training.generators.networks.generator import GeneratorNetwork
from cag_training.generators.networks.shaped import SegmentNetwork, ShapedNetwork
from cag_training.generators.networks.standby import StandbyNetwork
from cag_training.generators.scalers import fit_scaler
from cag_training.generators.settings import TrainingSettings
from cag_training.generators.training import train
from cag_training.uses.clustering import BURST_STEPS, Clustering
from cag_training.uses.occasions import second_highest
from cag_training.uses.quantiles import fit_real_quantiles
from cag_training.uses.segmenting import CutUses, SegmentedWatts
from cag_training.uses.standby import StandbyLevel


@dataclass(frozen=True)
class Generators:
    networks: list[GeneratorNetwork]
    clusters: tuple[Cluster, ...]
    mean_w: Floats  # Of each cluster, as it is generated.
    losses: dict[str, list[float]]


def train_generators(
    cut: CutUses,
    clustering: Clustering,
    rests: list[StandbyLevel],
    settings: TrainingSettings,
    seed: int,
    device: str,
) -> Generators:
    """For the clusters of the uses' segments, and after those, one for each level of standby."""
    segments, labels, levels = _examples(cut, clustering, rests)
    groups = _clusters_by_network(segments, labels, len(rests))
    pairs = []
    for kind, numbers in groups:
        theirs = np.isin(labels, numbers)
        crops = Crops(segments.select(theirs), numbers.searchsorted(labels[theirs]), kind.width)
        pairs.append((_new_network(kind, crops), crops))
    rng = np.random.default_rng(seed)
    losses = train(pairs, settings, rng, device) if pairs else {}

    # Every cluster begins as a constant, and those that have a generator then get its scaler.
    mean_w = totals(labels, segments.sums(segments.watts)) / totals(labels, segments.lengths)
    of_uses = labels[labels < len(levels) - len(rests)]
    weights = (np.bincount(of_uses, minlength=len(levels)) / max(len(of_uses), 1)).round(4)
    clusters = [Cluster(weights[k], mean_w[[k]].round(4), level_w=level) for k, level in enumerate(levels)]
    for generator, ((_, numbers), (network, crops)) in enumerate(zip(groups, pairs, strict=True)):
        for own_number, k in enumerate(numbers):
            scaler_w, mean_w[k] = fit_scaler(network, crops, own_number, rng)
            clusters[k] = replace(clusters[k], scaler_w=scaler_w, generator=generator)
    mean_w += Distributions([np.zeros(1) if level is None else level for level in levels]).means
    return Generators([network for network, _ in pairs], tuple(clusters), mean_w, losses)


def _examples(
    cut: CutUses, clustering: Clustering, rests: list[StandbyLevel]
) -> tuple[SegmentedWatts, Ints, list[Floats | None]]:
    """The segments to learn from, end to end; their clusters; and each cluster's quantiles of level, if any.

    Where a cluster's segments differ more in level than each varies within itself, their levels are taken
    out, and its generator learns the shape and the texture that are left.
    """
    runs: list[list[Floats]] = []
    quantiles: list[Floats | None] = []
    for cluster in range(clustering.labels.max(initial=-1) + 1):
        members = np.flatnonzero(clustering.members & (clustering.labels == cluster))
        own, lengths = [cut.segments[i] for i in members.tolist()], cut.segments.lengths[members]
        occasions = cut.occasions[cut.owners[members]]
        peaks, levels, spreads = np.array([(x.max(), x.mean(), x.std()) for x in own]).T
        apart = lengths.max() > BURST_STEPS and levels.std() > np.median(spreads) / 2
        quantiles.append(
            fit_real_quantiles(levels.astype(float), occasions, lengths).round(2) if apart else None
        )
        ceiling = np.float32(second_highest(peaks - levels * apart, occasions))
        runs.append([(x - level).clip(max=ceiling) for x, level in zip(own, levels * apart, strict=True)])
    runs += [rest.runs for rest in rests]
    labels, every = unroll(np.array([len(own) for own in runs]))[0], [run for own in runs for run in own]
    segments = SegmentedWatts.end_to_end(np.concatenate(every), np.array([len(run) for run in every]))
    return segments, labels, quantiles + [None] * len(rests)


def _clusters_by_network(
    segments: SegmentedWatts, labels: Ints, standby_levels: int
) -> list[tuple[type[ShapedNetwork], Ints]]:
    """One network for the clusters of bursts, one for the longer ones, and one for each level of standby.

    A constant cluster needs none.
    """
    numbers, of_step = np.arange(labels.max() + 1), labels.repeat(segments.lengths)
    varies = np.array([np.ptp(segments.watts[of_step == k]) > 0 for k in numbers])
    long = totals(labels, segments.lengths > BURST_STEPS) > 0
    standby = numbers >= len(numbers) - standby_levels
    kinds: list[tuple[type[ShapedNetwork], Bools]] = [(Burst, ~long & ~standby), (Flow, long & ~standby)]
    kinds += [(StandbyNetwork, numbers == k) for k in numbers[standby]]
    return [(kind, numbers[theirs & varies]) for kind, theirs in kinds if (theirs & varies).any()]


def _new_network(kind: type[ShapedNetwork], crops: Crops) -> ShapedNetwork:
    """It starts with each cluster's spread of levels and its rhythm, so that training is about shape."""
    if kind is Flow:
        periods, heights = torch.tensor([crops.pulses(cluster) for cluster in range(crops.clusters)]).T
        network: ShapedNetwork = (flow := Flow(crops.clusters, pulsed=bool(heights.any())))
        flow.tones[:, 0] = torch.tensor(crops.tones(TONES))
        if flow.pulses is not None:
            flow.pulses.periods[:, 0], flow.bias.data[:, -1] = periods, heights
    else:
        network = kind(crops.clusters)
    if isinstance(network, SegmentNetwork):
        network.log_length[:, 0] = torch.tensor(crops.log_lengths)
        network.slope.data[:, 0] = torch.tensor(crops.level_slopes)
    return network
