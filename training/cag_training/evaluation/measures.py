"""The whole-profile measures: how far generated days are from real ones, and real ones from each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.times import DAY_S
from cag_training.evaluation.comparison import Comparison
from cag_training.homes.diary import HOURS, LEAST_COVERAGE
from cag_training.uses.rhythm import runs

SPLITS = 50  # Random halvings of the real rows.
CHANCE = 0.8  # The quantile of their scores that still counts as chance: 2.6 standard errors of the whole.
SMALLEST = 0.01  # Relative errors divide by no less, so that they are finite for a level of zero.
BLOCK_VALUES = 2**21  # Tallied at once.


class Score(NamedTuple):
    model: float
    real: float | None = None  # What real data typically scores; None if there is too little to tell.
    chance: float | None = None  # What it scores on a bad draw.


def with_chance(model: float, own: Sequence[float] | Floats, chance: float = CHANCE) -> Score:
    """`own` is what real data scores in many draws, and `chance` the quantile that is a bad one."""
    return Score(float(model), *np.quantile(own, [0.5, chance]).tolist()) if len(own) else Score(float(model))


class Runs(NamedTuple):
    """Unbroken steps on which a mask holds, such as on-runs: the row and the length of each."""

    rows: Ints
    lengths: Ints

    @classmethod
    def of(cls, mask: Bools) -> "Runs":
        starts, stops = runs(np.pad(mask, ((0, 0), (0, 1))).ravel())
        return cls(starts // (mask.shape[1] + 1), stops - starts)

    def within(self, chosen: Bools) -> "Runs":
        kept = chosen[self.rows]
        return Runs((chosen.cumsum() - 1)[self.rows[kept]], self.lengths[kept])


@dataclass(frozen=True)
class Tally:
    """All that the measures need of some rows, so that any choice among them is quick to score."""

    comparison: Comparison
    sums: dict[str, Floats]  # Each has a first axis of rows.
    on: Runs
    off: Runs

    @classmethod
    def count(cls, rows: Floats, comparison: Comparison) -> "Tally":
        size = max(1, BLOCK_VALUES // rows.shape[1])
        blocks = [_sums(rows[at : at + size], comparison) for at in range(0, len(rows), size)]
        sums = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        return cls(
            comparison, sums, Runs.of(rows > comparison.on_above_w), Runs.of(rows <= comparison.on_above_w)
        )

    def within(self, chosen: Bools) -> "Tally":
        sums = {name: values[chosen] for name, values in self.sums.items()}
        return Tally(self.comparison, sums, self.on.within(chosen), self.off.within(chosen))

    @property
    def levels(self) -> dict[str, float]:
        """The quantities whose relative errors are measures, under the measures' names."""
        steps, watts = self.sums["steps"], self.sums["watts"]
        mean = watts.sum() / steps.sum()
        levels = {
            "energy": mean,
            "spread": np.sqrt(max(self.sums["squares"].sum() / steps.sum() - mean**2, 0)),
            "roughness": self.sums["changes"].sum() / max(self.sums["pairs"].sum(), 1),
        }
        days = steps * self.comparison.period_s / DAY_S
        if self.comparison.switches:
            levels["starts"] = len(self.on.lengths) / days.sum()
        if self.comparison.clock and (days >= LEAST_COVERAGE).sum() > 1:
            levels["days"] = (watts / steps)[days >= LEAST_COVERAGE].std()
            levels["peak"] = self.sums["peaks"][days >= LEAST_COVERAGE].mean()
        return {name: float(level) for name, level in levels.items()}

    def by_time(self, slots: int) -> Floats:
        """Mean watts in each of so many equal parts of the day; NaN in those never recorded."""
        watts, steps = (self.sums[f"hourly_{x}"].sum(0).reshape(slots, -1).sum(1) for x in ("watts", "steps"))
        means: Floats = watts / np.where(steps, steps, np.nan)
        return means


def profile_scores(real: Tally, generated: Tally, seed: int) -> dict[str, Score]:
    """Real data's own scores are those of one random half of its rows against the other."""
    rng, count, whole = np.random.default_rng(seed), len(real.sums["steps"]), real.levels
    splits = [rng.permutation(count) < count // 2 for _ in range(SPLITS if count > 1 else 0)]
    halves = [distances(real.within(half), real.within(~half), whole) for half in splits]
    return beside_halves(distances(real, generated, whole), halves)


def beside_halves(
    model: dict[str, float], halves: list[dict[str, float]], chance: float = CHANCE
) -> dict[str, Score]:
    return {
        name: with_chance(x, [half[name] for half in halves if name in half], chance)
        for name, x in model.items()
    }


def side_by_side(model: dict[str, float], real: dict[str, float]) -> dict[str, dict[str, float | None]]:
    return {name: {"model": score, "real": real.get(name)} for name, score in model.items()}


def ks_distance(one: Ints | Floats, other: Ints | Floats) -> float:
    """Kolmogorov-Smirnov: the widest gap between two cumulative distributions. 1 if a side is empty."""
    if not len(one) or not len(other):
        return float(len(one) != len(other))
    values = np.union1d(one, other)
    below = [np.sort(side).searchsorted(values, "right") / len(side) for side in (one, other)]
    return float(np.abs(below[0] - below[1]).max())


def distances(one: Tally, other: Tally, scale: dict[str, float]) -> dict[str, float]:
    """Errors are relative to the levels in `scale`."""
    a, b = one.levels, other.levels
    found = {
        name: abs(a[name] - b[name]) / max(scale[name], SMALLEST) for name in a if name in b and name in scale
    }
    if one.comparison.switches:
        found["on"] = ks_distance(one.on.lengths, other.on.lengths)
        found["off"] = ks_distance(one.off.lengths, other.off.lengths)
    if one.comparison.clock:
        slots = np.array([one.by_time(12), other.by_time(12)])
        slots = slots[:, np.isfinite(slots).all(axis=0)] + 1e-12  # No energy at all is evenly spread.
        found["clock"] = float(np.abs(np.diff(slots / slots.sum(axis=1, keepdims=True), axis=0)).sum() / 2)
    return found


def _sums(rows: Floats, comparison: Comparison) -> dict[str, Floats]:
    recorded = ~np.isnan(rows)
    watts = np.where(recorded, rows, 0).astype(float)
    busy = rows > comparison.busy_above_w
    pairs = busy[:, 1:] & busy[:, :-1]
    # The logarithm keeps a few large edges from drowning out the texture between them.
    changes = np.log1p(np.abs(np.diff(rows, axis=1)) / comparison.grain_w)
    sums = {
        "steps": recorded.sum(axis=1),
        "watts": watts.sum(axis=1),
        "squares": (watts**2).sum(axis=1),
        "peaks": watts.max(axis=1),
        "pairs": pairs.sum(axis=1),
        "changes": np.where(pairs, changes, 0).sum(axis=1, dtype=float),
    }
    if comparison.clock:
        hours = np.ceil(np.arange(HOURS) * 3600 / comparison.period_s).astype(np.int64)
        sums["hourly_watts"] = np.add.reduceat(watts, hours, axis=1)
        sums["hourly_steps"] = np.add.reduceat(recorded, hours, axis=1, dtype=np.int64)
    return sums
