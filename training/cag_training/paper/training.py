"""Training an appliance's generators, side by side, against their shared discriminator."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from cag_runtime.arrays import Floats
from cag_training.paper.branches import Cut, GanSettings
from cag_training.paper.discriminators import Discriminator
from cag_training.paper.generators import GENERATORS, LATENTS, WindowGenerator

PROBE_WINDOWS = 64  # Per generator, to measure its liveliness.
START_WITHIN = 0.95  # A generator starts at its cluster's mean, but not so near -1 or 1 that tanh is flat.


def discriminator_loss(on_real: Tensor, on_made: Tensor) -> Tensor:
    """Eq. 6, from logits."""
    return (softplus(-on_real).mean() + softplus(on_made).mean()) / 2


def generator_loss(on_made: Tensor) -> Tensor:
    """Eq. 7, from logits."""
    return softplus(-on_made).mean()


def train_gans(
    cut: Cut, groups: list[Floats], settings: GanSettings, device: str
) -> tuple[list[WindowGenerator], dict[str, list[float]]]:
    """A generator for each group of (windows, points) watts, and the loss curves.

    Every draw is made on the CPU, so that a seed gives the same batches on any device.
    """
    reals = [torch.tensor((x - x.min()) / np.ptp(x) * 2 - 1, dtype=torch.float32) for x in groups]
    generators = [GENERATORS[cut.gan.generator](cut.length, cut.downsample) for _ in groups]
    for generator, real in zip(generators, reals, strict=True):
        generator.level.data = real.mean().clamp(-START_WITHIN, START_WITHIN).atanh()
    discriminator = Discriminator(cut.gan.discriminator, generators[0].points, len(generators))
    adam = partial(torch.optim.Adam, lr=settings.learning_rate, betas=settings.betas, fused=True)
    weights = [weight for generator in generators for weight in generator.to(device).parameters()]
    generator_optimiser = adam(weights)
    discriminator_optimiser = adam(discriminator.to(device).parameters())
    rows = math.ceil(settings.batch / len(generators))
    cluster = torch.arange(len(generators), device=device).repeat_interleave(rows)
    losses: dict[str, list[float]] = {"generator": [], "discriminator": []}
    for _ in range(settings.epochs):
        real = torch.cat([windows[torch.randint(len(windows), (rows,))] for windows in reals]).to(device)
        made = torch.cat([g.generate(torch.randn(rows, LATENTS).to(device)) for g in generators])

        on_real, on_made = discriminator(torch.cat([real, made.detach()]), cluster.repeat(2)).chunk(2)
        loss = discriminator_loss(on_real, on_made)
        discriminator_optimiser.zero_grad()
        torch.autograd.backward(loss)
        discriminator_optimiser.step()
        losses["discriminator"].append(loss.item())

        loss = generator_loss(discriminator(made, cluster))
        generator_optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=weights)
        generator_optimiser.step()
        losses["generator"].append(loss.item())
    return [generator.cpu().eval() for generator in generators], losses


@torch.no_grad()
def liveliness(generators: list[WindowGenerator], groups: list[Floats]) -> float:
    """The spread among a cluster's generated windows over that among its real ones, pooled in watts.

    Differences between clusters do not count, or a set of collapsed generators would pass for a lively one.
    """
    made = real = 0.0
    for generator, watts in zip(generators, groups, strict=True):
        if np.ptp(watts, axis=0).any():
            probe = generator.generate(torch.randn(PROBE_WINDOWS, LATENTS)).numpy() * np.ptp(watts) / 2
            made += len(watts) * probe.var(axis=0, dtype=float).mean()
            real += len(watts) * watts.var(axis=0, dtype=float).mean()
    return math.sqrt(made / real) if real else 1.0
