"""Training the default recipe's generators."""

import numpy as np
import torch
from torch import Tensor

from cag_training.generators.crops import Batch, Crops
from cag_training.generators.features import describe
from cag_training.generators.networks.shaped import ShapedNetwork
from cag_training.generators.settings import TrainingSettings


def train(
    pairs: list[tuple[ShapedNetwork, Crops]],
    settings: TrainingSettings,
    rng: np.random.Generator,
    device: str,
) -> dict[str, list[float]]:
    """Train in place, and return the loss curve."""
    weights = [weight for network, _ in pairs for weight in network.to(device).parameters()]
    optimiser = torch.optim.Adam(weights, settings.learning_rate, betas=(0.8, 0.99), fused=True)
    fading = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(settings.epochs, 1))
    curve = []
    for _ in range(settings.epochs):
        scores = [
            _scores(network, crops.batch(settings.batch + 2 * crops.clusters, rng, device), rng)
            for network, crops in pairs
        ]
        loss = torch.cat(scores).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(weights, 0.5, foreach=True)
        optimiser.step()
        fading.step()
        curve.append(loss.item())
    for network, _ in pairs:
        network.cpu()
    return {"generator": curve}


def _scores(network: ShapedNetwork, batch: Batch, rng: np.random.Generator) -> Tensor:
    """Per real crop: a proper score (CRPS) of two generated twins with its cluster, level, length and place.

    It is the twins' distance from the real crop in each feature, less half their distance from each other.
    That is least when they vary as real crops do, so it punishes a collapse.
    """
    rows, span = batch.blocks.shape
    blocks = batch.blocks.repeat(2, 1)
    each = torch.arange(rows, device=blocks.device).repeat(2).repeat_interleave(span)
    made = network.shape(
        network.noise(blocks, rng), batch.cluster[each], batch.length[each], blocks.ravel(), batch.level[each]
    )
    features = describe(torch.cat([batch.values[None], made.reshape(2, rows, -1)]), batch.counts)
    real, twins = features[0].detach(), features[1:]
    return (twins - real).abs().mean((0, 2)) - (twins[0] - twins[1]).abs().mean(1) / 2
