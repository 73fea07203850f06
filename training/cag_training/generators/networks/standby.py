"""The generator of a standby level that varies. Standby fills most of a day, so this one is lean."""

import torch
from torch import Tensor, nn

from cag_runtime.model.generators import NoiseSlice
from cag_training.generators.networks.shaped import UNIT, ShapedNetwork

WIDTH = 256
KNOT_STEPS = 32
DRIFT_BLOCKS = 16


class StandbyNetwork(ShapedNetwork):
    """One endless segment: straight lines between random knots at three scales, plus noise and spikes."""

    width = WIDTH
    downsample = KNOT_STEPS
    slices = (
        NoiseSlice(WIDTH // 8, stride=WIDTH // 8),
        NoiseSlice(2, 1),
        NoiseSlice(2, 1),
        NoiseSlice(2, 1, DRIFT_BLOCKS),
    )
    knots: Tensor
    lines: Tensor

    def __init__(self, clusters: int) -> None:
        super().__init__(clusters)
        # Mean; three scales of knots; uniform noise; spikes, and their rarity.
        self.weights = nn.Parameter(torch.tensor([0.0, 0.2, 0.2, 0.5, 0.3, 0.0, 0.0]))
        count, time = WIDTH // KNOT_STEPS + 1, torch.arange(WIDTH) / WIDTH
        knots = torch.zeros(count + 4, 48)  # From bytes to the fine knots, then two for each slower scale.
        knots[:count, :count] = torch.eye(count) * UNIT
        for row in range(4):
            knots[count + row, 16 + 8 * row : 24 + 8 * row] = UNIT / 8**0.5
        tents = (1 - (time * (count - 1) - torch.arange(count)[:, None]).abs()).clamp(min=0)
        self.register_buffer("knots", knots, persistent=False)
        self.register_buffer("lines", torch.cat([tents, torch.stack([1 - time, time])]), persistent=False)

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        detail, wander = (part.float() for part in torch.split(noise, [WIDTH, 48], 1))
        factor, offset = self.bounds[0]
        mean, fine, middle, slow, even, sparse = self.weights[:-1] * factor
        threshold = (1.2 + self.weights[-1]).clamp(0, 1.7)
        knots, ends, behind, ahead = torch.split(self.knots.mm(wander.T), [len(self.knots) - 4, 2, 1, 1])
        place = block[None] / DRIFT_BLOCKS
        place = place - place.floor()
        drift = behind + (ahead - behind) * torch.cat([place, place + 1 / DRIFT_BLOCKS])
        ends = ends * middle + drift * slow + (mean + offset - 4 * sparse * threshold)
        detail = detail * (even * UNIT) + detail.clamp(min=threshold / UNIT) * (4 * sparse * UNIT)
        return torch.addmm(detail, torch.cat([knots * fine, ends]).T, self.lines)
