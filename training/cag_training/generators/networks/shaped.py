"""The part that the default recipe's generators share.

Inside them, a tensor of a few values per row is shaped (values, rows): onnxruntime is several times
faster along a long last axis. A product with a transposed side is written `mm`, which exports as one Gemm.
Each step of a graph costs a microsecond however few its rows. So as much as can be is done to the weights,
which export works out once.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cag_runtime.model.generators import Band
from cag_training.generators.networks.generator import GeneratorNetwork

UNIT = 12**0.5 / 256  # Brings a byte to a standard deviation of 1.
HEAD_BANDS = (Band(1, per="use"), Band(1))
HEAD_BYTES = 16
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


class Coefficients(NamedTuple):
    values: Tensor  # (outputs + 1, rows), within the bounds. The last is the weight of the level.
    level: Tensor  # (1, rows)
    log_length: Tensor  # (1, rows)
    drawn: list[Tensor]  # (values, rows) for each of the `mixers` that were given.


class SegmentNetwork(ShapedNetwork):
    """A small network per cluster, from a segment's level, length and latents to its coefficients.

    The clusters share the layers' weights, which lets rare ones learn from common ones, and keep
    their own biases and level slopes. The level is a normal score within the cluster. Sampling draws
    it in part per use, because the levels of a use move together.
    """

    log_length: Tensor
    mixer: Tensor
    constant: Tensor
    first_bytes: Tensor

    def __init__(self, clusters: int, outputs: int, constants: int, head_bytes: int) -> None:
        """The first outputs are `constants`: each is added to some steps as it is."""
        super().__init__(clusters)
        self.register_buffer("constant", (torch.arange(outputs + 1) < constants).float(), persistent=False)
        self.register_buffer("first_bytes", torch.eye(HEAD_BYTES, head_bytes), persistent=False)
        self.entry = nn.Parameter(torch.randn(HIDDEN, 2 + LATENTS) * 0.25)
        self.exit = nn.Parameter(torch.randn(outputs, HIDDEN) * 0.015)
        self.hidden_bias = nn.Parameter(torch.randn(clusters, HIDDEN) * 0.5)
        self.bias = nn.Parameter(torch.zeros(clusters, outputs))
        self.slope = nn.Parameter(torch.zeros(clusters, 1))
        self.register_buffer("log_length", torch.zeros(clusters, 1))  # Each cluster's mean.
        self.register_buffer(
            "mixer", torch.zeros(1 + LATENTS, HEAD_BYTES)
        )  # From bytes to level and latents.
        self.mixer[1:, -LATENTS:] = torch.eye(LATENTS) * UNIT
        self.share_level(0)

    def share_level(self, share: float) -> None:
        """Set the correlation between levels within a use. A sum of uniform bytes is nearly normal."""
        self.mixer[0, :8], self.mixer[0, 8:12] = UNIT * (share / 8) ** 0.5, UNIT * ((1 - share) / 4) ** 0.5

    def coefficients(
        self, head: Tensor, cluster: Tensor, length: Tensor, level: Tensor | None, mixers: list[Tensor]
    ) -> Coefficients:
        """`head` is (rows, bytes) as floats, and begins with the HEAD_BYTES.

        `mixers` are (values, bytes): further sums of its bytes, which cost least if drawn with the level.
        """
        factor, offset = torch.split(self.bounds, 1, 1)
        table = [
            self.hidden_bias - self.log_length * self.entry[:, 1],  # Centres the length on its cluster's.
            torch.cat([self.bias, self.slope], 1) * factor + offset * self.constant,
            factor,
        ]
        hidden_bias, bias, factor = torch.split(
            torch.cat(table, 1).index_select(0, cluster).T, [HIDDEN, len(self.constant), 1]
        )
        own = self.mixer.mm(self.first_bytes)
        sizes = [1, LATENTS, *(len(mixer) for mixer in mixers)]
        own_level, latents, *drawn = torch.split(torch.cat([own, *mixers]).mm(head.T), sizes)
        level, log_length = own_level if level is None else level[None], length.log()[None]
        hidden = torch.addmm(hidden_bias, self.entry, torch.cat([level, log_length, latents])).relu()
        exit = torch.cat([self.exit, self.exit[:1] * 0])
        return Coefficients(torch.addmm(bias, exit, hidden * factor), level, log_length, drawn)
