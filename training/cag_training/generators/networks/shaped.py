"""The part that the default recipe's generators share.

Inside them, a tensor of a few values per row is shaped (values, rows): onnxruntime is several times
faster along a long last axis. A product with a transposed side is written `mm`, which exports as one Gemm.
"""

import torch
from torch import Tensor, nn

from cag_runtime.model.generators import NoiseSlice
from cag_training.generators.networks.generator import GeneratorNetwork

UNIT = 12**0.5 / 256  # Brings a byte to a standard deviation of 1.
HEAD_SLICES = (NoiseSlice(1, per="use"), NoiseSlice(1))
HEAD_BYTES = sum(part.size for part in HEAD_SLICES)
LATENTS = 4
HIDDEN = 16


class ShapedNetwork(GeneratorNetwork):
    """Trains on a standardised scale. Its bounds, which come with the scalers, then fit it into [-1, 1]."""

    bounds: Tensor

    def __init__(self, clusters: int) -> None:
        super().__init__(clusters=clusters)
        self.register_buffer("bounds", torch.tensor([1.0, 0.0]).repeat(clusters, 1))  # Factor, offset.

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        """(rows, width), not yet clipped. Training gives `level`, the real segment's own."""
        raise NotImplementedError

    def forward(self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor) -> Tensor:
        return self.shape(noise, cluster, length, block).clamp(-1, 1)


class SegmentNetwork(ShapedNetwork):
    """A small network per cluster, from a segment's level, length and latents to its coefficients.

    The clusters share the layers' weights, which lets rare ones learn from common ones, and keep
    their own biases and level slopes. The level is a normal score within the cluster.
    """

    log_length: Tensor
    mixer: Tensor

    def __init__(self, clusters: int, outputs: int) -> None:
        super().__init__(clusters)
        self.entry = nn.Parameter(torch.randn(HIDDEN, 2 + LATENTS) * 0.25)
        self.exit = nn.Parameter(torch.randn(outputs, HIDDEN) * 0.015)
        self.hidden_bias = nn.Parameter(torch.randn(clusters, HIDDEN) * 0.5)
        self.bias = nn.Parameter(torch.zeros(clusters, outputs))
        self.slope = nn.Parameter(torch.zeros(clusters, 1))
        self.register_buffer("log_length", torch.zeros(clusters, 1))  # Each cluster's mean.
        # From bytes to level and latents.
        self.register_buffer("mixer", torch.zeros(1 + LATENTS, HEAD_BYTES))
        self.mixer[1:, -LATENTS:] = torch.eye(LATENTS) * UNIT
        self.mixer[0, -2 * LATENTS : -LATENTS] = UNIT / LATENTS**0.5  # A sum of bytes is nearly normal.

    def coefficients(
        self, head: Tensor, cluster: Tensor, length: Tensor, level: Tensor | None
    ) -> tuple[Tensor, ...]:
        """From `head`, (rows, HEAD_BYTES) floats: the (outputs, rows) coefficients, a base and a factor.

        The output is to be the base, which holds the level, plus the factor times what the coefficients make.
        """
        table = torch.cat([self.hidden_bias, self.bias, self.slope, self.log_length, self.bounds], 1)
        sizes = [HIDDEN, len(self.exit), 1, 1, 1, 1]
        hidden_bias, bias, slope, log_length, factor, offset = torch.split(
            table.index_select(0, cluster).T, sizes
        )
        drawn, latents = torch.split(self.mixer.mm(head.T), [1, LATENTS])
        level = drawn if level is None else level[None]
        inputs = torch.cat([level, length.log()[None] - log_length, latents])
        hidden = torch.addmm(hidden_bias, self.entry, inputs).relu()
        return torch.addmm(bias, self.exit, hidden), level * slope * factor + offset, factor
