"""The judge of a fit: its model is sampled as a user would, and compared with the whole recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Ints
from cag_runtime.errors import CagError
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.loader import Model
from cag_runtime.model.manifest import FORMAT, Manifest
from cag_runtime.sampler import Sampler
from cag_runtime.times import DAY_S
from cag_training.diary import covers_a_year
from cag_training.fitted import Fitted
from cag_training.graphs import with_graphs
from cag_training.measures import Miss, misses
from cag_training.recording import Recording
from cag_training.twins import Comparison, compare

SAMPLED_VALUES, SAMPLED_DAYS, MOST_ROUNDS = 10_000_000, 20_000, 64  # Whichever is reached first.
WAY_OUT = "try --continuous or --intermittent for it, or leave it out with --column NAME=ignore"
FAULTS = {
    "energy": "draws {generated_w:.4g} W on average, against a recorded {real_w:.4g} W",
    "peak": "peaks at {generated_w:.4g} W, against a recorded {real_w:.4g} W",
    "clock": "puts {error:.0%} of the energy at the wrong time of day",
    "months": "puts {error:.0%} of the energy in the wrong month",
    "cold": "draws {generated_w:.4g} W on the coldest days, against a recorded {real_w:.4g} W",
    "hot": "draws {generated_w:.4g} W on the hottest days, against a recorded {real_w:.4g} W",
}


@dataclass(frozen=True)
class Judgement:
    misses: dict[str, Miss]

    @property
    def severity(self) -> float:
        """Of the worst miss. Above 1, the model is wrong."""
        return max(miss.severity for miss in self.misses.values())

    def require_right(self) -> None:
        name, miss = max(self.misses.items(), key=lambda item: item[1].severity)
        if miss.severity > 1:
            raise CagError(f"its model {FAULTS[name].format(**vars(miss))}; {WAY_OUT}")


def judge(
    fits: dict[str, Fitted],
    homes: Sequence[Recording],
    weathers: Sequence[DailyWeather | None],
    away_days: Ints | None = None,
) -> Judgement:
    """The first of `fits` against its recordings in these homes. A follower's parent comes after it."""
    name, first = next(iter(fits)), homes[0]
    # Short gaps are generated too.
    values = sum(min(x.stretches[-1].stop - x.stretches[0].start, 7 * x.steps) for x in homes)
    rounds = int(np.clip(min(SAMPLED_VALUES, SAMPLED_DAYS * DAY_S / first.period_s) / values, 2, MOST_ROUNDS))
    comparison = compare(_sampler(fits, first), [name], homes, weathers, rounds, seed=0)
    found = misses(comparison)
    leeway, energy = _leeway(comparison), found["energy"]
    if comparison.dates is not None and away_days is not None and len(away_days):
        # A model goes away as often as its home did, but not on the same dates.
        at_home = np.where(np.isin(comparison.dates, away_days), np.nan, np.float32(1))[:, None]
        found = misses(
            replace(comparison, real=comparison.real * at_home, generated=comparison.generated * at_home)
        )
    for extreme in ("cold", "hot"):  # Only where the weather adds load. A quiet spell can fall on any days.
        if extreme in found and found[extreme].real_w <= energy.real_w:
            del found[extreme]
    if comparison.dates is None or not covers_a_year(comparison.dates):  # No season is learned from less.
        found.pop("months", None)
    if len(set(first.homes)) > 1:  # A pool leaves out the watts that only one of its homes reached.
        del found["peak"]
    if len(homes) > 1:  # New homes are like the recorded ones, and not the same.
        found |= {name: replace(x, chance=x.chance + leeway) for name, x in found.items()}
    chance = leeway if len(homes) > 1 else min(energy.chance, leeway)
    return Judgement(found | {"energy": replace(energy, chance=chance)})


def _leeway(comparison: Comparison) -> float:
    """A model was fitted to these very days, so little of an error in their energy is chance.

    It may lack what only one day did, and it gives homes random weights. Its own sample has an error too.
    """
    real, generated = (np.nansum(x, axis=-1, dtype=float) for x in (comparison.real, comparison.generated))
    rounds = generated.sum(axis=2)  # (rounds, homes)
    largest = real.max() if len(real) == 1 else np.linalg.norm(real.sum(axis=1)) / 2
    sampling = np.sqrt(rounds.var(axis=0, ddof=1).sum() / len(rounds))
    return float((largest + sampling) / max(real.sum(), 1e-9))


def _sampler(fits: dict[str, Fitted], recording: Recording) -> Sampler:
    """In which every home owns the appliances."""
    appliances = {}
    graphs: dict[str, bytes] = {}
    for name, fitted in fits.items():
        appliances[name], own = with_graphs(name, fitted)
        graphs |= own
    clock = any(x.training["clock"] for x in appliances.values())
    manifest = Manifest(FORMAT, "default", recording.period_s, clock, recording.tz, "fit", {}, appliances)
    loads = Sampler.of(Model(manifest, graphs)).loads
    return Sampler({name: replace(load, share=1.0) for name, load in loads.items()})
