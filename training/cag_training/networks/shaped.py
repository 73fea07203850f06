"""The part that the default recipe's two generators share."""

import torch
from torch import Tensor, nn

from cag_runtime.manifest import Band
from cag_training.networks.generator import GeneratorNetwork, unit_noise

HEAD_BANDS = (Band(1, per="use"), Band(1))
HEAD_BYTES = 16
LATENTS = 4
HIDDEN = 32


class ShapedNetwork(GeneratorNetwork):
    """A small network per cluster, from a segment's level, length and latents to its coefficients.

    The clusters share the hidden layer's weights, which lets rare ones learn from common ones, and
    keep their own biases and level slopes. The level is a normal score within the cluster. Training
    gives the real segment's own. Sampling draws it, in part per use, as levels move together in a use.
    """

    sharing: Tensor
    typical: Tensor
    bounds: Tensor
    mixer: Tensor

    def __init__(self, clusters: int, outputs: int) -> None:
        super().__init__(clusters=clusters)
        self.entry = nn.Linear(2 + LATENTS, HIDDEN, bias=False)
        self.exit = nn.Linear(HIDDEN, outputs, bias=False)
        self.hidden_bias = nn.Parameter(torch.randn(clusters, HIDDEN) * 0.5)
        self.bias = nn.Parameter(torch.zeros(clusters, outputs))
        self.slope = nn.Parameter(torch.zeros(clusters, 1))
        self.exit.weight.data *= 0.1
        # Per cluster: the weights of the use's draw and of the segment's own in its level.
        self.register_buffer("sharing", torch.tensor([0.0, 1.0]).repeat(clusters, 1))
        # Per cluster: its mean log length, and 0 if it is the idle one, whose segment has no start or end.
        self.register_buffer("typical", torch.tensor([0.0, 1.0]).repeat(clusters, 1))
        # Per cluster: the factor and the offset that bring its values into [-1, 1].
        self.register_buffer("bounds", torch.tensor([1.0, 0.0]).repeat(clusters, 1))
        mixer = torch.zeros(HEAD_BYTES, 2 + LATENTS)  # Sums of uniforms are nearly normal.
        mixer[:8, 0], mixer[8:12, 1], mixer[12:, 2:] = 8**-0.5, 0.5, torch.eye(LATENTS)
        self.register_buffer("mixer", mixer, persistent=False)

    def coefficients(
        self, noise: Tensor, cluster: Tensor, length: Tensor, level: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The coefficients, the level's share of the output, and 1 for rows that are not idle."""
        by_use, own, latents = (unit_noise(noise[:, :HEAD_BYTES]) @ self.mixer).split([1, 1, LATENTS], 1)
        log_length, bounded = self.typical[cluster].split(1, 1)
        if level is None:
            use_weight, own_weight = self.sharing[cluster].split(1, 1)
            level = by_use * use_weight + own * own_weight
        inputs = torch.cat([level, length.log()[:, None] - log_length, latents], 1) * bounded
        hidden = torch.relu(self.entry(inputs) + self.hidden_bias[cluster])
        return self.exit(hidden) + self.bias[cluster], level * bounded * self.slope[cluster], bounded

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        """(rows, width), on the standardised scale that training works in."""
        raise NotImplementedError

    def forward(self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor) -> Tensor:
        factor, offset = self.bounds[cluster].split(1, 1)
        return (self.shape(noise, cluster, length, block) * factor + offset).clamp(-1, 1)
