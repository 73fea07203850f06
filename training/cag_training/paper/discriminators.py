"""The discriminators of the paper and of its baselines."""

import torch
from torch import Tensor, nn

from cag_training.paper.generators import Recurrent, recurrent_shape

SLOPE = 0.2  # Of LeakyReLU below zero.


class Discriminator(nn.Module):
    """Shared by an appliance's clusters, with an output for each.

    With one output for all, the generators would only have to match the clusters' mixture, and nothing
    would tie a generator to the cluster whose scaler it is given.
    """

    def __init__(self, kind: str, points: int, clusters: int) -> None:
        super().__init__()
        self.body = _body(kind, points)
        self.outputs = nn.Linear(self.body(torch.zeros(1, points)).numel(), clusters)

    def forward(self, windows: Tensor, cluster: Tensor) -> Tensor:
        """Per row of (rows, points), the logit of its being a real window of its cluster."""
        logits: Tensor = self.outputs(self.body(windows).flatten(1))
        return logits.gather(1, cluster[:, None])[:, 0]


def _body(kind: str, points: int) -> nn.Module:
    if kind == "conv":  # Table 1's. The strides, which it leaves open, save most of its work.
        return nn.Sequential(
            nn.Unflatten(1, (1, points)),
            *(nn.Conv1d(1, 128, 5, stride=4, padding=3), nn.LeakyReLU(SLOPE)),
            *(nn.Conv1d(128, 64, 3, stride=2, padding=1), nn.LeakyReLU(SLOPE)),
        )
    if kind == "wave":  # WaveGAN's, cut down to three layers.
        return nn.Sequential(
            nn.Unflatten(1, (1, points)),
            *(nn.Conv1d(1, 16, 25, stride=4, padding=12), nn.LeakyReLU(SLOPE), PhaseShuffle()),
            *(nn.Conv1d(16, 32, 25, stride=4, padding=12), nn.LeakyReLU(SLOPE), PhaseShuffle()),
            *(nn.Conv1d(32, 64, 25, stride=4, padding=12), nn.LeakyReLU(SLOPE)),
        )
    return LastState(kind, points)


class LastState(Recurrent):
    """Reads (rows, points), several points to a step, and gives its final hidden state."""

    def __init__(self, kind: str, points: int) -> None:
        steps, each = recurrent_shape(points)
        super().__init__(kind, each)
        self.shape, self.missing = (steps, each), steps * each - points

    def forward(self, sequence: Tensor) -> Tensor:
        padded = nn.functional.pad(sequence, (self.missing, 0))
        return super().forward(padded.reshape(-1, *self.shape))[:, -1]


class PhaseShuffle(nn.Module):
    """WaveGAN's random shift by up to two steps, which hides the phase of a generator's periodic marks."""

    def forward(self, features: Tensor) -> Tensor:
        return features.roll(int(torch.randint(-2, 3, ())), dims=2)
