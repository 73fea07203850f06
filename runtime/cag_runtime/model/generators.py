"""The manifest's entries on watts: generators, the clusters that they fill, and standby."""

import re
from dataclasses import dataclass
from typing import Literal

from cag_runtime.errors import require
from cag_runtime.model.schema import LONGEST_STEPS, Counts, Quantiles, SignedVector, Vector

SHORTEST_WITH_EDGES = 3  # A shorter segment is all edge, and its generator shapes it.


@dataclass(frozen=True)
class NoiseSlice:
    """A slice of a generator's noise: `words` of 8 random bytes each, from an endless sequence.

    Every `blocks` blocks it moves on by `stride` words. Neighbouring blocks share the words
    that remain, which lets a generator run on across their border. With stride 0 it stays
    the same through its whole segment, or use.
    """

    words: int
    stride: int = 0
    blocks: int = 1
    per: Literal["segment", "use"] = "segment"

    def __post_init__(self) -> None:
        require(
            0 <= self.stride <= self.words <= 4096 and self.words and 1 <= self.blocks <= LONGEST_STEPS,
            "noise needs 1 to 4096 words, a stride of no more than that, and at least 1 block",
        )

    @property
    def size(self) -> int:
        """In bytes."""
        return 8 * self.words


@dataclass(frozen=True)
class Generator:
    """An ONNX graph that fills segments, one block of `width` steps per row, with values in [-1, 1].

    It may take any of these inputs, each with one row per block: `noise` (int8, the bytes of its slices),
    `cluster` (int64, counted among this generator's clusters), `length` (float32, the segment's
    steps) and `block` (float32, counted from the segment's start). A house's generator takes
    `noise`, `traits` and `day` instead, as `rendering.houses` describes them, and a block is a day.
    """

    file: str
    sha256: str
    width: int
    noise: tuple[NoiseSlice, ...]
    downsample: int = 1  # F of Eq. 8: steps per point of the generator's slow path.

    def __post_init__(self) -> None:
        require(re.fullmatch(r"\w[\w.-]*\.onnx", self.file, re.ASCII), "file must be a plain name.onnx")
        require(1 <= self.width <= 2**20 and self.noise, "a generator needs a width and some noise")


@dataclass(frozen=True, eq=False)
class Edges:
    """The share of its own segment's level that a step has when the appliance switches within it."""

    rising: Quantiles  # In a segment's first step, where the level before is lower,
    falling: Quantiles  # and where it is higher.
    closing: Quantiles  # In the last step of a use.

    def __post_init__(self) -> None:
        require(max(self.rising.max(), self.falling.max(), self.closing.max()) <= 1, "a share is above 1")


@dataclass(frozen=True, eq=False)
class Cluster:
    """Segments that are alike in level, shape and length."""

    weight: float  # Its share of the recording's segments.
    scaler_w: SignedVector  # Watts at evenly spaced outputs from -1 to 1; or one value, a constant level.
    generator: int | None = None  # None for a constant level.
    level_w: Quantiles | None = None  # Drawn for each segment, and added to its watts.
    edges: Edges | None = None  # Without them, it switches between two steps.

    def __post_init__(self) -> None:
        require(len(self.scaler_w), "scaler_w is empty")
        require(self.weight >= 0, "weight is negative")
        require(self.level_w is not None or self.scaler_w.min() >= 0, "scaler_w is negative")


@dataclass(frozen=True, eq=False)
class Standby:
    """What fills the time between uses. With several clusters, one is drawn for each spell."""

    clusters: Counts
    shares: Vector
    spell: int = LONGEST_STEPS

    def __post_init__(self) -> None:
        require(len(self.clusters) == len(self.shares) and self.shares.any(), "each cluster needs a share")
        require(1 <= self.spell <= LONGEST_STEPS, "spell is out of range")
