"""Training an appliance's generators, side by side, against their shared discriminator."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from cag_runtime.arrays import Floats
from cag_training.paper.branches import Cut, GanSettings
from cag_training.paper.discriminators import DISCRIMINATORS, Discriminator
from cag_training.paper.generators import GENERATORS, LATENTS, WindowGenerator

PROBE_WINDOWS = 64  # Per generator, to measure its liveliness.
START_WITHIN = 0.95  # A generator starts at its cluster's mean, but not so near -1 or 1 that tanh is flat.


def discriminator_loss(on_real: Tensor, on_made: Tensor) -> Tensor:
    """Eq. 6, from logits."""
    return (softplus(-on_real).mean() + softplus(on_made).mean()) / 2


def generator_loss(on_made: Tensor) -> Tensor:
    """Eq. 7, from logits."""
    return softplus(-on_made).mean()


class Trained(NamedTuple):
    generators: list[WindowGenerator]
    losses: dict[str, list[float]]
    liveliness: float


def train_gans(cut: Cut, groups: list[Floats], settings: GanSettings, device: str) -> Trained:
    """A generator for each group of (windows, points) watts."""
    reals = [_scaled(group) for group in groups]
    generators, losses = [_new_generator(cut, real) for real in reals], {}
    if generators:
        discriminator = DISCRIMINATORS[cut.gan.discriminator](generators[0].points, len(generators))
        losses = _train(generators, reals, discriminator, settings, device)
    return Trained(generators, losses, liveliness(generators, groups))


def _train(
    generators: list[WindowGenerator],
    reals: list[Tensor],
    discriminator: Discriminator,
    settings: GanSettings,
    device: str,
) -> dict[str, list[float]]:
    """Train in place, and return the loss curves. `reals` holds each cluster's windows, in [-1, 1].

    Every draw is made on the CPU, so that a seed gives the same batches on any device.
    """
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
    for generator in generators:
        generator.cpu().eval()
    return losses


def _scaled(watts: Floats) -> Tensor:
    return torch.tensor((watts - watts.min()) / np.ptp(watts) * 2 - 1, dtype=torch.float32)


def _new_generator(cut: Cut, real: Tensor) -> WindowGenerator:
    generator = GENERATORS[cut.gan.generator](width=cut.length, downsample=cut.downsample)
    generator.level.data = real.mean().clamp(-START_WITHIN, START_WITHIN).atanh()
    return generator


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
