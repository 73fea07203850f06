"""The default recipe's discriminator, and the description of a segment that it judges."""

import torch
from torch import Tensor, nn

from cag_training.generators.crops import Batch

WINDOW, STRIDE, CHANNELS = 8, 2, 16
LAGS = (1, 2, 3, 4, 6, 9, 16, 32)
PARTS = 8
OPENING = 8
FEATURES = PARTS + OPENING + len(LAGS) + 10


def describe(values: Tensor, counts: Tensor) -> Tensor:
    """(..., rows, FEATURES) from (..., rows, steps), of which each row's first `counts` are real."""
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
            centred[..., :OPENING] * 0.5,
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


class Discriminator(nn.Module):
    """One for all of a generator's clusters. It is told the cluster, the level, the length and the place."""

    def __init__(self, clusters: int) -> None:
        super().__init__()
        self.cluster = nn.Embedding(clusters, 64)
        self.cluster.weight.data *= 0.3
        self.told = nn.Linear(3, 64, bias=False)
        # Learned filters over short windows of the steps, and their mean responses at two depths.
        self.filters, self.deeper = nn.Linear(WINDOW, CHANNELS), nn.Linear(4 * CHANNELS, CHANNELS)
        self.entry = nn.Linear(FEATURES + 2 * CHANNELS, 64)
        self.rest = nn.Sequential(nn.LeakyReLU(0.2), nn.Linear(64, 32), nn.LeakyReLU(0.2), nn.Linear(32, 1))

    def forward(self, values: Tensor, features: Tensor, batch: Batch) -> Tensor:
        """(sides, rows) logits, from (sides, rows, steps) and their description."""
        inside = torch.arange(values.shape[-1], device=values.device) < batch.counts[:, None]
        centred = (values - features[..., :1] / 2) * inside
        windows = nn.functional.pad(centred, (WINDOW - STRIDE, 0)).unfold(-1, WINDOW, STRIDE)
        counted = inside[:, ::STRIDE, None]
        shallow = self.filters(windows * 2).relu() * counted
        deep = self.deeper(shallow.reshape(*shallow.shape[:2], -1, 4 * CHANNELS)).relu() * counted[:, ::4]
        responses = shallow.sum(2) / counted.sum(1), deep.sum(2) / counted[:, ::4].sum(1)
        told = torch.stack([batch.level, batch.length.log() / 3, (batch.blocks[:, 0] == 0).float()], 1)
        read = torch.cat([features, *((x + 0.05).log() for x in responses)], -1)
        logits: Tensor = self.rest(self.entry(read) + self.cluster(batch.cluster) + self.told(told))
        return logits[..., 0]
