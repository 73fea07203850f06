"""Training the default recipe's generators against their discriminators."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from cag_training.generators.crops import Batch, Crops
from cag_training.generators.networks.critic import Discriminator, describe
from cag_training.generators.networks.shaped import ShapedNetwork
from cag_training.generators.settings import TrainingSettings

FEWEST_ROWS = 24  # A generator of few clusters needs no full batch.
DISCRIMINATOR_RATE = 0.003


def train(
    pairs: list[tuple[ShapedNetwork, Crops]],
    settings: TrainingSettings,
    rng: np.random.Generator,
    device: str,
) -> dict[str, list[float]]:
    """Train in place, and return the loss curves.

    Every real crop gets two generated twins of the same cluster, level, length and place. The main loss
    is a proper score (CRPS) on each feature of their description: the twins' distance from the real one,
    less half their distance from each other. It is least when they vary as real crops do, so it punishes
    a collapse. The logistic losses of Eq. 6-7 add what no feature describes, as their discriminator also
    reads the steps themselves.
    """
    discriminators = nn.ModuleList(Discriminator(crops.clusters) for _, crops in pairs).to(device)
    weights = [weight for network, _ in pairs for weight in network.to(device).parameters()]
    optimiser = torch.optim.Adam(weights, settings.learning_rate, betas=(0.8, 0.99), fused=True)
    opponent = torch.optim.Adam(
        discriminators.parameters(), DISCRIMINATOR_RATE, betas=(0.5, 0.99), fused=True
    )
    losses: dict[str, list[float]] = {"generator": [], "discriminator": [], "score": []}
    for epoch in range(settings.epochs):
        fading = (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
        optimiser.param_groups[0]["lr"] = settings.learning_rate * fading
        parts = []
        for (network, crops), discriminator in zip(pairs, discriminators, strict=True):
            batch = crops.batch(min(settings.batch, FEWEST_ROWS + 2 * crops.clusters), rng, device)
            parts.append(_losses(network, discriminator, batch, rng))
        fooling, telling, score = torch.cat(parts, 1).mean(1)

        optimiser.zero_grad()
        opponent.zero_grad()
        torch.autograd.backward(telling, inputs=list(discriminators.parameters()), retain_graph=True)
        torch.autograd.backward(score + settings.adversarial_weight * fooling, inputs=weights)
        torch.nn.utils.clip_grad_norm_(weights, 0.5, foreach=True)
        optimiser.step()
        opponent.step()
        for curve, loss in zip(losses.values(), (fooling, telling, score), strict=True):
            curve.append(loss.item())
    for network, _ in pairs:
        network.cpu()
    return losses


def _losses(
    network: ShapedNetwork, discriminator: nn.Module, batch: Batch, rng: np.random.Generator
) -> Tensor:
    """(3, rows): the generator's logistic loss, the discriminator's, and the score."""
    rows, span = batch.blocks.shape
    blocks = batch.blocks.repeat(2, 1)
    each = torch.arange(rows, device=blocks.device).repeat(2).repeat_interleave(span)
    made = network.shape(
        network.noise(blocks, rng), batch.cluster[each], batch.length[each], blocks.ravel(), batch.level[each]
    )
    values = torch.cat([batch.values[None], made.reshape(2, rows, -1)])
    features = describe(values, batch.counts)
    real, twins = features[0].detach(), features[1:]
    score = (twins - real).abs().mean((0, 2)) - (twins[0] - twins[1]).abs().mean(1) / 2
    on_real, on_made = discriminator(values[:2], features[:2], batch)
    return torch.stack([softplus(-on_made), (softplus(-on_real) + softplus(on_made)) / 2, score])
