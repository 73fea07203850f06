"""The two branches: how each cuts a recording into windows, and which networks learn them."""

import math
from dataclasses import dataclass, replace

from cag_training.paper.windows import cut_windows
from cag_training.recording import Recording
from cag_training.uses.segmenting import SegmentedWatts
from cag_training.windows import PAPER_STEPS, stretch_lengths

SEGMENT_LENGTH = PAPER_STEPS  # L of Table 1.


@dataclass(frozen=True)
class Gan:
    generator: str  # A key of `generators.GENERATORS`.
    discriminator: str  # conv, wave, lstm or rnn.


@dataclass(frozen=True)
class GanSettings:
    """How every GAN is trained, by Table 1."""

    epochs: int = 1500  # Steps of one batch.
    batch: int = 32  # Windows, dealt evenly among the clusters, so that more clusters get no larger budget.
    learning_rate: float = 2e-4
    betas: tuple[float, float] = (0.5, 0.999)


DENSE = Gan("DenseGenerator", "conv")
CONV = Gan("ConvGenerator", "conv")
TRANSPOSED = Gan("TransposedGenerator", "conv")
LSTM = Gan("LstmGenerator", "lstm")
RNN = Gan("RnnGenerator", "rnn")
WAVE = Gan("WaveGenerator", "wave")


@dataclass(frozen=True)
class Cut:
    """What a branch hands on to clustering and training."""

    windows: SegmentedWatts
    asked_length: int  # The windows are shorter where the stretches are.
    gan: Gan
    downsample: int = 1
    spacing: int | None = None  # Steps per window, where windows do not lie end to end.
    baseline_w: float = 0.0  # The level between such windows.

    @property
    def length(self) -> int:
        return int(self.windows.lengths[0])


@dataclass(frozen=True)
class PlainBranch:
    """Section 3.3: windows of L, end to end."""

    gan: Gan = DENSE
    length: int = SEGMENT_LENGTH

    def __call__(self, recording: Recording) -> Cut:
        return Cut(cut_windows(recording, self.length), self.length, self.gan)

    def with_length(self, length: int) -> "PlainBranch":
        return replace(self, length=length)


@dataclass(frozen=True)
class SlowBranch:
    """Section 3.4: up to U means of F samples. A longer stretch gives windows that overlap by half."""

    gan: Gan = LSTM
    downsample: int = 2  # F, so that Table 1's windows of 2,000 samples are its 1,000 points.
    horizon: int = 1000  # U

    def __call__(self, recording: Recording) -> Cut:
        length = self.horizon * self.downsample
        overlap = length // 2 if stretch_lengths(recording).max() > length else 0
        windows = cut_windows(recording, length, overlap)
        return Cut(windows, length, self.gan, min(self.downsample, int(windows.lengths[0])))

    def with_length(self, length: int) -> "SlowBranch":
        return replace(self, horizon=math.ceil(length / self.downsample))
