"""The manifest: all that a model holds besides its ONNX files. docs/manifest.md describes it.

Lengths are in steps of the model's period.
"""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cag_runtime.model.schema import Counts, Cube, Matrix, Vector, require
from cag_runtime.times import DAY_S, parse_zone

FORMAT = 1
QUARTERS = 96  # A day's quarter hours.
LONGEST_STEPS = 2**24  # Bounds the work that a damaged manifest can ask for.


@dataclass(frozen=True)
class Band:
    """A part of a generator's noise: `words` of 8 random bytes each, from an endless sequence.

    Every `blocks` blocks the band moves on by `stride` words. Neighbouring blocks share the words
    that remain, which lets a generator run on across their border. With stride 0 the band stays
    the same through its whole segment, or use.
    """

    words: int
    stride: int = 0
    blocks: int = 1
    per: Literal["segment", "use"] = "segment"

    def __post_init__(self) -> None:
        require(
            0 <= self.stride <= self.words <= 4096 and self.words and 1 <= self.blocks <= LONGEST_STEPS,
            "a band needs 1 to 4096 words, a stride of no more than that, and at least 1 block",
        )


@dataclass(frozen=True)
class Generator:
    """An ONNX graph that fills segments, one block of `width` steps per row, with values in [-1, 1].

    It may take any of these inputs, each with one row per block: `noise` (int8, the bands' bytes),
    `cluster` (int64, counted among this generator's clusters), `length` (float32, the segment's
    steps) and `block` (float32, counted from the segment's start).
    """

    file: str
    sha256: str
    width: int
    noise: tuple[Band, ...]
    downsample: int = 1  # F of Eq. 8: steps per point of the generator's slow path.

    def __post_init__(self) -> None:
        require(re.fullmatch(r"\w[\w.-]*\.onnx", self.file, re.ASCII), "file must be a plain name.onnx")
        require(1 <= self.width <= 2**20 and self.noise, "a generator needs a width and some noise")


@dataclass(frozen=True, eq=False)
class Cluster:
    weight: float  # Its share of the recording's segments.
    scaler_w: Vector  # Watts at evenly spaced outputs from -1 to 1; or one value, a constant level.
    generator: int | None = None  # None for a constant level.
    length_sd: float = 0.0  # The relative spread with which a segment's length is redrawn; 0 for a timer's.

    def __post_init__(self) -> None:
        require(len(self.scaler_w), "scaler_w is empty")
        require(self.weight >= 0 and 0 <= self.length_sd <= 0.4, "weight or length_sd is out of range")


@dataclass(frozen=True, eq=False)
class Uses:
    """The ways in which an appliance is used: each an order of clusters, with rough lengths."""

    sizes: Counts  # Per use: how many of the segments below are its own.
    length_sd: Vector  # Per use: the relative spread with which its whole length is redrawn.
    clusters: Counts  # Per segment.
    lengths: Counts  # Per segment.
    smooth: Counts  # The segments that begin with no switching edge.

    def __post_init__(self) -> None:
        require(
            len(self.sizes) == len(self.length_sd)
            and self.sizes.sum() == len(self.clusters) == len(self.lengths)
            and self.smooth.max(initial=-1) < len(self.lengths),
            "the arrays disagree in length",
        )
        require(self.sizes.all() and self.lengths.all(), "a use or a segment is empty")
        require(self.length_sd.max(initial=0) <= 0.4, "length_sd is above 0.4")


@dataclass(frozen=True, eq=False)
class Days:
    """Kinds of day, from the quietest to the busiest."""

    by_weekday: Matrix  # (7, kinds), from Monday: the chance of each kind.
    # A day's kind follows a normal draw: this weighted sum of draws that the home's appliances share.
    shared: dict[str, float]

    def __post_init__(self) -> None:
        require(len(self.by_weekday) == 7 and self.by_weekday.sum(axis=1).all(), "by_weekday needs 7 rows")
        require(self.shared, "shared is empty")


@dataclass(frozen=True, eq=False)
class Chain:
    """What follows what. The chance of a type of use is proportional to `after` times `by_time`."""

    types: Counts  # Per use, for the first so many uses. Any others only accompany a parent.
    gaps: Counts  # Per use: the idle steps before the next one.
    gap_sd: Vector  # Per use: the relative spread with which that gap is redrawn.
    closing: Counts  # The types after which a bout ends.
    after: Matrix  # (types + 1, types): by the previous type; the last row opens a bout.
    by_time: Cube  # (kinds of day, slots of the day, types)

    def __post_init__(self) -> None:
        count = self.after.shape[1]
        require(
            len(self.types) == len(self.gaps) == len(self.gap_sd)
            and len(self.after) == count + 1
            and self.by_time.shape[2] == count > self.closing.max(initial=-1)
            and self.by_time.size
            and set(self.types.tolist()) == set(range(count)),
            "the arrays disagree in shape",
        )
        require(self.by_time.size * count <= LONGEST_STEPS, "the tables are too large")
        require(self.gap_sd.max(initial=0) <= 0.4, "gap_sd is above 0.4")


@dataclass(frozen=True, eq=False)
class Habit:
    """The schedule of an appliance that people switch on: so many bouts of uses a day, at these times."""

    days: Days
    chain: Chain
    bouts: Matrix  # (kinds, most + 1): the chance of 0, 1, 2... bouts in a day.
    times: Matrix  # (kinds, 96): the chance that a bout begins in each quarter hour.
    # At 0, the n-th bout of a day falls in the n-th part of `times`, as breakfast comes once. Above
    # it, each may stray over so many parts.
    looseness: float
    rest: int  # The fewest steps between two bouts.
    spill: int  # The most steps that a bout may run on past the end of its day.
    # People even out their days: after one large wash comes no second. So each day is drafted this
    # many times, and the draft whose energy is nearest to that of the day's kind is kept.
    drafts: int
    energies: Vector  # Per use of the chain, in Wh above the idle level.
    daily_energies: Vector  # Per kind of day.
    kind: Literal["habit"] = "habit"

    def __post_init__(self) -> None:
        kinds = self.days.by_weekday.shape[1]
        require(
            len(self.bouts) == len(self.chain.by_time) == len(self.daily_energies) == kinds
            and len(self.energies) == len(self.chain.types)
            and self.times.shape == (kinds, QUARTERS)
            and self.bouts.size,
            "the tables disagree in shape",
        )
        require(0 <= self.spill <= LONGEST_STEPS, "spill is out of range")
        require(0 <= self.looseness <= 100, "looseness is out of range")
        require(1 <= self.rest <= LONGEST_STEPS and 1 <= self.drafts <= 16, "rest or drafts is out of range")


@dataclass(frozen=True, eq=False)
class Cycle:
    """The schedule of an appliance that runs by itself: each use follows the last, without end."""

    days: Days
    chain: Chain
    bouts_per_day: int  # Into how many parts a day is cut, so that they can be planned side by side.
    unplugged: Counts  # The kinds of day on which no use starts.
    day_steps: int | None = None  # For a schedule with no clock: the length that stands for a day.
    kind: Literal["cycle"] = "cycle"

    def __post_init__(self) -> None:
        require(len(self.chain.by_time) == self.days.by_weekday.shape[1], "the tables disagree in shape")
        require(1 <= self.bouts_per_day <= 24, "bouts_per_day must be from 1 to 24")
        require(self.day_steps is None or QUARTERS <= self.day_steps <= LONGEST_STEPS, "bad day_steps")


@dataclass(frozen=True)
class Windows:
    """The paper's schedule: windows drawn independently by cluster weight, one in every `spacing` steps."""

    length: int
    spacing: int
    kind: Literal["windows"] = "windows"

    def __post_init__(self) -> None:
        require(1 <= self.length <= self.spacing <= LONGEST_STEPS, "length must be from 1 to spacing")


@dataclass(frozen=True, eq=False)
class Companions:
    """The uses that come with those of a parent, as a monitor's come with its desktop's."""

    parent: str
    parent_uses: Counts  # In rising order.
    uses: Counts
    offsets: Counts  # Steps from the start of the parent's use.

    def __post_init__(self) -> None:
        require(len(self.parent_uses) == len(self.uses) == len(self.offsets) > 0, "the arrays disagree")
        require((np.diff(self.parent_uses) >= 0).all(), "parent_uses is out of order")


@dataclass(frozen=True, eq=False)
class Appliance:
    route: Literal["intermittent", "continuous"]
    routing: dict[str, float]  # The statistics and thresholds behind the route.
    generators: tuple[Generator, ...]
    clusters: tuple[Cluster, ...]
    idle: int | None  # The cluster that fills the time between uses; None for 0 W.
    schedule: Habit | Cycle | Windows | None  # None for an appliance that no use of its own starts.
    uses: Uses | None = None
    companions: Companions | None = None
    # For people and reports: hours, mean_w, warnings, loss curves. Sampling never reads it.
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(self.idle is None or 0 <= self.idle < len(self.clusters), "idle names no cluster")
        require(
            all(c.generator is None or 0 <= c.generator < len(self.generators) for c in self.clusters),
            "a cluster names a generator that is not there",
        )
        count = len(self.uses.sizes) if self.uses else 0
        if self.uses:
            require(self.uses.clusters.max(initial=-1) < len(self.clusters), "a use names no cluster")
        if isinstance(self.schedule, Habit | Cycle):
            require(len(self.schedule.chain.types) <= count, "the chain names a use that is not there")
        if isinstance(self.schedule, Windows):
            require(any(c.weight for c in self.clusters), "every cluster's weight is zero")
            require(not self.uses, "a schedule of windows takes no uses")
        if self.companions:
            require(self.companions.uses.max() < count, "a companion names a use that is not there")


@dataclass(frozen=True, eq=False)
class Manifest:
    format: int
    recipe: str
    period_s: float
    clock: bool  # Whether the recording had timestamps to learn the time of day from.
    tz: str  # The zone that it was learned in, and is sampled in by default.
    folder: str  # The folder of ONNX files, beside the manifest.
    provenance: dict[str, Any]
    appliances: dict[str, Appliance]

    def __post_init__(self) -> None:
        parse_zone(self.tz)
        require(0.001 <= self.period_s <= DAY_S, "period_s must be from 1 ms to a day")
        require(re.fullmatch(r"(?!\.+$)[^/\\:\0]+", self.folder), "folder must be a plain name")
        require(self.appliances, "there are no appliances")
        for name, appliance in self.appliances.items():
            require(name and not name.startswith("_"), f"the name {name!r} is empty or begins with _")
            if appliance.companions:
                parent = self.appliances.get(appliance.companions.parent)
                require(
                    parent and parent.uses and not parent.companions,
                    f"the parent of {name} must be an appliance with uses and no parent of its own",
                )
