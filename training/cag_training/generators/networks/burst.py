"""The generator of short segments: switching edges, inrush and pulses."""

import torch
from torch import Tensor

from cag_runtime.model.generators import NoiseSlice
from cag_training.generators.networks.shaped import HEAD_BYTES, HEAD_SLICES, UNIT, SegmentNetwork
from cag_training.uses.clustering import BURST_STEPS


class Burst(SegmentNetwork):
    """Gives a mean and a spread to eight places from a segment's first step to its last."""

    width = BURST_STEPS
    slices = (*HEAD_SLICES, NoiseSlice(1, stride=1))
    places: Tensor

    def __init__(self, clusters: int) -> None:
        super().__init__(clusters, 2 * BURST_STEPS)
        self.bias.data[:, BURST_STEPS:] = 0.2
        steps = torch.arange(BURST_STEPS)
        places = (steps * (BURST_STEPS - 1) / steps.clamp(min=1)[:, None]).round().clamp(max=BURST_STEPS - 1)
        self.register_buffer("places", places.long(), persistent=False)  # By the last step, then the step.

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        head, own = torch.split(noise.float(), [HEAD_BYTES, BURST_STEPS], 1)
        coefficients, base, factor = self.coefficients(head, cluster, length, level)
        mean, spread = torch.split(coefficients, BURST_STEPS)
        values: Tensor = base + factor * (mean + spread * own.T * UNIT)
        return values.T.gather(1, self.places.index_select(0, (length - 1).clamp(max=BURST_STEPS - 1).long()))
