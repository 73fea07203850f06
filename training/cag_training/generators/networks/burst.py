"""The generator of short segments: switching edges, inrush and pulses."""

import torch
from torch import Tensor

from cag_runtime.model.generators import Band
from cag_training.generators.networks.shaped import HEAD_BANDS, HEAD_BYTES, UNIT, SegmentNetwork
from cag_training.uses.clustering import BURST_STEPS

BYTES = HEAD_BYTES + BURST_STEPS


class Burst(SegmentNetwork):
    """Gives a mean and a spread to eight places from a segment's first step to its last."""

    width = BURST_STEPS
    bands = (*HEAD_BANDS, Band(1, stride=1))
    places: Tensor
    own: Tensor

    def __init__(self, clusters: int) -> None:
        super().__init__(clusters, 2 * BURST_STEPS, constants=BURST_STEPS, head_bytes=BYTES)
        self.bias.data[:, BURST_STEPS:] = 0.2
        steps = torch.arange(BURST_STEPS)
        gaps = (torch.arange(BURST_STEPS + 1) - 1).clamp(min=1)  # Between the steps, by the segment's length.
        places = (steps * (BURST_STEPS - 1) / gaps[:, None]).round().clamp(max=BURST_STEPS - 1)
        self.register_buffer("own", torch.eye(BYTES)[HEAD_BYTES:] * UNIT, persistent=False)
        self.register_buffer("places", places.long(), persistent=False)

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        coefficients, level, _, (own,) = self.coefficients(noise.float(), cluster, length, level, [self.own])
        mean, spread, slope = torch.split(coefficients, [BURST_STEPS, BURST_STEPS, 1])
        values: Tensor = mean + spread * own + slope * level
        return values.T.gather(1, self.places.index_select(0, length.clamp(max=BURST_STEPS).long()))
