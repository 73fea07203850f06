"""The generator of a standby level that varies. Standby fills most of a day, so this one is lean."""

import torch
from torch import Tensor, nn

from cag_runtime.model.generators import Band
from cag_training.generators.networks.shaped import UNIT, ShapedNetwork

WIDTH = 256
KNOT_STEPS = 32
DRIFT_BLOCKS = 16
WANDER_BYTES = 48


class Standby(ShapedNetwork):
    """One endless segment: straight lines between random knots at three scales, plus noise and spikes."""

    width = WIDTH
    downsample = KNOT_STEPS
    bands = (Band(WIDTH // 8, stride=WIDTH // 8), Band(2, 1), Band(2, 1), Band(2, 1, DRIFT_BLOCKS))
    knots: Tensor
    lines: Tensor
    scales: Tensor

    def __init__(self, clusters: int) -> None:
        super().__init__(clusters)
        # Mean; three scales of knots; uniform noise; spikes, and their rarity.
        self.weights = nn.Parameter(torch.tensor([0.0, 0.2, 0.2, 0.5, 0.3, 0.0, 0.0]))
        count, time = WIDTH // KNOT_STEPS + 1, torch.arange(WIDTH) / WIDTH
        fine = torch.eye(count, WANDER_BYTES) * UNIT
        # Each slower scale has a knot behind and a knot ahead, and each of those is the sum of a word's
        # bytes.
        words = torch.eye(WANDER_BYTES // 8).repeat_interleave(8, 1) * UNIT / 8**0.5
        middle, behind, rise = words[2:4], words[4:5], words[5:] - words[4:5]
        tents = (1 - (time * (count - 1) - torch.arange(count)[:, None]).abs()).clamp(min=0)
        lines = torch.stack([1 - time, time, time**0, time / DRIFT_BLOCKS])
        # Each knot has a line over the block's steps, and a scale.
        fixed = {
            "knots": torch.cat([fine, middle, behind, rise]),
            "lines": torch.cat([tents, lines]),
            "scales": torch.tensor([1] * count + [2, 2, 3, 3]),
        }
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        detail, wander = (part.float() for part in torch.split(noise, [WIDTH, WANDER_BYTES], 1))
        factor, offset = self.bounds[0]
        weights, threshold = self.weights[:-1] * factor, (1.2 + self.weights[-1]).clamp(0, 1.7)
        mean, even, sparse = weights[0], weights[-2], weights[-1]
        knots = self.knots * weights[self.scales, None]
        place = block[None] / DRIFT_BLOCKS
        drifted = knots[-1:].mm(wander.T) * (place - place.floor()) + (mean + offset - 4 * sparse * threshold)
        detail = detail * (even * UNIT) + detail.clamp(min=threshold / UNIT) * (4 * sparse * UNIT)
        lines = torch.cat([self.lines, self.lines[-2:-1]])
        return torch.addmm(detail, torch.cat([knots.mm(wander.T), drifted]).T, lines)
