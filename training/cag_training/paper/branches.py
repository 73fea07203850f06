"""Sections 3.3 and 3.4: how a branch cuts a recording into windows, and which network learns them."""

from dataclasses import dataclass

from cag_runtime.arrays import Floats
from cag_training.recording import Recording
from cag_training.windows import PAPER_STEPS, cut_windows


@dataclass(frozen=True)
class GanSettings:
    """How every GAN is trained, by Table 1."""

    epochs: int = 1500  # Steps of one batch.
    batch: int = 32  # Windows, dealt evenly among the clusters, so that more clusters get no larger budget.
    learning_rate: float = 2e-4
    betas: tuple[float, float] = (0.5, 0.999)


@dataclass(frozen=True)
class Cut:
    """What a branch hands on to clustering and training."""

    windows: Floats  # (windows, steps) watts.
    branch: "Branch"  # The windows are shorter than its length where the stretches are.
    spacing: int | None = None  # Steps per window, where windows do not lie end to end.
    baseline_w: float = 0.0  # The level between such windows.


@dataclass(frozen=True)
class Branch:
    """Windows of `length` steps, end to end.

    The continuous branch learns means of F samples, and cuts longer stretches into half-overlapping windows.
    """

    generator: str  # A key of `generators.GENERATORS`.
    length: int = PAPER_STEPS  # L, or U times F.
    downsample: int = 1  # F

    def __call__(self, recording: Recording) -> Cut:
        overlap = self.downsample > 1 and any(len(x.watts) > self.length for x in recording.stretches)
        return Cut(cut_windows(recording, self.length, overlap), self)


def block_means(watts: Floats, factor: int) -> Floats:
    """Eq. 8, along the last axis: the means of whole blocks of `factor` samples."""
    count = watts.shape[-1] // factor
    means: Floats = watts[..., : count * factor].reshape(*watts.shape[:-1], count, factor).mean(axis=-1)
    return means
