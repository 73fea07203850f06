"""Training an appliance's generators, side by side, against their shared discriminator."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from cag_runtime.arrays import Floats
from cag_training.fitted import Losses
from cag_training.paper.branches import GanSettings
from cag_training.paper.discriminators import Discriminator
from cag_training.paper.generators import LATENTS, WindowGenerator

START_WITHIN = 0.95  # A generator starts at its cluster's mean, but not so near -1 or 1 that tanh is flat.


def discriminator_loss(on_real: Tensor, on_made: Tensor) -> Tensor:
    """Eq. 6, from logits."""
    return (softplus(-on_real).mean() + softplus(on_made).mean()) / 2


def generator_loss(on_made: Tensor) -> Tensor:
    """Eq. 7, from logits."""
    return softplus(-on_made).mean()


def train_gans(
    generators: list[WindowGenerator], groups: list[Floats], settings: GanSettings, device: str
) -> Losses:
    """Train each generator in place on its group of (windows, points) watts.

    Every draw is made on the CPU, so that a seed gives the same batches on any device.
    """
    reals = [torch.tensor((x - x.min()) / np.ptp(x) * 2 - 1, dtype=torch.float32) for x in groups]
    for generator, real in zip(generators, reals, strict=True):
        generator.level.data = real.mean().clamp(-START_WITHIN, START_WITHIN).atanh()
    discriminator = Discriminator(generators[0].discriminator, generators[0].points, len(generators))
    sides = {"generator": nn.ModuleList(generators).to(device), "discriminator": discriminator.to(device)}
    adam = partial(torch.optim.Adam, lr=settings.learning_rate, betas=settings.betas, fused=True)
    optimisers = {name: adam(side.parameters()) for name, side in sides.items()}
    losses: Losses = {name: [] for name in sides}

    def step(name: str, loss: Tensor) -> None:
        optimisers[name].zero_grad()
        torch.autograd.backward(loss, inputs=list(sides[name].parameters()))
        optimisers[name].step()
        losses[name].append(loss.item())

    rows = math.ceil(settings.batch / len(generators))
    cluster = torch.arange(len(generators), device=device).repeat_interleave(rows)
    for _ in range(settings.epochs):
        real = torch.cat([windows[torch.randint(len(windows), (rows,))] for windows in reals]).to(device)
        made = torch.cat([g.generate(torch.randn(rows, LATENTS).to(device)) for g in generators])
        on_real, on_made = discriminator(torch.cat([real, made.detach()]), cluster.repeat(2)).chunk(2)
        step("discriminator", discriminator_loss(on_real, on_made))
        step("generator", generator_loss(discriminator(made, cluster)))
    sides["generator"].cpu().eval()
    return losses


@torch.no_grad()
def liveliness(generators: list[WindowGenerator], groups: list[Floats]) -> float:
    """The spread among a cluster's generated windows over that among its real ones, pooled in watts.

    Differences between clusters do not count, or a set of collapsed generators would pass for a lively one.
    """
    made = real = 0.0
    for generator, watts in zip(generators, groups, strict=True):
        if np.ptp(watts, axis=0).any():
            probe = generator.generate(torch.randn(GanSettings.batch, LATENTS)).numpy() * np.ptp(watts) / 2
            made += len(watts) * probe.var(axis=0, dtype=float).mean()
            real += len(watts) * watts.var(axis=0, dtype=float).mean()
    return math.sqrt(made / real) if real else 1.0
