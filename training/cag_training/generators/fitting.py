"""From clustered segments to trained generators, with a scaler for every cluster."""

from dataclasses import dataclass

import numpy as np
import torch

from cag_runtime.arrays import Floats, Ints
from cag_runtime.model.manifest import Cluster
from cag_training.generators.crops import Crops
from cag_training.generators.networks.burst import Burst
from cag_training.generators.networks.flow import TONES, Flow
from cag_training.generators.networks.generator import GeneratorNetwork
from cag_training.generators.networks.shaped import SegmentNetwork, ShapedNetwork
from cag_training.generators.networks.standby import Standby
from cag_training.generators.scalers import fit_scalers
from cag_training.generators.training import AdversarialTrainer
from cag_training.uses.clustering import BURST_STEPS
from cag_training.uses.finding import Usage
from cag_training.uses.segmenting import CutUses, Segments

STEADY_SHARE = 0.9  # Standby is a constant if this share of its samples has one value,
STEADY_ENERGY = 0.005  # and the others hold less than this share of the appliance's energy.
FEWEST_TIMED = 6  # Segments of one length, to believe that a timer sets it.
LENGTH_SD = 0.02, 0.2  # The least and the most by which a segment's length is redrawn.


@dataclass(frozen=True)
class Generators:
    networks: list[GeneratorNetwork]
    clusters: tuple[Cluster, ...]
    idle: int | None
    labels: Ints  # Per segment of the uses.
    losses: dict[str, list[float]]
    liveliness: float  # The generators' spread over the real one, as a median over samples; 0 if collapsed.


def steady_level(usage: Usage) -> float | None:
    """The idle watts, if they are a constant."""
    idle = np.concatenate(usage.idle)
    level = np.quantile(idle, 0.5, method="lower")
    energy = idle.sum(dtype=float) + sum(use.watts.sum(dtype=float) for use in usage.found)
    steady = (idle == level).mean() >= STEADY_SHARE and np.abs(idle - level).sum() <= STEADY_ENERGY * energy
    return float(level) if steady else None


def _with_idle(cut: CutUses, labels: Ints, usage: Usage) -> tuple[Segments, Ints, int | None]:
    """Add the idle runs as segments of one more cluster, which also takes the pauses at a steady level."""
    if not usage.idle:
        return cut.segments, labels, None
    own, level, idle = cut.segments, steady_level(usage), labels.max(initial=-1) + 1
    runs, watts = usage.idle, own.watts
    if level is not None:
        quiet = own.sums(watts > usage.on_above_w) == 0
        paused = quiet & (own.means(watts == np.float32(level)) >= 0.5)
        labels = np.where(paused, idle, labels)
        runs, watts = (
            [np.array([level], np.float32)],
            np.where(np.repeat(paused, own.lengths), np.float32(level), watts),
        )
    lengths = np.r_[own.lengths, [len(run) for run in runs]]
    labels = np.unique(np.r_[labels, [idle] * len(runs)], return_inverse=True)[1]
    return (
        Segments(np.concatenate([watts, *runs]), lengths.cumsum() - lengths, lengths),
        labels,
        int(labels[-1]),
    )


def train_generators(
    cut: CutUses, labels: Ints, usage: Usage, trainer: AdversarialTrainer, seed: int, device: str
) -> Generators:
    segments, labels, idle = _with_idle(cut, labels, usage)
    count, used = int(labels.max()) + 1, len(cut.segments)
    low, high, longest = np.full(count, np.inf), np.zeros(count), np.zeros(count)
    np.minimum.at(low, labels, np.minimum.reduceat(segments.watts, segments.starts))
    np.maximum.at(high, labels, np.maximum.reduceat(segments.watts, segments.starts))
    np.maximum.at(longest, labels, segments.lengths)
    short, resting = longest <= BURST_STEPS, np.arange(count) == idle

    rng = np.random.default_rng(seed)
    pairs: list[tuple[ShapedNetwork, Crops]] = []
    owned: list[Ints] = []
    levels = np.full(len(segments), np.nan)
    for kind, theirs in ((Burst, short & ~resting), (Flow, ~short & ~resting), (Standby, resting)):
        if len(clusters := np.flatnonzero(theirs & (high > low))):
            members = np.isin(labels, clusters)
            crops = Crops(segments.select(members), clusters.searchsorted(labels[members]), kind.width)
            pairs.append((_prepared(kind(len(clusters)), crops), crops))
            owned.append(clusters)
            levels[members] = crops.levels
    losses = trainer(pairs, rng, device) if pairs else {}

    scalers: list[Floats] = [np.array([level]) for level in low]
    generator_of: list[int | None] = [None] * count
    liveliness = np.ones(count)
    for number, ((network, crops), clusters) in enumerate(zip(pairs, owned, strict=True)):
        if isinstance(network, SegmentNetwork):
            theirs = np.where(np.isin(labels, clusters), levels, np.nan)[:used]
            network.share_level(_shared_level(theirs, cut.sizes))
        fitted, liveliness[clusters] = fit_scalers(network, crops, rng)
        for cluster, scaler in zip(clusters, fitted, strict=True):
            scalers[cluster], generator_of[cluster] = scaler, number
    weights = np.bincount(labels[:used], minlength=count) / max(used, 1)
    described = tuple(
        Cluster(round(weights[k], 5), scalers[k], generator_of[k], _length_sd(segments.lengths[labels == k]))
        for k in range(count)
    )
    # Standby is left out: one that is flat but for rare blips is rightly learned as nearly flat.
    typical = float(np.median(np.repeat(liveliness[labels[:used]], cut.segments.lengths))) if used else 1.0
    return Generators([network for network, _ in pairs], described, idle, labels[:used], losses, typical)


def _prepared(network: ShapedNetwork, crops: Crops) -> ShapedNetwork:
    """Start each cluster at its real spread of levels, so that training is about shape."""
    if isinstance(network, SegmentNetwork):
        network.log_length[:, 0] = torch.tensor(crops.log_lengths)
        network.slope.data[:, 0] = torch.tensor(crops.level_slopes)
    if isinstance(network, Flow):
        network.tones[:, 0] = torch.tensor(crops.tones(TONES))
    return network


def _shared_level(levels: Floats, sizes: Ints) -> float:
    """The correlation between the levels of neighbouring segments of a use. NaN marks those to skip."""
    known = ~np.isnan(levels)
    use, levels = np.repeat(np.arange(len(sizes)), sizes)[known], levels[known]
    together = use[1:] == use[:-1]
    return float(np.clip((levels[1:] * levels[:-1])[together].sum() / (together.sum() + 5), 0, 0.95))


def _length_sd(lengths: Ints) -> float:
    """Half the cluster's own spread; or 0 for a phase that a timer sets."""
    logs = np.log(lengths)
    exact = np.abs(logs - np.median(logs)) <= LENGTH_SD[0]
    if exact.sum() >= FEWEST_TIMED and exact.mean() >= 0.6 and np.median(lengths) > 2 * BURST_STEPS:
        return 0.0
    return round(float(np.clip(logs.std() / 2, *LENGTH_SD)), 3)
