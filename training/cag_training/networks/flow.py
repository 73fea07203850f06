"""The generator of long segments: a slow path that is continuous in level, plus fine detail."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cag_runtime.manifest import Band
from cag_training.networks.generator import unit_noise
from cag_training.networks.shaped import HEAD_BANDS, HEAD_BYTES, ShapedNetwork

WIDTH = 64
DECAYS = (1.0, 3.0, 10.0, 30.0, 120.0)  # Steps. Inrush and warming up are sums of these.
TONES = 3  # Steady oscillations, such as a drum that turns back and forth.
DRIFTS = (8, 64)  # Blocks between the knots of the slowest noise.


class Scale(NamedTuple):
    """Impulses every `spacing` steps, each spread by a learned kernel of `reach` steps."""

    spacing: int
    reach: int
    columns: list[int]  # The bytes that serve as this block's impulses, in order of time.


# Each band below holds the block's own words and the one before, so a kernel runs on into the next block.
DETAIL_BANDS = (Band(9, stride=8), Band(3, stride=2), Band(2, stride=1))
SCALES = (
    Scale(1, 8, list(range(72))),
    Scale(4, 16, list(range(72, 96))),
    Scale(16, 48, [96, 97, 98, 99, 104, 105, 106, 107]),
    Scale(64, 128, [100, 108]),
)
DETAIL_BYTES = 112


class Flow(ShapedNetwork):
    """A segment of any length, as a sum of paths that each run on unbroken from block to block.

    The network sets their weights: a level, a trend, decays from the segment's start, tones, drifts,
    and noise at four scales. The noise's impulses are uniform plus a sparse part, which makes spikes or dips.
    """

    width = WIDTH
    downsample = WIDTH
    bands = (*HEAD_BANDS, *DETAIL_BANDS, *(Band(2, stride=1, blocks=blocks) for blocks in DRIFTS))
    taps: Tensor
    spread: Tensor
    paths: Tensor
    decays: Tensor
    drifts: Tensor
    knots: Tensor
    tones: Tensor

    def __init__(self, clusters: int) -> None:
        self._sizes = [3, len(DECAYS), TONES, len(DRIFTS), *[len(SCALES)] * 3]
        super().__init__(clusters, sum(self._sizes))
        self.bias.data[:, 3 + len(DECAYS) :] = torch.tensor(
            [0.1] * (TONES + len(DRIFTS)) + [0.2] * 4 + [0.0] * 8
        )
        taps, spread = (
            torch.zeros(DETAIL_BYTES, WIDTH, dtype=torch.int64),
            torch.zeros(len(SCALES), DETAIL_BYTES),
        )
        kernels, steps = [torch.zeros(1)], torch.arange(WIDTH)
        for number, (spacing, reach, columns) in enumerate(SCALES):
            lag = steps - (WIDTH - spacing * torch.arange(len(columns), 0, -1))[:, None]
            taps[columns] = torch.where((lag >= 0) & (lag < reach), lag + sum(map(len, kernels)), 0)
            spread[number, columns] = 1
            kernels.append((1 - (torch.arange(reach) + 1 - spacing).abs() / spacing).clamp(min=0))
        self.kernels = nn.Parameter(torch.cat(kernels)[1 : -SCALES[-1].reach])
        self.register_buffer("tent", kernels[-1], persistent=False)  # Fixed, to keep the level continuous.
        decays, time = torch.tensor(DECAYS), steps / WIDTH
        paths = torch.cat([torch.stack([time**0, time, time**2]), (-steps / decays[:, None]).exp()])
        knots = torch.zeros(16 * len(DRIFTS), 2 * len(DRIFTS))  # Each drift's knot behind, then its rise.
        for number in range(len(DRIFTS)):
            knots[16 * number : 16 * number + 4, [number, len(DRIFTS) + number]] = torch.tensor([0.5, -0.5])
            knots[16 * number + 8 : 16 * number + 12, len(DRIFTS) + number] = 0.5
        self.register_buffer("tones", torch.ones(TONES))  # Radians per step.
        fixed = {"taps": taps, "spread": spread, "paths": paths, "knots": knots}
        for name, value in (fixed | {"decays": -WIDTH / decays, "drifts": 1 / torch.tensor(DRIFTS)}).items():
            self.register_buffer(name, value, persistent=False)

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        coefficients, base, bounded = self.coefficients(noise, cluster, length, level)
        trend, decay, tone, drift, even, sparse, rarity = coefficients.split(self._sizes, 1)
        block = block[:, None]

        # The trend is a parabola in x, which runs from -1 to 1 through the segment.
        constant, linear, square = trend.split(1, 1)
        pace = bounded * (2 * WIDTH) / length[:, None]
        x = block * pace - bounded
        behind, rise = (unit_noise(noise[:, HEAD_BYTES + DETAIL_BYTES :]) @ self.knots).split(len(DRIFTS), 1)
        place = block * self.drifts
        drifted = (drift * (behind + rise * (place - place.floor()))).sum(1, keepdim=True)
        drifting = (drift * rise * self.drifts).sum(1, keepdim=True)

        phase = noise[:, 12 : 12 + TONES].float() * 2.4 + block * (self.tones * WIDTH)
        angles = self.tones[:, None] * torch.arange(WIDTH, device=noise.device)

        threshold = (1.2 + rarity).clamp(0, 1.7)  # Unit noise ends at the root of 3.
        sparse = sparse * 4
        impulses = unit_noise(noise[:, HEAD_BYTES : HEAD_BYTES + DETAIL_BYTES])
        spikes = torch.relu(impulses - threshold @ self.spread)
        impulses = impulses * (even @ self.spread) + spikes * (sparse @ self.spread)
        slow = [
            base + constant + x * (linear + x * square) + drifted,
            pace * (linear + 2 * x * square) + drifting,
            pace * pace * square,
            decay * (block.abs() * self.decays).clamp(min=-30).exp() * (2 * bounded),
            tone * phase.cos(),
            tone * phase.sin(),
        ]
        tent: Tensor = self.get_buffer("tent")
        synthesis = torch.cat([tent[:1] * 0, self.kernels, tent])[self.taps]
        return torch.addmm(
            torch.cat(slow, 1) @ torch.cat([self.paths, angles.cos(), -angles.sin()]), impulses, synthesis
        )
