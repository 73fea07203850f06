"""Training the default recipe's generators against their shared discriminator."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from cag_training.generators.crops import Batch, Crops
from cag_training.generators.networks.critic import Critic, describe
from cag_training.generators.networks.shaped import ShapedNetwork
from cag_training.generators.settings import TrainingSettings

FEWEST_ROWS = 24  # A generator of few clusters needs no full batch.


@dataclass(frozen=True)
class AdversarialTrainer:
    """The logistic losses of Eq. 6-7, steadied by a proper score on each feature of the description.

    Every real crop gets two generated twins of the same cluster, level, length and place. The score
    (CRPS) is their distance from the real one less half their distance from each other. It is least
    when they vary as real crops do, so it punishes a collapse where the logistic loss alone would not.
    """

    settings: TrainingSettings

    def __call__(
        self, pairs: list[tuple[ShapedNetwork, Crops]], rng: np.random.Generator, device: str
    ) -> dict[str, list[float]]:
        """Train in place, and return the loss curves."""
        firsts = np.cumsum([0, *(crops.clusters for _, crops in pairs)]).tolist()
        critic = Critic(firsts[-1]).to(device)
        weights = [weight for network, _ in pairs for weight in network.to(device).parameters()]
        makers = torch.optim.Adam(weights, self.settings.learning_rate, betas=(0.8, 0.99), fused=True)
        judge = torch.optim.Adam(critic.parameters(), 0.003, betas=(0.5, 0.99), fused=True)
        losses: dict[str, list[float]] = {"generator": [], "discriminator": [], "score": []}
        for epoch in range(self.settings.epochs):
            makers.param_groups[0]["lr"] = (
                self.settings.learning_rate * (1 + math.cos(math.pi * epoch / self.settings.epochs)) / 2
            )
            batches = [
                crops.batch(min(self.settings.batch, FEWEST_ROWS + 2 * crops.clusters), rng, device)
                for _, crops in pairs
            ]
            described = [
                _describe_all(pair[0], batch, rng) for pair, batch in zip(pairs, batches, strict=True)
            ]
            features = torch.cat(described, 1)
            cluster = torch.cat(
                [batch.cluster + first for batch, first in zip(batches, firsts, strict=False)]
            )
            conditions = torch.cat([_conditions(batch) for batch in batches])

            real, made = features[0].detach(), features[1:]
            score = (made - real).abs().mean() - (made[0] - made[1]).abs().mean() / 2
            fooling = softplus(-critic(made[0], cluster, conditions)).mean()
            makers.zero_grad()
            torch.autograd.backward(score + self.settings.adversarial_weight * fooling, inputs=weights)
            torch.nn.utils.clip_grad_norm_(weights, 0.5, foreach=True)
            makers.step()

            on_real, on_made = critic(features[:2].detach(), cluster, conditions)
            telling = (softplus(-on_real).mean() + softplus(on_made).mean()) / 2
            judge.zero_grad()
            torch.autograd.backward(telling)
            judge.step()
            for curve, loss in zip(losses.values(), (fooling, telling, score), strict=True):
                curve.append(loss.item())
        for network, _ in pairs:
            network.cpu()
        return losses


def _describe_all(network: ShapedNetwork, batch: Batch, rng: np.random.Generator) -> Tensor:
    """(3, rows, features): the real crops, then each one's two twins."""
    rows, span = batch.blocks.shape
    blocks = batch.blocks.repeat(2, 1)
    each = torch.arange(rows, device=blocks.device).repeat(2).repeat_interleave(span)
    made = network.shape(
        network.noise(blocks, rng), batch.cluster[each], batch.length[each], blocks.ravel(), batch.level[each]
    )
    values = torch.cat([batch.values[None], made.reshape(2, rows, -1)])
    return describe(values, batch.counts)


def _conditions(batch: Batch) -> Tensor:
    return torch.stack([batch.level, batch.length.log() / 3, (batch.blocks[:, 0] == 0).float()], 1)
