"""The generators of the paper and of its baselines. Each fills the windows of one cluster."""

import math

import torch
from torch import Tensor, nn

from cag_runtime.model.generators import NoiseSlice
from cag_training.generators.networks.generator import GeneratorNetwork

LATENTS = 100  # d_z of Table 1.
HIDDEN = 48  # Units in each of a recurrent network's two layers.
RECURRENT_STEPS = 24  # At most. Each takes or gives several points, as a step per point is too slow.


def recurrent_shape(points: int) -> tuple[int, int]:
    """The steps that cover `points`, and the points in each."""
    each = math.ceil(points / RECURRENT_STEPS)
    return math.ceil(points / each), each


def replicated(points: Tensor, factor: int, length: int) -> Tensor:
    """Eq. 9: (rows, points) to (rows, length), each point `factor` times. The last one pads."""
    source = torch.arange(length, device=points.device) // factor
    return points[:, source.clamp(max=length // factor - 1)]


class WindowGenerator(GeneratorNetwork):
    """Latents to a window of `width` steps. A subclass gives the layers before the tanh."""

    slices = (NoiseSlice(words=math.ceil(LATENTS / 8)),)
    discriminator = "conv"  # The kind that it is trained against.
    normal: Tensor

    def __init__(self, width: int, downsample: int = 1, clusters: int = 1) -> None:
        super().__init__(width=width, downsample=downsample, clusters=clusters)
        self.width, self.downsample, self.points = width, downsample, width // downsample
        self.layers = self.build(self.points)
        self.level = nn.Parameter(torch.zeros(()))
        # The normal quantile of each of a byte's values.
        self.register_buffer("normal", torch.special.ndtri((torch.arange(256) + 0.5) / 256), persistent=False)

    def build(self, points: int) -> nn.Module:
        """A map from (rows, LATENTS) to rows of `points` values or more."""
        raise NotImplementedError

    def generate(self, latents: Tensor) -> Tensor:
        """(rows, points) in [-1, 1]."""
        return torch.tanh(self.layers(latents).flatten(1)[:, : self.points] + self.level)

    def forward(self, noise: Tensor, cluster: Tensor, length: Tensor, block: Tensor) -> Tensor:
        points = self.generate(self.normal[noise[:, :LATENTS].long() + 128])
        return points if self.downsample == 1 else replicated(points, self.downsample, self.width)


class Channels(nn.Linear):
    """An affine layer whose output is (rows, channels, steps)."""

    def __init__(self, channels: int, steps: int) -> None:
        super().__init__(LATENTS, channels * steps)
        self.shape = channels, steps

    def forward(self, latents: Tensor) -> Tensor:
        return super().forward(latents).reshape(-1, *self.shape)


def activation(channels: int) -> nn.Module:
    """ReLU after batch normalisation, which the paper does not mention but which makes a collapse rarer."""
    return nn.Sequential(nn.BatchNorm1d(channels), nn.ReLU())


class Recurrent(nn.Module):
    """Two stacked layers, from (rows, steps, inputs) to (rows, steps, HIDDEN)."""

    def __init__(self, kind: str, inputs: int) -> None:
        super().__init__()
        self.cells = {"lstm": nn.LSTM, "rnn": nn.RNN}[kind](inputs, HIDDEN, num_layers=2, batch_first=True)

    def forward(self, sequence: Tensor) -> Tensor:
        states: Tensor = self.cells(sequence)[0]
        return states


class DenseGenerator(WindowGenerator):
    """Section 3.3's fully connected generator."""

    def build(self, points: int) -> nn.Module:
        return nn.Sequential(
            *(nn.Linear(LATENTS, 128), activation(128), nn.Linear(128, 256), activation(256)),
            nn.Linear(256, points),
        )


class ConvGenerator(WindowGenerator):
    """Table 1's generator, which slides along the latents. Stride 1 would take eight times the weights."""

    def build(self, points: int) -> nn.Module:
        return nn.Sequential(
            nn.Unflatten(1, (1, LATENTS)),
            *(nn.Conv1d(1, 64, 3, stride=2, padding=1), activation(64)),
            *(nn.Conv1d(64, 128, 5, stride=2, padding=2), activation(128)),
            *(nn.Conv1d(128, 256, 5, stride=2, padding=2), activation(256)),
            *(nn.Flatten(), nn.Linear(256 * math.ceil(LATENTS / 8), points)),
        )


class LstmGenerator(WindowGenerator):
    """Section 3.4's generator: an affine layer, then stacked LSTM layers."""

    discriminator = "lstm"  # Both have the same cells.

    def build(self, points: int) -> nn.Module:
        steps, each = recurrent_shape(points)
        return nn.Sequential(
            *(Channels(steps, 32), Recurrent(self.discriminator, 32)),
            *(nn.Flatten(), nn.BatchNorm1d(steps * HIDDEN), nn.Unflatten(1, (steps, HIDDEN))),
            nn.Linear(HIDDEN, each),
        )


class RnnGenerator(LstmGenerator):
    """The same with plain tanh cells."""

    discriminator = "rnn"


class TransposedGenerator(WindowGenerator):
    """Three transposed convolutions, each to four times the steps: for square waves, and the CNN baseline."""

    kernel = 8

    def build(self, points: int) -> nn.Module:
        def widen(inputs: int, outputs: int) -> nn.Module:
            padding = (self.kernel - 3) // 2
            return nn.ConvTranspose1d(inputs, outputs, self.kernel, 4, padding, self.kernel % 2)

        return nn.Sequential(
            *(Channels(64, math.ceil(points / 4**3)), activation(64)),
            *(widen(64, 32), activation(32), widen(32, 16), activation(16), widen(16, 1)),
        )


class WaveGenerator(TransposedGenerator):
    """WaveGAN's generator, with its long kernels, cut down to three layers."""

    kernel, discriminator = 25, "wave"


_KINDS = DenseGenerator, ConvGenerator, LstmGenerator, RnnGenerator, TransposedGenerator, WaveGenerator
GENERATORS: dict[str, type[WindowGenerator]] = {kind.__name__: kind for kind in _KINDS}
