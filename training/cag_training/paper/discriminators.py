"""The discriminators of the paper and of its baselines."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from cag_training.paper.generators import Recurrent, Signal, recurrent_shape

SLOPE = 0.2  # Of LeakyReLU below zero.


class Discriminator(nn.Module):
    """Shared by an appliance's clusters, with an output for each.

    With one output for all, the generators would only have to match the clusters' mixture, and nothing
    would tie a generator to the cluster whose scaler it is given.
    """

    def __init__(self, body: nn.Module, points: int, clusters: int) -> None:
        super().__init__()
        self.body, self.outputs = body, nn.Linear(body(torch.zeros(1, points)).numel(), clusters)

    def forward(self, windows: Tensor, cluster: Tensor) -> Tensor:
        """Per row of (rows, points), the logit of its being a real window of its cluster."""
        logits: Tensor = self.outputs(self.body(windows).flatten(1))
        return logits.gather(1, cluster[:, None])[:, 0]


def conv(points: int, clusters: int) -> Discriminator:
    """Table 1's. The strides, which it leaves open, save most of its work."""
    body = nn.Sequential(
        Signal(),
        *(nn.Conv1d(1, 128, 5, stride=4, padding=3), nn.LeakyReLU(SLOPE)),
        *(nn.Conv1d(128, 64, 3, stride=2, padding=1), nn.LeakyReLU(SLOPE)),
    )
    return Discriminator(body, points, clusters)


class LastState(Recurrent):
    """Reads (rows, points), several points to a step, and gives its final hidden state."""

    def __init__(self, kind: type[nn.LSTM] | type[nn.RNN], points: int) -> None:
        steps, each = recurrent_shape(points)
        super().__init__(kind, each)
        self.shape, self.missing = (steps, each), steps * each - points

    def forward(self, sequence: Tensor) -> Tensor:
        padded = nn.functional.pad(sequence, (self.missing, 0))
        return super().forward(padded.reshape(-1, *self.shape))[:, -1]


def recurrent(kind: type[nn.LSTM] | type[nn.RNN], points: int, clusters: int) -> Discriminator:
    return Discriminator(LastState(kind, points), points, clusters)


class PhaseShuffle(nn.Module):
    """WaveGAN's random shift by up to two steps, which hides the phase of a generator's periodic marks."""

    def forward(self, features: Tensor) -> Tensor:
        return features.roll(int(torch.randint(-2, 3, ())), dims=2)


def wave(points: int, clusters: int) -> Discriminator:
    """WaveGAN's, cut down to three layers."""
    body = nn.Sequential(
        Signal(),
        *(nn.Conv1d(1, 16, 25, stride=4, padding=12), nn.LeakyReLU(SLOPE), PhaseShuffle()),
        *(nn.Conv1d(16, 32, 25, stride=4, padding=12), nn.LeakyReLU(SLOPE), PhaseShuffle()),
        *(nn.Conv1d(32, 64, 25, stride=4, padding=12), nn.LeakyReLU(SLOPE)),
    )
    return Discriminator(body, points, clusters)


DISCRIMINATORS: dict[str, Callable[[int, int], Discriminator]] = {
    "conv": conv,
    "lstm": partial(recurrent, nn.LSTM),
    "rnn": partial(recurrent, nn.RNN),
    "wave": wave,
}
