"""Training the default recipe's generators."""

import numpy as np
import torch
from torch import Tensor, nn

from cag_training.generators.crops import CropBatch, Crops
from cag_training.generators.networks.shaped import ShapedNetwork
from cag_training.generators.settings import TrainingSettings

LAGS = (1, 2, 3, 4, 6, 9, 16, 32)
PARTS = 8  # The outline has so many parts, and so many of the first steps are features of their own.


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
        nn.utils.clip_grad_norm_(weights, 0.5, foreach=True)
        optimiser.step()
        fading.step()
        curve.append(loss.item())
    for network, _ in pairs:
        network.cpu()
    return {"generator": curve}


def _scores(network: ShapedNetwork, batch: CropBatch, rng: np.random.Generator) -> Tensor:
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
    features = _describe(torch.cat([batch.values[None], made.reshape(2, rows, -1)]), batch.counts)
    real, twins = features[0].detach(), features[1:]
    return (twins - real).abs().mean((0, 2)) - (twins[0] - twins[1]).abs().mean(1) / 2


def _describe(values: Tensor, counts: Tensor) -> Tensor:
    """(..., rows, features) from (..., rows, steps), of which each row's first `counts` are real."""
    steps = torch.arange(values.shape[-1], device=values.device)
    counts = counts[:, None]
    inside = (steps < counts).float()
    mean = (values * inside).sum(-1, keepdim=True) / counts
    centred = (values - mean) * inside
    totals = nn.functional.pad(centred.cumsum(-1), (1, 0))
    borders = (torch.arange(PARTS + 1, device=values.device) * counts) // PARTS
    parts = totals.gather(-1, borders.expand(*values.shape[:-1], -1)).diff() / borders.diff().clamp(min=1)

    def average(x: Tensor, lag: int = 0) -> Tensor:
        return x.sum(-1, keepdim=True) / (counts - lag).clamp(min=1)

    def size(x: Tensor) -> Tensor:
        return (x + 0.03).log()

    jumps = [(values[..., lag:] - values[..., :-lag]) * inside[:, lag:] for lag in LAGS]  # Some are empty.
    rough = [size(average(jump.abs(), lag)) for lag, jump in zip(LAGS, jumps, strict=True)]
    squares = centred * centred
    sd = (average(squares) + 1e-4).sqrt()
    rises = jumps[0].relu()
    return torch.cat(
        [
            mean * 2,
            parts * 0.5,
            centred[..., :PARTS] * 0.5,
            *rough,
            2 * (rough[0] - rough[1]),
            2 * (rough[1] - rough[3]),
            size(sd),
            size(average(centred.abs())),
            size((average(jumps[0] * jumps[0], 1) + 1e-4).sqrt()),
            size((average(rises * rises, 1) + 1e-4).sqrt()),
            (average(squares * centred) / (sd + 0.05) ** 3).asinh() * 0.5,
            size(centred.amax(-1, keepdim=True).relu()),
            size(centred.amin(-1, keepdim=True).neg().relu()),
        ],
        -1,
    )
