"""The generator of long segments: a slow path that is continuous in level, plus fine detail."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cag_runtime.model.generators import NoiseSlice
from cag_training.generators.networks.shaped import HEAD_BYTES, HEAD_SLICES, LATENTS, UNIT, SegmentNetwork

WIDTH = 32
DECAYS = (1.0, 3.0, 10.0, 30.0, 120.0)  # Steps. Inrush and warming up are sums of these.
TONES = 3  # Steady oscillations, such as a drum that turns back and forth.
DRIFT_BLOCKS = 8  # Between the knots of the slowest noise.


class Scale(NamedTuple):
    """Impulses every `spacing` steps, each spread by a kernel of `reach` steps."""

    spacing: int
    reach: int
    columns: list[int]  # The bytes that serve as a block's impulses, in order of time.


# Each slice holds the block's own words and the one before, so that a kernel runs on into the next block.
DETAIL_SLICES = (NoiseSlice(5, stride=4), NoiseSlice(2, stride=1), NoiseSlice(2, stride=1))
DETAIL_BYTES = sum(part.size for part in DETAIL_SLICES)
SCALES = (
    Scale(1, 8, list(range(40))),
    Scale(4, 16, list(range(40, 56))),
    Scale(16, 48, [56, 57, 64, 65]),
    Scale(32, 64, [58, 66]),
)


def _kernel_layout() -> tuple[Tensor, Tensor, list[Tensor]]:
    """Which kernel entry joins each byte to each step (0 for none), each scale's bytes, and tent kernels."""
    taps = torch.zeros(DETAIL_BYTES, WIDTH, dtype=torch.int64)
    members, kernels = torch.zeros(len(SCALES), DETAIL_BYTES), [torch.zeros(1)]
    for number, (spacing, reach, columns) in enumerate(SCALES):
        lag = torch.arange(WIDTH) - (WIDTH - spacing * torch.arange(len(columns), 0, -1))[:, None]
        taps[columns] = torch.where((lag >= 0) & (lag < reach), lag + sum(map(len, kernels)), 0)
        members[number, columns] = 1
        kernels.append((1 - (torch.arange(reach) + 1 - spacing).abs() / spacing).clamp(min=0))
    return taps, members, kernels


class Pulses(nn.Module):
    """Trains of rectangular pulses from 0 to 1, with a period and a width for each cluster."""

    periods: Tensor

    def __init__(self, clusters: int) -> None:
        super().__init__()
        self.register_buffer("periods", torch.ones(clusters, 1))  # In steps, as the widths are.
        self.widths = nn.Parameter(torch.ones(clusters, 1))

    def forward(self, cluster: Tensor, first_step: Tensor) -> Tensor:
        """(WIDTH, rows). A step that a pulse begins or ends in holds its share of the pulse."""
        period, width = (x.index_select(0, cluster).T for x in (self.periods, self.widths))
        cycles = (first_step + torch.arange(WIDTH, device=cluster.device)[:, None]) / period
        from_pulse = (cycles - cycles.round()).abs() * period
        return ((width + 1) / 2 - from_pulse).clamp(0, 1)


class Flow(SegmentNetwork):
    """A segment of any length, as a sum of paths that each run on unbroken from block to block.

    The network sets their weights. The slow path is a trend, decays from the segment's start, tones
    and a drift; a cluster with a rhythm also has a train of pulses. The detail is noise at four
    scales, through learned kernels. Its impulses have a uniform part, and a sparse part for spikes or dips.
    """

    width = WIDTH
    downsample = WIDTH
    slices = (*HEAD_SLICES, *DETAIL_SLICES, NoiseSlice(2, stride=1, blocks=DRIFT_BLOCKS))
    tones: Tensor
    taps: Tensor
    members: Tensor
    tent: Tensor
    paths: Tensor
    fading: Tensor
    knots: Tensor

    def __init__(self, clusters: int, pulsed: bool = False) -> None:
        scales = len(SCALES)
        # The first values of: trend (3), decays, tones, drift, uniform and sparse noise, and pulses.
        starts = [[0.0], [0.0], [0.0], [0.0] * len(DECAYS), [0.1] * TONES, [0.1], [0.2] * scales]
        starts += [[0.0] * scales, [0.0] * pulsed]
        self._sizes = [len(group) for group in starts]
        super().__init__(clusters, sum(self._sizes))
        self.bias.data[:] = torch.tensor([value for group in starts for value in group])
        self.arguments["pulsed"] = pulsed
        self.pulses = Pulses(clusters) if pulsed else None
        taps, members, kernels = _kernel_layout()
        self.kernels = nn.Parameter(torch.cat(kernels[1:-1]))
        self.rarity = nn.Parameter(torch.zeros(()))
        self.register_buffer("tones", torch.ones(TONES, 1))  # Radians per step.
        steps, decays = torch.arange(WIDTH), torch.tensor(DECAYS)[:, None]
        knots = torch.zeros(2, 16)  # From the drift's bytes to its knot behind, and its rise to the next.
        knots[0, :4], knots[1, :4], knots[1, 8:12] = UNIT / 2, -UNIT / 2, UNIT / 2
        fixed = {
            "taps": taps,
            "members": members,
            "tent": kernels[-1],  # The widest kernel is not learned, which keeps the level continuous.
            "paths": torch.cat([(steps / WIDTH) ** torch.arange(3)[:, None], (-steps / decays).exp()]),
            "fading": -WIDTH / decays,
            "knots": knots,
        }
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        head, detail, wander = (
            part.float() for part in torch.split(noise, [HEAD_BYTES, DETAIL_BYTES, 16], 1)
        )
        coefficients, base, factor = self.coefficients(head, cluster, length, level)
        constant, linear, square, decay, tone, drift, even, sparse, height = torch.split(
            coefficients * factor, self._sizes
        )
        block = block[None]

        # The trend is a parabola in x, which runs from -1 to 1 through the segment.
        pace = (2 * WIDTH) / length[None]
        x, place = block * pace - 1, block / DRIFT_BLOCKS
        behind, rise = torch.split(drift * self.knots.mm(wander.T), 1)
        phase = head.T[-TONES:] * 2.4 + block * (self.tones * WIDTH)
        threshold = (1.2 + self.rarity).clamp(0, 1.7)  # Unit noise ends at the root of 3.
        slow = [
            base + constant + x * (linear + x * square) + behind + rise * (place - place.floor()),
            pace * (linear + 2 * x * square) + rise / DRIFT_BLOCKS,
            pace * pace * square,
            decay * (block * self.fading).clamp(min=-30).exp() * 2,
            tone * phase.cos(),
            tone * phase.sin(),
        ]

        cut, members = threshold / UNIT, self.members * UNIT
        impulses = detail * even.T.mm(members) + (detail - cut).relu() * sparse.T.mm(members * 4)
        synthesis = torch.cat([self.tent[:1] * 0, self.kernels, self.tent])[self.taps]
        angles = self.tones * torch.arange(WIDTH, device=noise.device)
        paths = torch.cat([self.paths, angles.cos(), -angles.sin()])
        values = torch.addmm(torch.cat(slow).T.mm(paths), impulses, synthesis)
        if self.pulses is not None:
            values = values + (height * self.pulses(cluster, block * WIDTH + head.T[-LATENTS])).T
        return values
