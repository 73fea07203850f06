"""The generator of long segments: a slow path that is continuous in level, plus fine detail."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cag_runtime.model.generators import Band
from cag_training.generators.networks.shaped import HEAD_BANDS, HEAD_BYTES, UNIT, Coefficients, SegmentNetwork

WIDTH = 32
DECAYS = (1.0, 3.0, 10.0, 30.0, 120.0)  # Steps. Inrush and warming up are sums of these.
TONES = 3  # Steady oscillations, such as a drum that turns back and forth.
DRIFT_BLOCKS = 8  # Between the knots of the slowest noise.


class Scale(NamedTuple):
    """Impulses every `spacing` steps, each spread by a kernel of `reach` steps."""

    spacing: int
    reach: int
    columns: list[int]  # The bytes that serve as a block's impulses, in order of time.


DRIFT_BAND = Band(2, stride=1, blocks=DRIFT_BLOCKS)
# The first and the last band also hold a word of the block before, so that a kernel runs on from there.
DETAIL_BANDS = (Band(5, stride=4), Band(1, stride=1), Band(2, stride=1))
SLOW_BYTES, DETAIL_BYTES = HEAD_BYTES + 16, 64
SCALES = (
    Scale(1, 8, list(range(40))),
    Scale(4, 16, [48, 49, 50, *range(40, 45), 56, 57, 58]),
    Scale(16, 48, [51, 52, 59, 60]),
    Scale(32, 64, [53, 61]),
)
# The network's outputs. The trend is a parabola, with weights for 1, x and x squared.
TREND, DECAY, TONE, DRIFT = range(3), range(3, 3 + len(DECAYS)), range(8, 8 + TONES), 11
LEAST_EXPONENT = -30  # Smaller numbers would slow some processors down.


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


class Term(NamedTuple):
    """A part of the slow path, which is one shape in every block, and grows or fades from block to block.

    Its size in block b of a segment of L steps is `weights` on the outputs, times b^i / L^j / e^(kb).
    """

    weights: dict[int, float]
    shape: Tensor
    i: int = 0
    j: int = 0
    k: float = 0.0


def _fading_terms() -> list[Term]:
    """The trend and the decays. With x = 2t / L - 1 and t = WIDTH * b + step, the trend is multiplied out."""
    steps, (constant, linear, square) = torch.arange(float(WIDTH)), TREND
    on_t, on_square = {linear: 2.0, square: -4.0}, {square: 4.0}
    return [
        Term({constant: 1, linear: -1, square: 1}, steps**0),
        Term(on_t, steps**0 * WIDTH, i=1, j=1),
        Term(on_t, steps, j=1),
        Term(on_square, steps**0 * WIDTH**2, i=2, j=2),
        Term(on_square, steps * 2 * WIDTH, i=1, j=2),
        Term(on_square, steps**2, j=2),
        *(Term({n: 2}, (-steps / x).exp(), k=WIDTH / x) for n, x in zip(DECAY, DECAYS, strict=True)),
    ]


class Flow(SegmentNetwork):
    """A segment of any length, as a sum of paths that each run on unbroken from block to block.

    The network sets their weights. The slow path is a trend, decays from the segment's start, tones
    and a drift. The detail is noise at four scales, through learned kernels. Its impulses have a
    uniform part, and a sparse part that makes spikes or dips.
    """

    width = WIDTH
    downsample = WIDTH
    bands = (*HEAD_BANDS, DRIFT_BAND, *DETAIL_BANDS)
    tones: Tensor
    taps: Tensor
    members: Tensor
    tent: Tensor
    weighting: Tensor
    exponents: Tensor
    shapes: Tensor
    phases: Tensor
    knots: Tensor

    def __init__(self, clusters: int) -> None:
        scales = len(SCALES)
        # The first values of: trend, decays, tones, drift, uniform and sparse noise.
        starts = [0.0] * (len(TREND) + len(DECAY)) + [0.1] * (TONES + 1) + [0.2] * scales + [0.0] * scales
        super().__init__(clusters, len(starts), constants=1, head_bytes=SLOW_BYTES)
        self.bias.data[:] = torch.tensor(starts)
        taps, members, kernels = _kernel_layout()
        self.kernels = nn.Parameter(torch.cat(kernels[1:-1]))
        self.rarity = nn.Parameter(torch.zeros(()))
        self.register_buffer("tones", torch.ones(TONES, 1))  # Radians per step.

        fading, outputs, ramp = _fading_terms(), torch.eye(len(starts) + 1), torch.arange(WIDTH) / WIDTH
        weighting = [torch.tensor([float(x.weights.get(n, 0)) for n in range(len(outputs))]) for x in fading]
        # After those terms come: the tones' cosines and sines; the level; and three of the drift.
        weighting += [*outputs[[*TONE, *TONE, -1, DRIFT, DRIFT, DRIFT]]]
        knots = torch.zeros(2, SLOW_BYTES)  # From the drift's bytes to its knot behind, and the rise.
        behind, ahead = slice(HEAD_BYTES, HEAD_BYTES + 4), slice(HEAD_BYTES + 8, HEAD_BYTES + 12)
        knots[0, behind], knots[1, behind], knots[1, ahead] = UNIT / 2, -UNIT / 2, UNIT / 2
        fixed = {
            "taps": taps,
            "members": members,
            "tent": kernels[-1],  # The widest kernel is not learned, which keeps the level continuous.
            "weighting": torch.stack(weighting),
            "exponents": torch.tensor([[term.i, -term.j, -term.k] for term in fading]),
            "shapes": torch.stack(
                [*(term.shape for term in fading), ramp**0, ramp**0, ramp / DRIFT_BLOCKS, ramp**0]
            ),
            "phases": torch.eye(SLOW_BYTES)[HEAD_BYTES - TONES : HEAD_BYTES] * 2.4,
            "knots": knots,
        }
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)

    def shape(
        self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor, level: Tensor | None = None
    ) -> Tensor:
        head, detail = (part.float() for part in torch.split(noise, [SLOW_BYTES, DETAIL_BYTES], 1))
        coefficients = self.coefficients(
            head, cluster, length, level, [self.phases, self.knots[:1], self.knots[1:]]
        )
        slow = self._slow_path(coefficients, block[None])

        _, even, sparse, _ = torch.split(coefficients.values, [DRIFT + 1, len(SCALES), len(SCALES), 1])
        cut = (1.2 + self.rarity).clamp(0, 1.7) / UNIT  # Unit noise ends at the root of 3.
        members = self.members * UNIT
        impulses = detail * even.T.mm(members) + (detail - cut).relu() * sparse.T.mm(members * 4)
        return torch.addmm(slow, impulses, torch.cat([self.tent[:1] * 0, self.kernels, self.tent])[self.taps])

    def _slow_path(self, coefficients: Coefficients, block: Tensor) -> Tensor:
        logs = torch.cat([block.clamp(min=1e-20).log(), coefficients.log_length, block])
        fading = self.exponents.mm(logs).clamp(min=LEAST_EXPONENT).exp()
        phase, behind, rise = coefficients.drawn
        phase, place = torch.addmm(phase, self.tones * WIDTH, block), block / DRIFT_BLOCKS
        sizes = torch.cat(
            [
                fading,
                phase.cos(),
                phase.sin(),
                coefficients.level,
                behind,
                rise,
                rise * (place - place.floor()),
            ]
        )

        angles = self.tones * torch.arange(WIDTH, device=block.device)
        shapes = torch.cat([self.shapes[:-4], angles.cos(), -angles.sin(), self.shapes[-4:]])
        return (self.weighting.mm(coefficients.values) * sizes).T.mm(shapes)
