"""Training an appliance's generators, side by side, against their shared discriminator."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from cag_training.paper.discriminators import Discriminator
from cag_training.paper.generators import LATENTS, WindowGenerator


def discriminator_loss(on_real: Tensor, on_made: Tensor) -> Tensor:
    """Eq. 6, from logits."""
    return (softplus(-on_real).mean() + softplus(on_made).mean()) / 2


def generator_loss(on_made: Tensor) -> Tensor:
    """Eq. 7, from logits."""
    return softplus(-on_made).mean()


@dataclass(frozen=True)
class GanTrainer:
    """Table 1's settings."""

    epochs: int = 1500  # Steps of one batch.
    batch: int = 32  # Windows, dealt evenly among the clusters, so that more clusters get no larger budget.
    learning_rate: float = 2e-4
    betas: tuple[float, float] = (0.5, 0.999)

    def __call__(
        self,
        generators: list[WindowGenerator],
        reals: list[Tensor],
        discriminator: Discriminator,
        device: str,
    ) -> dict[str, list[float]]:
        """Train in place, and return the loss curves. `reals` holds each cluster's windows, in [-1, 1].

        Every draw is made on the CPU, so that a seed gives the same batches on any device.
        """
        weights = [weight for generator in generators for weight in generator.to(device).parameters()]
        makers = torch.optim.Adam(weights, self.learning_rate, self.betas, fused=True)
        judge = torch.optim.Adam(
            discriminator.to(device).parameters(), self.learning_rate, self.betas, fused=True
        )
        rows = math.ceil(self.batch / len(generators))
        cluster = torch.arange(len(generators), device=device).repeat_interleave(rows)
        losses: dict[str, list[float]] = {"generator": [], "discriminator": []}
        for _ in range(self.epochs):
            real = torch.cat([windows[torch.randint(len(windows), (rows,))] for windows in reals]).to(device)
            made = torch.cat([g.generate(torch.randn(rows, LATENTS).to(device)) for g in generators])

            telling = discriminator_loss(
                *discriminator(torch.cat([real, made.detach()]), cluster.repeat(2)).chunk(2)
            )
            judge.zero_grad()
            torch.autograd.backward(telling)
            judge.step()

            fooling = generator_loss(discriminator(made, cluster))
            makers.zero_grad()
            torch.autograd.backward(fooling, inputs=weights)
            makers.step()
            losses["generator"].append(fooling.item())
            losses["discriminator"].append(telling.item())
        for generator in generators:
            generator.cpu().eval()
        return losses
